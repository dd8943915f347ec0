import json

import pytest

from embr_engine.cli.select import select_command


def test_embr_select_repeats_the_windows_reranked_consensus(poser, answer, tmp_path, capsys):
    poser.editor.steer(poser.editor.steering.changed(pick="rerank-consensus"))
    poser.settle()
    decision = poser.gallery.decision
    answer("ask_to_save", path := tmp_path / "out.npz")
    poser.export("Candidates as NPZ…")
    select_command(path)
    result = json.loads(capsys.readouterr().out)
    assert result["pick"] == decision.pick and result["weights"][-1] == 0
    assert result["risks"] == pytest.approx(decision.risks, abs=1e-6)
