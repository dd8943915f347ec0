import base64
import io
import shutil

import pytest
from PIL import Image

from embr_engine.folder.importing import import_annotations
from embr_engine.project.scan import find_photos
from embr_engine.project.store import Store

BOX = {"label": "box", "shape_type": "rectangle", "points": [[11, 11], [2, 2]]}


def encoded(picture):
    png = io.BytesIO()
    picture.save(png, "PNG")
    return base64.b64encode(png.getvalue()).decode()


def test_labelmes_examples_open_as_it_draws_them(shared_data, tmp_path, areas):
    folder = shutil.copytree(shared_data / "labelme", tmp_path / "photos")
    folder.chmod(0o755)
    assert not import_annotations(Store(folder), folder).problems
    # The areas that labelme 6.3.1's shapes_to_label gives each object. A point stays one.
    assert {key: [area for _, area in areas(folder, key)] for key in find_photos(folder)} == {
        "2011_000003.jpg": [15689, 17254, 873, 9460],
        "2011_000006.jpg": [15203, 11735, 7597, 44532, 996, 909, 14001],
        "apc2016_obj3.jpg": [620641, 71009, 35925, 23017],
        "primitives.jpg": [
            10201,
            8144,
            15656,
            11085,
            514,
            (345.0, 174.0, 345.0, 174.0),
            2341,
            7275,
        ],
    }


def test_groups_and_the_rarer_shapes(make_photos, bring, areas):
    folder = make_photos("a.png")
    shapes = [
        BOX | {"group_id": 0},
        BOX | {"group_id": 0, "label": "other"},
        BOX | {"group_id": 0, "points": [[20, 20], [21, 21]]},
        BOX | {"shape_type": "oriented_rectangle", "points": [[2, 0], [4, 2], [2, 4], [0, 2]]},
        BOX | {"shape_type": "Points", "points": [[8, 8], [28, 8]]},
        BOX
        | {
            "shape_type": "mask",
            "points": [[-1, 0], [2, 1]],
            "mask": encoded(Image.new("L", (4, 2), 1)),
        },
    ]
    assert not bring(folder, {"a.json": {"shapes": shapes}}).problems
    assert areas(folder, "a.png") == [
        ("box", 104),
        ("other", 100),
        ("box", 13),
        ("box", (8, 8, 8, 8)),
        ("box", (28, 8, 28, 8)),
        ("box", 6),
    ]


@pytest.mark.parametrize("written", ["..\\photos\\b.png", "C:\\Users\\x\\B.PNG", "b.png"])
def test_the_image_path_finds_the_photo(make_photos, bring, areas, written):
    folder = make_photos("b.jpg", "b.png")
    assert not bring(folder, {"b.json": {"shapes": [BOX], "imagePath": written}}).problems
    assert (areas(folder, "b.png"), areas(folder, "b.jpg")) == ([("box", 100)], [])


def test_an_embedded_photo_is_unpacked_once_inside_the_folder(make_photos, bring, areas, tmp_path):
    folder = make_photos("a.png")
    before = (folder / "a.png").read_bytes()
    embedded = encoded(Image.new("RGB", (64, 48)))
    content = {"shapes": [BOX], "imagePath": "../../escape.png", "imageData": embedded}
    for _ in range(2):
        assert not bring(folder, {"a.json": content}).problems
    assert sorted(tmp_path.rglob("*.png")) == [folder / "a-2.png", folder / "a.png"]
    assert areas(folder, "a-2.png") == [("box", 100)] and (folder / "a.png").read_bytes() == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"shapes": [BOX | {"shape_type": "circle", "points": [[0, 0], [1e9, 0]]}]}, "limit"),
        ({"shapes": [BOX | {"shape_type": "mask", "mask": "AAAA"}]}, "damaged"),
        ({"shapes": [BOX], "imageData": "AAAA"}, "damaged"),
        ({"shapes": [BOX], "imageWidth": 80, "imageHeight": 60}, "80×60, but a.png is 40×30"),
        ({"shapes": [BOX | {"label": "\ud800"}]}, "unicode"),
        ({"shapes": [{"label": "x"}]}, "shape 1 (x): points"),
        ('{"version": "5', "damaged"),
    ],
)
def test_a_bad_file_does_not_stop_the_rest(make_photos, bring, areas, content, message):
    folder = make_photos("a.png", "b.png")
    (problem,) = bring(folder, {"a.json": content, "b.json": {"shapes": [BOX]}}).problems
    assert "a.json" in problem and message in problem
    assert (areas(folder, "a.png"), areas(folder, "b.png")) == ([], [("box", 100)])
