import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document
from embr_engine.project.marks import Patch, Polygon, Stroke, rasterise
from embr_engine.project.objects import MaskObject
from embr_engine.tasks.masks.task import complete, hints_for, needs_solver


def dot(ink, x, y=5, radius=0.5):
    return Stroke(ink=ink, points=[(x, y)], radius=radius)


def document_of(*objects, status="draft"):
    made = [
        MaskObject(id=number, label="a", colour="#000000", **fields)
        for number, fields in enumerate(objects, 1)
    ]
    return Document(width=80, height=60, objects=made, status=status)


def test_other_objects_strokes_are_background_where_this_one_has_no_mark():
    document = document_of(
        {"marks": [dot("object", 0)], "box": (-5, 2, 500, 9)},
        {"marks": [dot("object", 0), dot("object", 1), dot("object", 2)]},
        {"marks": [dot("object", 3), dot("erase", 3), dot("erase", 2), dot("object", 4)]},
        {"marks": [dot("background", 1), dot("background", 5), dot("exact_in", 6)]},
    )
    hints = hints_for(document, 1)
    assert hints.marks[5, :7].tolist() == [1, 2, 2, 0, 2, 0, 0]
    assert hints.box == (0, 2, 80, 9)


INKS = st.sampled_from(["object", "object", "erase", "background"])
POINTS = st.lists(st.tuples(st.floats(-30, 110), st.floats(-30, 90)), min_size=3, max_size=4)
MARKS = (
    st.builds(Stroke, ink=INKS, points=POINTS, radius=st.floats(0.5, 20))
    | st.builds(Polygon, ink=INKS, points=POINTS)
    | st.builds(Patch, ink=INKS, pixels=st.just(PixelMask.from_array(np.eye(9, dtype=bool), 5, 7)))
)


@given(st.lists(st.lists(MARKS, max_size=3), max_size=3))
def test_the_background_is_what_drawing_each_object_alone_would_give(others):
    document = document_of({}, *({"marks": marks} for marks in others))
    claimed = np.zeros(document.shape, bool)
    for marks in others:
        claimed |= rasterise(marks, document.shape) == 1
    assert np.array_equal(hints_for(document, 1).marks, claimed * 2)


def test_exact_marks_edit_an_imported_mask_without_the_solver():
    start = PixelMask.from_array(np.ones((1, 3), bool), top=5)
    document = document_of({"start": start, "marks": [dot("exact_out", 1), dot("exact_in", 7)]})
    assert not needs_solver(document.objects[0])
    (item,) = complete(document, np.zeros((60, 80, 3), np.uint8)).objects
    assert np.argwhere(item.mask.to_array((60, 80))).tolist() == [[5, 0], [5, 2], [5, 7]]


def test_a_pending_object_is_solved_and_a_fixed_one_left_alone():
    image = np.full((60, 80, 3), 30, np.uint8)
    image[15:45, 25:55] = (230, 60, 40)
    marks = [dot("object", 40, 30, 6), dot("background", 8, 8, 6), dot("background", 70, 50, 6)]
    kept = {"marks": marks[1:], "mask": PixelMask(), "state": "fixed"}
    document = document_of({"marks": marks, "cues": "deep"}, kept, status="accepted")
    solved, fixed = complete(document, image).objects
    assert (solved.mask.to_array((60, 80)) == (image[..., 0] > 99)).mean() > 0.97
    assert solved.state == "fixed" and solved.risk is not None and fixed == document.objects[1]
    assert solved.cues == "classic"
