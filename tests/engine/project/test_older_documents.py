"""Documents from before version 4 know their photos by name only, until they get a stamp."""

import json

import pytest
from PIL import Image
from skimage import data

from embr_engine.folder.exporting import export_annotations
from embr_engine.folder.importing import import_annotations
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project import store as store_module
from embr_engine.project.moved_photos import follow_photos
from embr_engine.project.objects import MaskObject
from embr_engine.project.store import ConflictError, PhotoChangedError, Store

KEYS = ["a.png", "b.png", "c.png"]


@pytest.fixture
def store(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    store = Store(folder)
    for number, key in enumerate(KEYS):
        pixels = data.astronaut()[64 * number :, 150:][:64, :64]
        Image.fromarray(pixels).save(folder / key)
        mask = PixelMask.from_array(pixels[..., 0] > pixels[..., 0].mean())
        item = MaskObject(id=1, label=key, colour="#000000", mask=mask, state="fixed")
        older = store.open(key).document.with_object(item).model_dump(mode="json")
        del older["photo"], older["objects"][0]["source"]
        store.document_path(key).parent.mkdir(exist_ok=True)
        store.document_path(key).write_text(
            json.dumps(older | {"version": 3, "status": "accepted"})
        )
    return store


def export(store):
    return export_annotations(store, "coco", store.folder.parent / "out")


def import_nothing(store):
    (path := store.folder.parent / "none.json").write_text(
        '{"images": [], "annotations": [], "categories": []}'
    )
    return import_annotations(store, path)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("use", [export, import_nothing])
def test_one_export_or_import_protects_them(store, use):
    before = [store.open(key).document for key in KEYS]
    use(store)
    assert [store.open(key).document for key in KEYS] == before
    a, b, c = map(store.photo_path, KEYS)
    spare = a.rename(a.with_name("spare"))
    b.rename(a)
    spare.rename(b)
    Image.open(c).rotate(180).save(c)
    assert len(export(store).problems) == 1
    assert [store.open(key).document for key in KEYS[:2]] == [before[1], before[0]]
    with pytest.raises(PhotoChangedError):
        store.open("c.png")


def test_opening_only_lists_them_and_goes_on_where_stamping_stopped(store):
    before = contents(store.folder)
    assert follow_photos(store, KEYS).unstamped == follow_photos(store, KEYS).unstamped == KEYS
    assert contents(store.folder) == before
    store.add_stamp("a.png")
    assert follow_photos(store, KEYS).unstamped == KEYS[1:]


def test_a_stamp_is_no_conflict_for_one_who_has_the_document_open_but_an_edit_is(store):
    mine, theirs = store.open("a.png"), store.open("a.png")
    store.add_stamp("a.png")
    mine.save(mine.document.without_object(1))
    with pytest.raises(ConflictError):
        theirs.save(theirs.document)


@pytest.mark.parametrize("has_place", [False, True])
def test_a_read_only_folder_is_exported_and_left_as_it_is(store, tmp_path, monkeypatch, has_place):
    monkeypatch.setattr(store_module, "can_write_in", lambda path: store.folder not in path.parents)
    before, place = contents(store.folder), tmp_path / "place"
    report = export(Store(store.folder, place if has_place else None))
    assert (report.photos, report.problems) == (3, [])
    assert contents(store.folder) == before and not place.exists()
