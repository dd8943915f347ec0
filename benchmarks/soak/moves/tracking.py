"""Moves on the frames of a folder, a stack or a video, and on their tracks."""

import random

from PySide6.QtCore import QPoint, Qt

from benchmarks.soak import hands
from benchmarks.soak.monkey import Monkey
from benchmarks.soak.moves.folders import undoably
from benchmarks.soak.moves.registry import move
from benchmarks.window.driver import PLAIN

MAX_TRACKS = 3
KEYS = "T", "Shift+T", "Shift+G", "Shift+G", "K", "M", "M", ",", ".", "Home", "End"


@move(9, "mask", "pose")
def track(monkey: Monkey, rng: random.Random) -> str | None:
    driver, window = monkey.driver, monkey.driver.window
    if not monkey.is_on_frame:
        return None
    has_news = window.tracks.search.newcomers and len(window.tracks.listed) < MAX_TRACKS
    if window.tracks.state is None or rng.random() < 0.8:
        is_due = window.tracks.state is None or (has_news and rng.random() < 0.6)
        driver.press(key := "T" if is_due else rng.choice(KEYS))
        return key
    widget = rng.choice((window.track_panel.timeline, window.track_panel.slider))
    return hands.use_widget(driver, widget, rng) if widget.isVisible() else None


@move(6, "mask", "pose")
def track_another(monkey: Monkey, rng: random.Random) -> str | None:
    """Joining and swapping need two."""
    driver, points = monkey.driver, monkey.points(rng, 2)
    if not (points and monkey.is_on_frame) or len(driver.window.tracks.listed) > 1:
        return None
    driver.press("N", tool := rng.choice(("B", "Shift+R")) if driver.editor.kind == "mask" else "R")
    driver.draw(*points)
    if monkey.is_on_frame:  # a folder of photos may have opened meanwhile
        driver.press("T")
    return f"{tool} through {points}"


@move(3, "mask", "pose")
def scrub(monkey: Monkey, rng: random.Random) -> str | None:
    """Along a lane. With Shift, that marks frames."""
    driver, timeline = monkey.driver, monkey.driver.window.track_panel.timeline
    if not ((sequence := driver.window.tracks.sequence) and timeline.isVisible()):
        return None
    frames, y = rng.choices(range(len(sequence.names)), k=2), rng.randrange(timeline.height())
    modifier = rng.choice((PLAIN, Qt.KeyboardModifier.ShiftModifier))
    places = (driver.within(timeline, QPoint(round(timeline.x_of(at + 0.5)), y)) for at in frames)
    driver.click(*places, modifier=modifier)
    return f"{modifier.name} through {frames}"


@move(7, "mask", "pose")
def edit_track(monkey: Monkey, rng: random.Random) -> str | None:
    if not (monkey.is_on_frame and (listed := monkey.driver.window.tracks.listed)):
        return None
    verbs = ["Split", "Split", "Join", "Join", "Swap", "Swap", "Accept", "Remove"]
    verb = rng.choice(["Join", "Remove"] if len(listed) > MAX_TRACKS else verbs)
    return undoably(monkey, rng, lambda: hands.choose_titled(monkey.driver, f"Track → {verb}"))


@move(0.5)
def open_video(monkey: Monkey, rng: random.Random) -> str:
    monkey.driver.press("Ctrl+Shift+O")
    return ""
