import pytest

from embr_engine.base.errors import EmbrError
from embr_engine.project.scan import find_photos


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_natural_order_and_what_is_skipped(tmp_path):
    photos = ["a.jpg", "a.png", "IMG2.JPG", "img10.jpg", "z².tif", "day 2/x.webp", "day 10/x.bmp"]
    touch(tmp_path, *photos, "._a.jpg", "Thumbs.db", "notes.txt", "folder.jpg/notes.txt")
    touch(tmp_path, ".cache/a.jpg", "__MACOSX/a.jpg", "day 2/embr-annotations/a.png")
    assert find_photos(tmp_path) == photos


def test_links_neither_loop_nor_repeat(tmp_path):
    touch(tmp_path, "photos/real/a.jpg", "sibling/b.jpg", "linked/c.jpg")
    for name, target in [("alias", "real"), ("real/up", ".."), ("out", ".."), ("self", "self")]:
        (tmp_path / "photos" / name).symlink_to(target)
    (tmp_path / "photos" / "more").symlink_to(tmp_path / "linked")
    assert find_photos(tmp_path / "photos") == ["more/c.jpg", "real/a.jpg"]


def test_images_of_an_old_export_are_not_photos_unless_opened_outright(tmp_path):
    touch(tmp_path, "a.jpg", "out/images/a.jpg")
    (tmp_path / "out" / ".embr-export.json").write_text('{"version":1,"files":["images/a.jpg"]}')
    assert find_photos(tmp_path) == ["a.jpg"]
    assert find_photos(tmp_path / "out") == ["images/a.jpg"]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(EmbrError, match=r"Cannot open the folder .*gone"):
        find_photos(tmp_path / "gone")


def test_pictures_that_cannot_be_read_are_listed_apart(make_photos):
    folder, problems, unsupported = make_photos("a.jpg"), [], []
    (folder / "a.NEF").touch()
    assert find_photos(folder, problems.append, unsupported.append) == ["a.jpg"] and not problems
    assert len(unsupported) == 1 and unsupported[0].startswith("a.NEF is a camera RAW file")
