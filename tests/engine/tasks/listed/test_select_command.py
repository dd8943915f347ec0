import io
import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from embr_engine import select
from embr_engine.cli.main import main
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import settle
from embr_engine.decision.picks import PICKS
from embr_engine.decision.risk import decide
from embr_engine.formats.candidates import CandidateFile, read_candidates, write_candidates
from embr_engine.imaging.hints import Hints
from embr_engine.tasks.listed.recorded import record_decision
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.model import ScribbleModel
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.potts import PottsCrf
from embr_engine.tasks.masks.problem import build_problem

MASKS = np.array([[1, 0, 0], [0, 1, 1], [0, 1, 0], [1, 1, 1]], bool)[:, None]
NBEST = """\
0 ||| one dog barked ||| LM0= -9 ||| -1.0
0 ||| the cat sat on the mat ||| LM0= -11 ||| -1.1
0 ||| the cat sat on a mat ||| LM0= -12 ||| -1.2 ||| 0-0 1-1
1 ||| très bien ||| LM0= -3 ||| -2e-1
"""


@pytest.fixture
def embr_select(monkeypatch, capsys):
    """Gives the JSON, or else the message."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["embr", "select", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        out, error = capsys.readouterr()
        assert not (out if end.value.code else error)
        return error if end.value.code else json.loads(out)

    return run


@pytest.fixture
def path(tmp_path):
    return tmp_path / "candidates.npz"


@pytest.mark.parametrize("temperature", ["0", "0.7", "inf"])
def test_it_prints_the_pick_and_unrounded_risks(embr_select, path, temperature):
    np.savez(path, candidates=MASKS, scores=[3, 2, 1, 0], settings=np.array([{}]))
    result = embr_select(path, "--loss", "IoU", "--temperature", temperature, "--alpha", 0.8)
    expected = select(MASKS, [3, 2, 1, 0], temperature=float(temperature), alpha=0.8)
    assert result["pick"] == expected.pick
    assert result["risks"] == expected.risks.tolist()
    assert result["weights"] == expected.weights.tolist()


@pytest.mark.parametrize(
    "settings", [{}, {"loss": "hamming", "candidates": 9}, {"loss": "zero-one"}, {"pick": "map"}]
)
def test_an_exported_file_reproduces_its_pick(embr_select, path, settings):
    rng = np.random.default_rng(0)
    regions = np.append(np.arange(30), rng.integers(0, 30, 170)).reshape(10, 20)
    sizes = np.bincount(regions.ravel())
    crf = PottsCrf(rng.random((30, 2)), np.empty((0, 2), int), np.empty(0), np.zeros(30), sizes)
    steering = default_steering("perturb").changed(temperature=np.inf, alpha=0.7)
    found, steering = find_candidates(crf, steering), steering.changed(**settings)
    masks = found.labellings[found.sequence][:, regions]
    write_candidates(path, CandidateFile(masks, found.scores, found.sequence, steering, "é.jpg"))
    result, decision = embr_select(path), decide(find_candidates(crf, steering), steering)
    assert result["pick"] == decision.pick
    assert result["risks"] == pytest.approx(decision.risks)
    assert embr_select(path, "--temperature", 0)["weights"][0] == 1


def test_a_preset_gives_the_settings_that_no_flag_does(embr_select, path):
    np.savez(path, candidates=MASKS, scores=[3, 2, 1, 0])
    preset = Path(__file__).parents[2] / "cli" / "preset_v1.json"
    result = embr_select(path, "--preset", preset, "--temperature", 2)
    expected = select(MASKS[:3], [3, 2, 1], loss="hamming", temperature=2, alpha=0.7)
    assert result["risks"] == expected.risks.tolist()


def test_version_1_still_opens(embr_select):
    frozen = Path(__file__).with_name("candidates_v1.npz")
    content = read_candidates(frozen)
    assert np.array_equal(content.candidates, MASKS)
    assert (content.image, content.details) == ("photo.jpg", {"task": "segment"})
    assert embr_select(frozen)["settings"]["temperature"] == "inf"
    assert embr_select(frozen)["risks"] == pytest.approx([2 / 3, 11 / 24, 13 / 24, 5 / 12])


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"scores": [0, np.nan, 0, 0]}, "candidate 1 is NaN"),
        ({"scores": [0, 0, -np.inf, 0]}, "candidate 2 is infinite"),
        ({"scores": [0, 0, 0]}, "4 candidates, but the scores have shape (3,)"),
        ({"scores": np.zeros((2, 2))}, "shapes do not match"),
        ({"scores": list("abcd")}, "real numbers"),
        ({"scores": None}, "no array named scores. It holds: candidates"),
        ({"candidates": [], "scores": []}, "empty"),
        ({"candidates": MASKS[:0], "scores": []}, "empty"),
        ({"candidates": 3}, "have shape ()"),
        ({"candidates": np.array([[0], [0, 1], [], []], object)}, "pickled"),
        ({"candidates": np.zeros((5001, 1)), "scores": np.zeros(5001)}, "limit of 5,000"),
        ({"embr_candidates_version": 2}, "newer EMBR"),
        ({"embr_candidates_version": 1, "settings": "[]"}, "settings in"),
    ],
)
def test_a_bad_archive_names_the_cause(embr_select, path, arrays, cause):
    arrays = {"candidates": MASKS, "scores": np.zeros(4)} | arrays
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})
    assert cause in embr_select(path)


def test_a_missing_cut_or_huge_file_names_the_cause(embr_select, path):
    assert "Cannot read" in embr_select(path)
    np.savez(path, scores=[0])
    header = io.BytesIO()
    shape = {"shape": (1000, 4000, 3000), "descr": "|b1", "fortran_order": False}
    np.lib.format.write_array_header_1_0(header, shape)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("candidates.npy", header.getvalue())
    assert "12,000 MB, past the limit" in embr_select(path)
    path.write_bytes(path.read_bytes()[:100])
    assert "damaged" in embr_select(path)


@pytest.mark.parametrize(
    "text", [NBEST, NBEST.replace("\n", "\r"), "\ufeff" + NBEST.replace("\n", "\r\n\r\n")]
)
@pytest.mark.parametrize("flags", [[], ["--loss", "chrF"]])
def test_each_sentence_of_an_nbest_list_gets_its_pick(embr_select, tmp_path, text, flags):
    (tmp_path / "list").write_bytes(text.encode())
    first, second = embr_select(tmp_path / "list", *flags)["sentences"]
    assert (first["id"], first["pick"], first["translation"]) == (0, 1, "the cat sat on the mat")
    assert (second["id"], second["translation"], second["risks"]) == (1, "très bien", [0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n", "empty"),
        ("a title\n" + NBEST, "Line 1 of"),
        (NBEST.replace("-1.1", "-1,1"), "score '-1,1'"),
        (NBEST.replace("-1.1", "nan"), "NaN"),
        (NBEST.replace("1 ||| t", "x ||| t"), "not a sentence's number"),
    ],
)
def test_a_bad_nbest_list_names_the_cause(embr_select, tmp_path, text, cause):
    (tmp_path / "list").write_text(text, "utf-8")
    assert cause in embr_select(tmp_path / "list")


def export(path, pick):
    """As the window does."""
    photo = np.random.default_rng(0).integers(0, 255, (30, 30, 3), np.uint8)
    marks = np.zeros((30, 30), np.uint8)
    marks[15, 12:18], marks[1] = 1, 2
    problem = build_problem(prepare_photo(photo, ScribbleModel(superpixels=100)), Hints(marks))
    steering = default_steering().changed(pick=pick, candidates=9, diversity=0.2, alpha=0.8)
    found, decision = settle(problem, find_candidates(problem, steering), steering)
    masks = found.labellings[found.sequence][:, problem.regions]
    details = record_decision(steering, decision)
    write_candidates(
        path, CandidateFile(masks, found.scores, found.sequence, steering, "", details)
    )
    return decision


@pytest.mark.parametrize("pick", PICKS)
def test_an_export_repeats_its_pick_under_every_rule(embr_select, tmp_path, pick):
    decision = export(path := tmp_path / "a.npz", pick)
    result = embr_select(path)
    assert (result["pick"], result["settings"]["pick"]) == (decision.pick, pick)
    assert result["weights"] == pytest.approx(decision.weights)
    assert result["risks"] == pytest.approx(decision.risks)
    afresh = embr_select(path, "--temperature", "inf")
    assert afresh["settings"]["pick"] == "embr" and afresh["weights"] == pytest.approx([1 / 9] * 9)


@pytest.mark.parametrize(
    "record",
    [
        None,
        {"pick": 0},
        {"pick": 4, "weights": [0.25] * 4},
        {"pick": 0.5, "weights": [0.25] * 4},
        {"pick": 0, "weights": [0.5] * 2},
        {"pick": 0, "weights": [0.5] * 4},
        {"pick": 0, "weights": [2, -1, 0, 0]},
        {"pick": 0, "weights": ["a"] * 4},
    ],
)
def test_a_damaged_record_of_the_decision_is_named(embr_select, tmp_path, record):
    steering = default_steering().changed(pick="rerank")
    content = CandidateFile(MASKS, np.zeros(4), None, steering, None, {"decision": record})
    write_candidates(path := tmp_path / "a.npz", content)
    assert "decision that the file records is damaged" in embr_select(path)
