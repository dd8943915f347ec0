import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from embr_engine.fewshot.audit import doubts
from embr_engine.fewshot.learner import Findings, Found, Known
from embr_engine.fewshot.matching import instance_f1, pixel_f1
from embr_engine.folder.auditing import still_holds
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.audit import last_audit, save_audit, with_fix
from embr_engine.project.classes import ClassList
from embr_engine.project.document import Document
from embr_engine.project.objects import ShapeObject
from embr_engine.project.store import Store

FROZEN = Path(__file__).with_name("audit_v1.json")


def block(left, width=10):
    return PixelMask.from_array(np.ones((10, width), bool), left)


FOUND = Findings([Found("a", block(left), 0.9, 0.1) for left in (0, 10, 40)], risk=0.1)
RIGHT = [Known("a", each.mask) for each in FOUND.objects]


@pytest.mark.parametrize(
    ("labels", "fault", "index", "fix"),
    [
        (RIGHT[:2], "missing object", None, [40]),
        ([*RIGHT[:2], Known("b", block(40))], "wrong class", 2, [40]),
        ([*RIGHT[:2], Known("a", block(44))], "bad outline", 2, [40]),
        ([Known("a", block(0, 20)), RIGHT[2]], "two in one", 0, [0, 10]),
        ([*RIGHT, Known("a", block(70))], "nothing there", 3, []),
    ],
)
def test_each_fault_ranks_first_with_its_fix(labels, fault, index, fix):
    first, *rest = sorted(doubts(labels, FOUND, {"a", "b"}), key=lambda doubt: -doubt.risk)
    assert (first.fault, first.index, [each.mask.left for each in first.fix]) == (fault, index, fix)
    assert first.risk > 0.4 and all(doubt.risk == 0 for doubt in rest)


def test_a_model_has_no_say_on_a_class_it_never_saw_or_in_a_crowd():
    labels = [RIGHT[0], Known("rare", block(10))]
    assert [doubt.risk for doubt in doubts(labels, FOUND, {"a"}, ignored=block(38, 20))] == [0, 0]


def test_a_box_is_compared_with_the_box_of_a_mask():
    found = Findings([Found("a", PixelMask.from_array(np.tri(10, dtype=bool)), 0.9, 0.1)], 0.1)
    assert doubts([Known("a", block(0), is_outline=False)], found, {"a"})[0].risk == 0


def test_an_object_matches_once_and_a_pixel_within_two():
    assert instance_f1([block(0)], [block(0), block(1)]) == pytest.approx(2 / 3)
    assert [pixel_f1([block(0, 1)], [block(n, 1)], (10, 9)) for n in (2, 3)] == [1, 0]


def test_version_1_reads_whole_and_its_fix_splits_a_box_into_boxes(tmp_path):
    store = Store(tmp_path)
    (path := store.place_to_keep("audit.json")).parent.mkdir()
    shutil.copy(FROZEN, path)
    save_audit(store, audit := last_audit(store))
    assert json.loads(path.read_bytes()) == json.loads(FROZEN.read_bytes())
    box = ShapeObject(
        id=7, label="a", colour="#000000", form="box", parts=[[(0, 0), (20, 10)]], track=3
    )
    before, (suspect, of_pose) = Document(width=30, height=10, objects=(box,)), audit.suspects
    assert of_pose.pose.changed == ["tail"]
    after = with_fix(before, suspect, ClassList())
    assert [(item.id, item.track, item.parts) for item in after.shapes] == [
        (7, 3, (((0, 0), (10, 10)),)),
        (8, None, (((10, 0), (20, 10)),)),
    ]
    assert still_holds(suspect, before) and not still_holds(suspect, after)
