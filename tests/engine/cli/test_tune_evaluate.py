import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from embr_engine.decision.presets import load_preset
from embr_engine.evaluation import trials
from embr_engine.imaging.pose_measures import pck

SMALL = "segment set --superpixels 100 --candidates 5 --lambda 0.02,0.3"


def table(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_tuned_preset_loads_and_other_t_m_and_alpha_cost_no_solve(
    run, scribble_set, report_in, monkeypatch
):
    scribble_set(5)
    status, shown, _ = run(f"tune {SMALL} -o first.json")
    assert status == 0 and shown.count("robust EMBR") == 4 and "5-fold" in shown
    monkeypatch.setattr(trials, "_search", lambda *_: pytest.fail("it solved again"))
    flags = "--temperature 3 --alpha 0.5 --variant lambda-t-m --measure corpus-iou"
    assert run(f"tune {SMALL} {flags} -o new/second.json")[0] == 0
    preset = load_preset(Path("new/second.json"))
    assert "λ, T, M, then α" in preset.note and preset.steering.diversity in (0.02, 0.3)
    run("segment set/images/00.png --scribbles set/scribbles --preset new/second.json -o out")
    assert report_in("out")["settings"]["temperature"] == 3


def test_evaluate_writes_tables_that_agree_and_figures(run, scribble_set, report_in):
    scribble_set(6)
    for folder in Path("set").iterdir():
        (folder / "00.png").rename(folder / "=1+1.png")
    Path("set/masks/01.png").write_text("no picture")
    status, _, said = run(f"evaluate {SMALL} -o out")
    assert status == 1 and "01.png" in said.split("1 failed")[1]

    results = {(row["method"], row["variant"]): row for row in table("out/results.csv")}
    cases, curves = table("out/cases.csv"), table("out/against-m.csv")
    assert cases[-1]["case"] == "'=1+1.png" and len(cases) == 5
    for method in ("MAP", "EMBR", "robust EMBR", "Perturb-and-MAP", "oracle"):
        row = results.get((method, "")) or results[method, "lambda-t"]
        accuracy = float(row["accuracy"])
        assert np.mean([float(case[method]) for case in cases]) == pytest.approx(accuracy)
        assert float(curves[-1][method]) == pytest.approx(accuracy)
        assert float(curves[0][method]) == pytest.approx(float(curves[0]["MAP"]))
        assert float(row["low"]) < accuracy < float(row["high"])
    assert float(table("out/table-1.csv")[2]["iou"]) == pytest.approx(float(curves[-1]["EMBR"]))
    assert len(table("out/sensitivity.csv")) == 2 + 20 + 10
    for name in ("against-m", "sensitivity", "table-1"):
        assert np.ptp(Image.open(f"out/{name}.png")) and Path(f"out/{name}.pdf").stat().st_size
    assert report_in("out")["settings"]["cues"] == "classic"


def test_poses_are_judged_as_the_pose_command_would_be(run, scribble_set, report_in, monkeypatch):
    monkeypatch.setattr("embr_engine.evaluation.figures.save_figures", lambda *_: None)
    scribble_set(5)
    for number, photo in enumerate(sorted(Path("set/images").iterdir()), 1):
        photo.rename(photo.with_name(f"im{number:04}.png"))
    run("pose set/images --candidates 3 --pick embr --box 0,0,9999,9999 -o poses")
    found = np.array([entry["joints"] for entry in report_in("poses")["images"]])
    truths = found + np.random.default_rng(0).normal(0, 2, found.shape)
    savemat("set/labels.mat", {"ptsAll": truths.transpose(1, 2, 0) + 1})
    assert run("evaluate pose set --candidates 3 --no-perturb -o out")[0] == 0
    (row,) = (row for row in table("out/results.csv") if row["method"] == "EMBR as set")
    assert 0 < float(row["accuracy"]) == pytest.approx(100 * pck(found, truths).mean())


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("tune smell set -o out", "segment, pose, paste"),
        ("tune segment set -o out", "at least 5 photos, but has 2"),
        ("tune segment set -o set/masks/00.png", "00.png is not recorded"),
        ("tune segment set -o out --measure apk", "iou, corpus-iou"),
        ("tune segment set -o out --lambda 0.1;0.2", "numbers such as"),
        ("tune segment set -o out --alpha 0.5,2", "alpha must be"),
        ("tune segment set -o out --candidates 2000", "past the limit"),
        ("tune segment set -o out --split val", "no splits"),
        ("evaluate pose set -o out", "labels.mat"),
        ("evaluate segment missing -o out", "missing"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(run, scribble_set, command, words):
    scribble_set(2)
    status, _, said = run(command)
    assert status == 1 and words in said and not Path("out").exists()
