import threading

from embr_engine.base import precedence
from embr_engine.base.precedence import give_way, taking_precedence


def test_other_threads_wait_until_the_outermost_block_ends(monkeypatch):
    monkeypatch.setattr(precedence, "MAX_WAIT_SECONDS", 30)
    other = threading.Thread(target=give_way)
    with taking_precedence():
        with taking_precedence():
            give_way()  # this thread does not wait for itself
        other.start()
        other.join(0.05)
        assert other.is_alive()
    other.join(10)
    assert not other.is_alive()
