import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image
from skimage import data

from embr_engine.base.errors import EmbrError
from embr_engine.folder.exporting import export_annotations
from embr_engine.imaging.skeleton import BODY
from embr_engine.project import moved_photos
from embr_engine.project import store as store_module
from embr_engine.project.moved_photos import follow_photos
from embr_engine.project.objects import MaskObject, PoseObject
from embr_engine.project.places import remember_place
from embr_engine.project.scan import find_photos
from embr_engine.project.store import PhotoChangedError, Store

ASTRONAUT = data.astronaut()


def picture(number):
    return Image.fromarray(ASTRONAUT[7 * number :, 9 * number :][:128, :128])


def label(folder, *keys):
    for key in keys:
        file = Store(folder).open(key)
        file.save(file.document.with_object(MaskObject(id=1, label=key, colour="#000000")))


def follow(folder):
    """What was found, and the name under which each photo's labels were made."""
    store, keys = Store(folder), find_photos(folder)
    found = follow_photos(store, keys)
    fitting = [key for key in keys if key not in found.changed]
    return found, {key: item.label for key in fitting for item in store.open(key).document.objects}


def swap(one, other):
    spare = one.rename(one.with_name("spare"))
    other.rename(one)
    spare.rename(other)


def tag(path, name, value):
    """Give a JPEG other EXIF data, and leave its compressed pixels alone."""
    exif = Image.Exif()
    exif[name] = value
    block, content = exif.tobytes(), path.read_bytes()
    path.write_bytes(b"\xff\xd8\xff\xe1" + (len(block) + 2).to_bytes(2) + block + content[2:])


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "photos").joinpath("sub").mkdir(parents=True)
    for number, key in enumerate(["a.jpg", "b.jpg", "sub/c.jpg", "plain.jpg"]):
        picture(number).save(folder / key, quality=92)
    label(folder, "a.jpg", "b.jpg", "sub/c.jpg")
    return folder


UNMOVED = {key: key for key in ("a.jpg", "b.jpg", "sub/c.jpg")}


def test_labels_follow_renames_and_moves_and_say_so_once(folder):
    assert follow(folder)[1] == UNMOVED
    (folder / "new").mkdir()
    (folder / "a.jpg").rename(folder / "new/x.jpg")
    (folder / "sub/c.jpg").rename(folder / "c.jpg")
    found, labels = follow(folder)
    assert labels == {"new/x.jpg": "a.jpg", "b.jpg": "b.jpg", "c.jpg": "sub/c.jpg"}
    assert "a.jpg is now new/x.jpg, and keeps its labels." in found.lines()
    assert follow(folder)[0].lines() == [] and follow(folder)[1] == labels


def test_photos_that_swap_names_swap_labels(folder):
    swap(folder / "a.jpg", folder / "b.jpg")
    swap(folder / "sub/c.jpg", folder / "plain.jpg")
    assert follow(folder)[1] == {"a.jpg": "b.jpg", "b.jpg": "a.jpg", "plain.jpg": "sub/c.jpg"}


@pytest.mark.parametrize("labelled", [range(6), [2]])
def test_renumbered_frames_of_one_size_and_time_that_look_alike(tmp_path, labelled):
    for number in range(6):
        pixels = np.array(picture(0))
        pixels[0, number] ^= 1
        Image.fromarray(pixels).save(tmp_path / f"{number}.bmp")
        os.utime(tmp_path / f"{number}.bmp", (1e9, 1e9))
    label(tmp_path, *(f"{number}.bmp" for number in labelled))
    follow(tmp_path)
    for number in reversed(range(6)):
        (tmp_path / f"{number}.bmp").rename(tmp_path / f"{number + 1}.bmp")
    assert follow(tmp_path)[1] == {f"{number + 1}.bmp": f"{number}.bmp" for number in labelled}


def test_the_next_frame_does_not_inherit_from_a_deleted_one(folder):
    Image.open(folder / "a.jpg").save(folder / "next.jpg", quality=80)
    (folder / "a.jpg").unlink()
    found, labels = follow(folder)
    assert "next.jpg" not in labels and "a.jpg have no photo" in found.lines()[0]


@pytest.mark.parametrize(
    "edit",
    [
        lambda path: None,
        lambda path: tag(path, ExifTags.Base.Artist, "me"),
        lambda path: Image.open(path).save(path, quality=60),
    ],
)
def test_the_same_picture_keeps_its_labels_and_a_copy_gets_none(folder, edit):
    shutil.copy2(folder / "a.jpg", folder / "0 copy.jpg")
    edit(folder / "a.jpg")
    found, labels = follow(folder)
    assert labels == UNMOVED and not found.lines()


def test_a_rename_with_new_metadata_or_a_new_format_is_followed(folder):
    tag((folder / "a.jpg").rename(folder / "x.jpg"), ExifTags.Base.Artist, "me")
    Image.open(folder / "b.jpg").save(folder / "b.webp", quality=90)
    (folder / "b.jpg").unlink()
    assert follow(folder)[1] == {"x.jpg": "a.jpg", "b.webp": "b.jpg", "sub/c.jpg": "sub/c.jpg"}


def test_two_candidates_are_reported_until_one_is_left(folder):
    shutil.copy((folder / "a.jpg").rename(folder / "x.jpg"), folder / "y.jpg")
    found, labels = follow(folder)
    assert "a.jpg" not in labels.values() and "x.jpg or y.jpg" in found.lines()[0]
    (folder / "x.jpg").unlink()
    assert follow(folder)[1]["y.jpg"] == "a.jpg"


def test_labels_whose_name_is_taken_wait_for_their_photo(folder, tmp_path):
    (folder / "a.jpg").rename(tmp_path / "away.jpg")
    (folder / "b.jpg").rename(folder / "a.jpg")
    for _ in range(2):
        found, labels = follow(folder)
        assert labels["a.jpg"] == "b.jpg" and [each.key for each in found.without_photo] == [
            "a.jpg"
        ]
    (tmp_path / "away.jpg").rename(folder / "back.jpg")
    assert follow(folder)[1]["back.jpg"] == "a.jpg"


def test_a_swap_that_is_killed_halfway_is_finished_later(folder, monkeypatch):
    swap(folder / "a.jpg", folder / "b.jpg")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Store, "assign", lambda *_: 1 / 0)
        follow(folder)
    assert follow(folder)[1] == UNMOVED | {"a.jpg": "b.jpg", "b.jpg": "a.jpg"}


def test_annotations_kept_elsewhere_follow_and_leave_the_folder_alone(folder, tmp_path):
    remember_place(folder, tmp_path / "place")
    label(folder, "plain.jpg", "b.jpg")
    (folder / "plain.jpg").rename(folder / "sub/p.jpg")
    (folder / "a.jpg").rename(folder / "x.jpg")
    swap(folder / "b.jpg", folder / "sub/c.jpg")
    before = {path: path.read_bytes() for path in folder.rglob("*.json")}
    expected = {"x.jpg": "a.jpg", "sub/p.jpg": "plain.jpg", "b.jpg": "sub/c.jpg"}
    assert follow(folder)[1] == expected | {"sub/c.jpg": "b.jpg"}
    assert not follow(folder)[0].lines()
    assert {path: path.read_bytes() for path in folder.rglob("*.json")} == before


def test_labels_are_followed_where_nothing_can_be_written(folder, monkeypatch):
    def refuse(path):
        raise EmbrError("Read-only file system.")

    swap(folder / "a.jpg", folder / "plain.jpg")
    monkeypatch.setattr(store_module, "locked", refuse)
    assert follow(folder)[1] == {"plain.jpg": "a.jpg", "b.jpg": "b.jpg", "sub/c.jpg": "sub/c.jpg"}


def test_a_renamed_frame_keeps_its_pose_but_leaves_its_track(folder):
    file = Store(folder).open("a.jpg")
    pose = PoseObject.blank(2, "a.jpg", "#000000", BODY)
    file.save(file.document.with_object(pose.model_copy(update={"track": 1})))
    swap(folder / "a.jpg", folder / "b.jpg")
    assert "left their track" in follow(folder)[0].lines()[-1]
    assert Store(folder).open("b.jpg").document.poses == [pose]


@pytest.mark.parametrize(
    "change",
    [
        *(
            lambda path, how=how: Image.open(path).transpose(how).save(path)
            for how in Image.Transpose
        ),
        *(lambda path, n=n: tag(path, ExifTags.Base.Orientation, n) for n in range(2, 9)),
        lambda path: picture(20).save(path),
    ],
)
def test_labels_that_no_longer_fit_are_held_back_but_not_lost(folder, change):
    photo, store = folder / "a.jpg", Store(folder)
    original = photo.read_bytes()
    change(photo)
    changed = photo.read_bytes()
    with pytest.raises(PhotoChangedError, match=r"a\.jpg was replaced, rotated"):
        store.open("a.jpg")
    photo.write_bytes(original)
    assert follow(folder)[1] == UNMOVED
    photo.write_bytes(changed)
    store.keep_labels("a.jpg")
    assert follow(folder)[1] == UNMOVED


def test_a_turn_that_leaves_the_size_and_time_of_the_file_is_seen(folder):
    photo = folder / "plain.jpg"
    bare = photo.read_bytes()
    tag(photo, ExifTags.Base.Orientation, 1)
    label(folder, "plain.jpg")
    before = photo.stat()
    photo.write_bytes(bare)
    tag(photo, ExifTags.Base.Orientation, 3)
    os.utime(photo, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert photo.stat().st_size == before.st_size
    with pytest.raises(PhotoChangedError):
        Store(folder).open("plain.jpg")


def test_a_photo_replaced_before_the_first_save_does_not_vouch_for_the_labels(folder):
    file = Store(folder).open("plain.jpg")
    picture(20).save(folder / "plain.jpg")
    file.save(file.document.model_copy(update={"status": "accepted"}))
    with pytest.raises(PhotoChangedError):
        Store(folder).open("plain.jpg")


def test_only_the_photos_in_doubt_are_read(folder, monkeypatch):
    (folder / "a.jpg").rename(folder / "x.jpg")
    opened, real = set(), Path.open
    monkeypatch.setattr(Path, "open", lambda path, *a, **k: opened.add(path) or real(path, *a, **k))
    follow_photos(Store(folder), find_photos(folder))
    assert {path.name for path in opened if path.suffix == ".jpg"} == {"x.jpg"}


def test_among_many_photos_of_one_size_the_time_leads_to_the_renamed_one(tmp_path, monkeypatch):
    for number in range(6):
        picture(number).save(tmp_path / f"{number}.bmp")
        os.utime(tmp_path / f"{number}.bmp", (1e9, 1e9 + number))
    label(tmp_path, "2.bmp")
    (tmp_path / "2.bmp").rename(tmp_path / "x.bmp")
    sampled, real = [], moved_photos.sample_crc32
    monkeypatch.setattr(moved_photos, "MAX_SAMPLED", 2)
    monkeypatch.setattr(moved_photos, "sample_crc32", lambda p: sampled.append(p.name) or real(p))
    assert follow(tmp_path)[1] == {"x.bmp": "2.bmp"} and sampled == ["x.bmp"]
    (tmp_path / "x.bmp").rename(tmp_path / "y.bmp").touch()
    assert follow(tmp_path)[1] == {"y.bmp": "2.bmp"}


def test_export_follows_renames_lists_strays_and_holds_back_a_turned_photo(folder, tmp_path):
    for key in UNMOVED:
        file = Store(folder).open(key)
        file.save(file.document.model_copy(update={"objects": (), "status": "accepted"}))
    (folder / "a.jpg").rename(folder / "x.jpg")
    tag(folder / "b.jpg", ExifTags.Base.Orientation, 3)
    (folder / "sub/c.jpg").unlink()
    report = export_annotations(Store(folder), "labelme", tmp_path / "out")
    said = "\n".join([*report.lines(), *report.problems])
    assert [path.name for path in (tmp_path / "out").glob("[!.]*.json")] == ["x.json"]
    assert "a.jpg is now x.jpg" in said and "sub/c.jpg have no photo" in said
    assert "b.jpg was replaced, rotated" in said


def test_a_folder_is_writable_if_a_file_can_be_made_whatever_access_says(folder, monkeypatch):
    def refuse(*_):
        raise PermissionError

    store = Store(folder)
    monkeypatch.setattr(os, "access", lambda *_: True)  # as on Windows
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)
        assert not store.is_writable
    assert store.is_writable and not list(folder.rglob("*.tmp"))
