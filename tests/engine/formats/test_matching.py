from pathlib import Path

import pytest

from embr_engine.formats.matching import PhotoIndex
from embr_engine.formats.target import distinct_stems

PHOTOS = PhotoIndex(Path("/data/train"), ["a.jpg", "b.jpg", "b.png", "x/c.jpg", "y/c.jpg", "é.jpg"])


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("A.JPG", "a.jpg"),
        ("a", "a.jpg"),
        ("data/train/x/c.jpg", "x/c.jpg"),
        ("D:\\sets\\y\\c.jpg", "y/c.jpg"),
        ("labels/x/c", "x/c.jpg"),
        ("e\u0301.jpg", "é.jpg"),
        ("z/c.jpg", None),
        ("a.png", None),
    ],
)
def test_a_name_finds_its_photo(name, key):
    assert PHOTOS.find(name).key == key


def test_an_upload_drops_spaces_and_brackets_from_a_name():
    photos = PhotoIndex(Path("/data"), ["my_shed (1).jpg", "a b.jpg", "a (b).jpg"])
    assert photos.find("/data/upload/7/3f9c1a7e-my_shed_1.jpg").key == "my_shed (1).jpg"
    assert photos.find("3f9c1a7e-my_shed_1").key == "my_shed (1).jpg"
    assert photos.find("3f9c1a7e-a_b.jpg").doubt


def test_an_ambiguous_name_is_never_guessed():
    assert "b.jpg, b.png" in PHOTOS.find("b").doubt
    assert "x/c.jpg, y/c.jpg" in PHOTOS.find("c.jpg").doubt
    assert [match.key for match in PHOTOS.find_all(["val/a.jpg", "train/a.jpg"])] == [None, "a.jpg"]


def test_no_two_photos_share_an_output_name():
    keys = ["a.jpg", "a.png", "a.jpg.png", "B.jpg", "b.jpg", "c.jpg", "x/c.jpg"]
    stems = ["a.jpg", "a.png", "a.jpg-2", "B.jpg", "b.jpg-2", "c", "x/c"]
    assert list(distinct_stems(keys).values()) == stems
