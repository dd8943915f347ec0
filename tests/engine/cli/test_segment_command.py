import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import embr_engine
from embr_engine.cli.main import main


def save_pair(photo, strokes, seed=0):
    rows, columns = np.indices((40, 50))
    glow = 220 - 7 * np.hypot(rows - 20, columns - 28)[..., None]
    noise = np.random.default_rng(seed).normal(0, 15, (40, 50, 3))
    scribbles = np.zeros((40, 50), np.uint8)
    scribbles[20, 24:32], scribbles[5:35, 3] = 1, 2
    for path, pixels in ((photo, (glow + noise).clip(0, 255)), (strokes, scribbles)):
        Path(path).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(path)


@pytest.fixture
def embr(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that holds photos/a.jpg and strokes/a.png."""
    monkeypatch.chdir(tmp_path)
    save_pair("photos/a.jpg", "strokes/a.png")

    def run(photos="photos", strokes="strokes", *flags, out="out"):
        arguments = ["embr", "segment", photos, "--scribbles", strokes, "-o", out, *flags]
        monkeypatch.setattr(sys, "argv", arguments)
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert not printed.out
        return ended.value.code, printed.err

    return run


def report():
    return json.loads(Path("out/report.json").read_text(), parse_constant=pytest.fail)


def test_the_command_and_python_give_the_same_result(embr):
    flags = "--generator Perturb --lambda 0.7 --temperature inf --candidates 12 --alpha 0.5 "
    flags += "--seed 3 --loss hamming --cues classic --superpixels 300 --cue-weight texture=0"
    assert embr("photos", "strokes", *flags.split())[0] == 0
    expected = embr_engine.segment(
        embr_engine.load_image("photos/a.jpg"),
        embr_engine.load_scribbles("strokes/a.png"),
        model=embr_engine.ScribbleModel(superpixels=300, texture=0),
        generator="perturb",
        diversity=0.7,
        temperature=float("inf"),
        candidates=12,
        alpha=0.5,
        seed=3,
        loss="hamming",
    )
    assert np.array_equal(Image.open("out/a.png"), expected.mask * 255)
    (entry,), settings = report()["images"], report()["settings"]
    assert (entry["file"], entry["pick"], entry["risk"]) == ("a.jpg", expected.pick, expected.risk)
    assert entry["scores"] == expected.scores.tolist()
    assert entry["risks"] == expected.risks.tolist()
    assert (settings["lambda"], settings["temperature"], settings["seed"]) == (0.7, "inf", 3)
    assert settings["model"]["superpixels"] == 300
    assert report()["version"] == embr_engine.__version__


def test_a_report_keeps_every_field_of_version_1(embr):
    def fields(value):
        if isinstance(value, dict):
            return {(key, *rest) for key, item in value.items() for rest in fields(item)}
        return fields(value[0]) if isinstance(value, list) and value else {()}

    embr()
    frozen = json.loads((Path(__file__).parent / "report_v1.json").read_text())
    assert fields(frozen) <= fields(report())


def test_two_files_pair_whatever_their_names(embr):
    Path("strokes/a.png").rename("other.png")
    assert embr("photos/a.jpg", "other.png", "--pick", "map")[0] == 0
    assert Path("out/a.png").exists() and report()["images"][0]["pick"] == 0


def test_stems_pair_in_any_case_and_scribbles_may_lie_beside_photos(embr):
    save_pair("both/Café [b].JPG", "both/café [b].PNG")
    Path("both/._Café [b].JPG").write_text("resource fork")
    assert embr("both", "both")[0] == 0
    assert embr("both/Café [b].JPG", "both")[0] == 0
    assert [entry["mask"] for entry in report()["images"]] == ["Café [b].png"]


def test_bad_files_are_listed_last_and_do_not_stop_the_rest(embr):
    for stem in ("[red]broken", "small", "blank", "lonely", "z"):
        save_pair(f"photos/{stem}.png", f"strokes/{stem}.png")
    Path("photos/[red]broken.png").write_bytes(Path("photos/z.png").read_bytes()[:200])
    Image.new("L", (7, 5), 1).save("strokes/small.png")
    Image.new("L", (50, 40)).save("strokes/blank.png")
    Path("strokes/lonely.png").unlink()
    status, message = embr()
    listed = message.split("4 failed:")[1]
    assert status == 1
    for words in ("[red]broken.png", "7×5", "50×40", "blank.png holds no strokes", "lonely.png"):
        assert words in listed
    assert [entry["file"] for entry in report()["images"]] == ["a.jpg", "z.png"]


def test_two_results_are_never_written_to_one_name(embr):
    shutil.copy("photos/a.jpg", "photos/a.jpeg")
    status, message = embr()
    assert status == 1 and "a.jpeg and a.jpg would both be written to a.png" in message
    assert not Path("out/a.png").exists()


@pytest.mark.parametrize("out", ["strokes", "photos/../strokes", "link"])
def test_an_input_is_never_overwritten(embr, out):
    Path("link").symlink_to("strokes")
    before = Path("strokes/a.png").read_bytes()
    status, message = embr(out=out)
    assert status == 1 and "would overwrite the input" in message
    assert Path("strokes/a.png").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("missing strokes", "missing"),
        ("photos strokes --cues shallow", "classic, deep"),
        ("photos strokes --loss pck", "iou, hamming, zero-one"),
        ("photos strokes --lambda nan", "lambda"),
        ("photos strokes --candidates 99999", "limit"),
        ("photos strokes --cue-weight smell=1", "geodesic"),
        ("photos strokes --cue-weight svm", "texture=0.5"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(embr, arguments, words):
    status, message = embr(*arguments.split())
    assert status == 1 and words in message
    assert not Path("out").exists()


def test_it_never_imports_qt(embr):
    command = "-X importtime -m embr_engine segment photos --scribbles strokes -o out"
    done = subprocess.run([sys.executable, *command.split()], capture_output=True, text=True)
    assert done.returncode == 0
    assert "maxflow" in done.stderr and "PySide6" not in done.stderr


def test_beside_the_photo_only_an_earlier_mask_is_replaced(embr):
    for _ in range(2):
        assert embr("photos/a.jpg", "strokes/a.png", out="photos")[0] == 0
    Image.open("photos/a.jpg").save("photos/a.png")
    before = Path("photos/a.png").read_bytes()
    status, message = embr("photos/a.jpg", "strokes/a.png", out="photos")
    assert status == 1 and "a.png was changed" in message
    assert Path("photos/a.png").read_bytes() == before


def test_each_plane_of_a_stack_gets_a_mask_which_a_second_run_keeps(embr):
    photo = Image.open("photos/a.jpg")
    photo.save("photos/z.tif", save_all=True, append_images=[photo.rotate(5)])
    for name in ("z_0001.png", "z_0002.png"):
        shutil.copy("strokes/a.png", Path("strokes", name))
    assert embr()[0] == 0
    code, printed = embr()
    assert code == 0 and "Keeping 3 masks" in printed and "dropped" not in printed
    assert {path.stem for path in Path("out").glob("*.png")} == {"a", "z_0001", "z_0002"}
