import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.folder.sampling import accepted_by_sample, back_to_draft, draw_sample, vouched_for
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Prelabel
from embr_engine.project.objects import MaskObject
from embr_engine.project.sample import open_sample, save_sample
from embr_engine.project.store import Store

KEYS = [f"{number:02}.png" for number in range(40)]
MASK = PixelMask.from_array(np.ones((3, 3), bool))
GUESS = MaskObject(id=1, label="a", colour="#000000", source="model", state="picked", mask=MASK)


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path)
    for number, key in enumerate(KEYS):
        Image.new("RGB", (8, 8), (number, 0, 0)).save(tmp_path / key)
        left = Prelabel(model="m", objects=1, risk=1 - number / 40)
        edit(store, key, status="draft", objects=(GUESS,), prelabel=left)
    return store


def edit(store, key, **changes):
    file = store.open(key)
    file.save(file.document.model_copy(update=changes))


def judged(sample, is_wrong=False):
    for key in sample.waiting:
        sample = sample.with_verdict(key, is_wrong)
    return sample


def test_a_right_sample_vouches_for_the_rest_and_that_can_be_undone(store):
    sample = draw_sample(store, KEYS, 0.3, seed=0)
    assert [key for key, _ in sample.photos] == KEYS[::-1]
    with pytest.raises(EmbrError, match="Judge the whole sample"):
        vouched_for(store, sample)
    assert vouched_for(store, judged(sample, True)) == {}
    vouched = vouched_for(store, judged(sample))
    assert vouched.keys() == set(KEYS) - set(sample.waiting)
    key, digest = vouched.popitem()
    before = store.open(key).document
    after = accepted_by_sample(before, digest)
    assert (after.status, after.by_sample, after.unreviewed) == ("accepted", True, [])
    assert back_to_draft(after) == before
    assert back_to_draft(after.without_object(1)) is None  # a person has taken it over


def test_labels_that_changed_after_the_draw_are_not_vouched_for(store):
    sample = draw_sample(store, KEYS, 0.3, seed=0)
    key, digest = vouched_for(store, judged(sample)).popitem()
    edit(store, key, objects=())
    assert accepted_by_sample(store.open(key).document, digest) is None
    assert key not in vouched_for(store, judged(sample))
    for key in sample.waiting:  # mended, and only then called right
        edit(store, key, objects=())
    assert vouched_for(store, judged(sample)) == {}


def test_a_small_folder_says_that_a_sample_saves_little(store):
    with pytest.raises(EmbrError, match=r"would judge 38 of the 40 drafts"):
        draw_sample(store, KEYS)


def test_version_1_reads_whole(tmp_path):
    frozen, store = Path(__file__).with_name("sample_v1.json"), Store(tmp_path)
    (path := store.place_to_keep("sample.json")).parent.mkdir()
    shutil.copy(frozen, path)
    assert open_sample(store).waiting == ["a.png"]
    save_sample(store, open_sample(store))
    assert json.loads(path.read_bytes()) == json.loads(frozen.read_bytes())
