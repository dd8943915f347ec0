"""What the window keeps with a folder's annotations goes only if the window wrote it."""

from embr_engine.decision.reranker import Reranker
from embr_engine.decision.reranker_file import save_reranker

CONTRARY = Reranker(task="segment", cues="classic", weights=(("score", -1000.0),))


def test_an_edited_reranker_is_neither_replaced_nor_deleted(user, answer, tmp_path):
    save_reranker(path := tmp_path / "mine.json", CONTRARY)
    answer("ask_file", path)
    user.menu("Load a re-ranker…")
    user.settle()
    kept = user.app.workspace.store.find_kept("rerank-segment-classic.json")
    kept.write_bytes(edited := kept.read_bytes() + b"\n")
    user.menu("Load a re-ranker…")
    user.settle()
    assert f"{kept} was changed" in user.notices
    user.menu("Forget my re-ranker")
    user.settle()
    assert f"move or delete {kept}" in user.notices and user.editor.steering.reranker is None
    assert kept.read_bytes() == edited
