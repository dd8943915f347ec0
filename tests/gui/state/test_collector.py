import gc
import time
import weakref

from benchmarks.window.driver import Driver
from embr_gui.state import collector


class Cycle:
    def __init__(self):
        self.itself = self


def test_old_garbage_waits_for_a_pause_but_not_for_ever(qtbot, monkeypatch):
    before, clock = gc.get_threshold(), [0.0]
    monkeypatch.setattr(time, "thread_time", lambda: clock[0])
    timer = collector.Collector(None)

    def ticks_until_collected(work):
        gone = weakref.ref(cycle := Cycle())
        for _ in range(20):
            gc.collect(1)
        del cycle
        for ticks in range(1, 100):
            clock[0] += work
            timer.timeout.emit()
            if gone() is None:
                return ticks
        return None

    try:
        assert ticks_until_collected(work=0) == 1
        assert ticks_until_collected(work=0.5) == collector.MAX_TICKS + 1
    finally:
        timer.shut_down()
    assert gc.get_threshold() == before


def test_a_closed_window_lets_go_of_its_photos(launch, folder, tmp_path):
    driver = Driver(tmp_path / "own.ini")  # the fixture would keep it
    driver.open(folder)
    driver.draw((86, 42))
    driver.settle()
    photos = weakref.ref(driver.app.photos)
    driver.pause(0.05)
    driver.close()
    del driver
    gc.unfreeze()
    gc.collect()
    assert photos() is None
