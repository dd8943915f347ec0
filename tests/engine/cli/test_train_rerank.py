import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from embr_engine import ScribbleModel, segment
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document
from embr_engine.project.marks import Stroke
from embr_engine.project.objects import MaskObject
from embr_engine.project.store import Store

SMALL = "--superpixels 100 -j 1"
SEGMENT = f"segment set/images --scribbles set/scribbles {SMALL} -o out"


def test_a_reranker_is_trained_on_a_set_and_used(run, scribble_set, report_in):
    scribble_set(6)
    status, _, said = run(f"train rerank segment set {SMALL} -o own/r.json")
    assert status == 0 and "On 6 photos, each left out" in said
    assert run(f"{SEGMENT} --reranker own/r.json")[0] == 0
    settings = report_in("out")["settings"]
    assert settings["pick"].startswith("rerank")
    assert settings["reranker"] == json.loads(Path("own/r.json").read_text())["weights"]
    assert (
        "for the task segment, not for pose" in run("pose set/images -o p --reranker own/r.json")[2]
    )
    assert "has no use for a re-ranker" in run(f"{SEGMENT} --reranker own/r.json --pick map")[2]


def test_it_learns_from_a_user_who_always_chooses_the_largest_card(run, scribble_set):
    scribble_set(8)
    store, model = Store(Path("set/images")), ScribbleModel(superpixels=100)
    marks = [
        Stroke(ink="object", points=[(24, 20), (31, 20)], radius=0.5),
        Stroke(ink="background", points=[(3, 5), (3, 34)], radius=0.5),
    ]
    areas = []
    for path in sorted(store.folder.glob("*.png")):
        image, strokes = (
            np.array(Image.open(f"set/{n}/{path.name}")) for n in ("images", "scribbles")
        )
        result = segment(image, strokes, model=model)
        cards = [result.candidate_mask(index) for index in range(0, 49, 3)]
        mask = cards[np.argmax(np.sum(cards, axis=(1, 2)))]
        areas.append((result.mask.sum(), mask.sum()))
        chosen = {"mask": PixelMask.from_array(mask), "state": "fixed", "risk": 0.1}
        item = MaskObject(id=1, label="a", colour="#000000", marks=marks, **chosen)
        store.open(path.name).save(Document(width=50, height=40, status="draft", objects=[item]))
    assert run(f"train rerank segment set/images {SMALL} -o r.json")[0] == 0
    assert run(f"{SEGMENT} --reranker r.json --pick rerank")[0] == 0
    before, wanted = np.sum(areas, axis=0)
    after = sum(np.count_nonzero(Image.open(path)) for path in Path("out").glob("*.png"))
    assert abs(after - wanted) < 0.6 * abs(before - wanted)


def test_it_never_replaces_another_file_and_needs_enough_photos(run, scribble_set):
    scribble_set(2)
    Path("labels.json").write_text("{}")
    assert (
        "labels.json is not recorded" in run(f"train rerank segment set {SMALL} -o labels.json")[2]
    )
    assert "at least 5 photos" in run(f"train rerank segment set {SMALL} -o r.json")[2]
    assert Path("labels.json").read_text() == "{}" and not Path("r.json").exists()


@pytest.mark.parametrize("flags", ["--lambda 0.05", "--pick embr", "--model paper"])
def test_the_papers_flags_give_the_papers_method(run, scribble_set, report_in, flags):
    scribble_set(1)
    run(f"{SEGMENT} {flags}")
    report = report_in("out")
    assert (report["settings"]["generator"], report["settings"]["pick"]) == ("divmbest", "embr")
    scores, weights = (np.array(report["images"][0][name]) for name in ("scores", "weights"))
    expected = np.exp(scores / report["settings"]["temperature"])
    assert weights == pytest.approx(expected / expected.sum())


def test_a_photo_that_fails_is_listed_and_sets_the_exit_status(run, scribble_set):
    scribble_set(6)
    Path("set/images/05.png").write_bytes(Path("set/images/05.png").read_bytes()[:200])
    Path("r.json").touch()
    status, _, said = run(f"train rerank segment set {SMALL} -o r.json")
    assert status == 1 and "On 5 photos" in said and "05.png" in said.partition("1 failed")[2]
    assert json.loads(Path("r.json").read_text())["task"] == "segment"
