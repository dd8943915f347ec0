"""Moves about the window: going places, any widget or menu item, the tours, and chores."""

import random

from PySide6.QtCore import Qt

from benchmarks.soak import hands
from benchmarks.soak.leave import ANYTHING
from benchmarks.soak.monkey import Monkey
from benchmarks.soak.moves.registry import KINDS, move
from benchmarks.window.driver import MIDDLE
from embr_engine.networks.cues import kind_of

MAX_OBJECTS, MAX_MARKS = 3, 12  # past these it tidies up, so that the work does not pile up
MAX_CANDIDATES = 12  # that it leaves the slider at for long


@move(5)
def switch_photo(monkey: Monkey, rng: random.Random) -> str:
    listing, here = monkey.driver.app.listing, monkey.driver.app.navigator.key
    keys = [key for key, offset in (("A", -1), ("D", 1)) if listing.neighbour(here, offset)]
    monkey.driver.press(*(pressed := [rng.choice(keys or ["D"])] * rng.choice((1, 1, 2, 4))))
    return "".join(pressed)


@move(2.5)
def switch_mode(monkey: Monkey, rng: random.Random) -> str | None:
    if monkey.driver.app.workspace.store is None:
        return None  # that would open a sample, which is slow for its size
    (kind,) = rng.choices(KINDS, (5, 4, 1) if monkey.is_on_frame else (5, 2, 3))
    monkey.driver.press(f"Ctrl+{KINDS.index(kind) + 1}")
    return kind


@move(2)
def look(monkey: Monkey, rng: random.Random) -> str | None:
    if not (points := monkey.points(rng, 2)):
        return None
    driver, how = monkey.driver, rng.choice(("zoom", "pan", "select", "select", "Ctrl+F", "Ctrl+F"))
    if how == "zoom":
        driver.wheel(driver.at(points[0]), rng.choice((-2, 3)))
    elif how == "pan":
        driver.draw(*points, button=MIDDLE)
    elif how == "select":
        driver.click(driver.at(points[0]), modifier=Qt.KeyboardModifier.ControlModifier)
    else:
        driver.press(how)
    return f"{how} at {points}"


@move(2.5)
def inspect(monkey: Monkey, rng: random.Random) -> str:
    dock = monkey.driver.window.research.dock
    if not dock.isVisible() and rng.random() < 0.6:
        return "nothing"  # plots are slow to draw, so it is shut most of the time
    if dock.isVisible() and rng.random() < 0.4:  # often, or a page made late looks like a leak
        dock.tabs[page := rng.choice(list(dock.tabs))].trigger()
        return page
    if dock.isVisible() and rng.random() < 0.5:
        return hands.use_widget(monkey.driver, rng.choice(hands.usable_widgets(dock)), rng)
    monkey.driver.press("F9")
    return "F9"


@move(7)
def any_widget(monkey: Monkey, rng: random.Random) -> str:
    widgets, track_button = (
        hands.usable_widgets(window := monkey.driver.window),
        window.track_panel.button,
    )
    widget = rng.choice(
        [each for each in widgets if monkey.is_on_frame or each is not track_button]
    )
    return hands.use_widget(monkey.driver, widget, rng)


@move(5)
def any_menu_item(monkey: Monkey, rng: random.Random) -> str:
    paths = hands.menu_paths(monkey.driver)
    if monkey.driver.app.workspace.store is None:
        paths = [path for path in paths if "View" not in hands.title_of(path)]  # as switch_mode
    if not monkey.is_on_frame:
        paths = [path for path in paths if not hands.title_of(path).startswith("Track")]
    path = rng.choice([path for path in paths if not hands.is_avoided(hands.title_of(path))])
    title = hands.title_of(path)
    hands.choose_item(monkey.driver, path)
    return title


@move(0.05)
def slow_menu_item(monkey: Monkey, rng: random.Random) -> str | None:
    """It is then soon stopped, by opening the folder again or by its own button."""
    word = rng.choice(("open the sample", "tune", "learn"))
    paths = hands.menu_paths(monkey.driver)
    if not (paths := [path for path in paths if word in hands.title_of(path).lower()]):
        return None
    title = hands.title_of(path := rng.choice(paths))  # a menu of models is soon made anew
    hands.choose_item(monkey.driver, path)
    monkey.driver.pause(rng.uniform(0, 0.3))
    monkey.tidy(rng)
    monkey.driver.press("Ctrl+U")
    return title


@move(0.12)
def tour(monkey: Monkey, rng: random.Random) -> str | None:
    """A few steps, and straight back to work."""
    driver, window = monkey.driver, monkey.driver.window
    title, bar = rng.choice((("Learn to label", window.tour), ("Tour of", window.research.tour)))
    hands.choose_titled(driver, f"Help → {title}")
    for _ in range(steps := rng.randrange(8)):
        driver.pause(0.02)
        driver.click(driver.within(bar.next))
    driver.paint()
    if bar.isVisible() and rng.random() < 0.7:
        driver.click(driver.within(bar.stop))
        return f"{title}, {steps} steps"
    driver.press("Ctrl+U")
    return f"{title}, left after {steps} steps"


@move(0.5)
def switch_cues(monkey: Monkey, rng: random.Random) -> str | None:
    is_deep = monkey.driver.editor.depths.cues is not None
    return hands.choose_titled(monkey.driver, "", "Classic cues") if is_deep else None


@move(0.6)
def export(monkey: Monkey, rng: random.Random) -> str:
    monkey.driver.press("Ctrl+E")
    return ""


@move(0.6)
def import_(monkey: Monkey, rng: random.Random) -> str:
    rule = monkey.world.import_rule = rng.choice(("skip", "add", "add", "replace"))
    if rule == "replace":
        monkey.ledger.allow(ANYTHING)
    monkey.driver.press("Ctrl+I")
    monkey.rest_soon()
    return rule


@move(0.4)
def open_folder(monkey: Monkey, rng: random.Random) -> str:
    monkey.driver.press("Ctrl+U")
    return ""


@move(0.5)
def close_and_reopen(monkey: Monkey, rng: random.Random) -> str | None:
    if not monkey.may_close:
        return None
    monkey.close()
    monkey.launch()
    return ""


@move(3)
def wait(monkey: Monkey, rng: random.Random) -> str:
    monkey.driver.pause(seconds := rng.choice((0.005, 0.02, 0.16)))
    return f"{seconds} s"


@move(0)
def chore(monkey: Monkey, rng: random.Random) -> str | None:
    """What keeps the window fit for more moves, if anything is due."""
    driver, editor, app = monkey.driver, monkey.driver.editor, monkey.driver.app
    if hidden := [dock for dock in driver.panels.docks.values() if dock.isHidden()]:
        paths = hands.menu_paths(driver)
        hands.choose_item(driver, next(p for p in paths if p[-1] is hidden[0].toggleViewAction()))
        return f"show {hidden[0].objectName()}"
    is_narrowed = not app.workspace.is_whole_folder or len(app.listing.keys) < 2
    is_in_video = app.workspace.folder != monkey.world.folder
    if (is_narrowed or is_in_video) and rng.random() < (0.15 if is_narrowed else 0.03):
        driver.press("Ctrl+U")
        return "back to the whole folder"
    if kind_of(editor.depths.cues) != monkey.cues and rng.random() < 0.2:
        return hands.choose_titled(driver, "", f"{monkey.cues.title()} cues")
    if editor.session is None and rng.random() < 0.5:
        driver.press("A")
        return "leave the torn photo"
    if driver.panels.steering_dock.fold.isChecked() and rng.random() < 0.3:
        return hands.choose_titled(driver, "View", "Reset the layout")
    slider = driver.panels.steering.sliders["candidates"]
    if editor.steering.candidates > MAX_CANDIDATES and slider.isVisible() and slider.isEnabled():
        driver.click(driver.on_slider("candidates", rng.uniform(0.1, 0.4)))
        return "fewer candidates"
    item = editor.item
    if (surplus := len(editor.objects) - MAX_OBJECTS) > 0 and editor.kind in KINDS:
        driver.press(*["Ctrl+A"] * (item is None or surplus > MAX_OBJECTS), "Del")
        return "delete objects"
    edits = (len(getattr(item, name, ())) for name in ("marks", "pins", "pinned", "removed"))
    if sum(edits) > MAX_MARKS:
        driver.press("Ctrl+Backspace")
        return "clear an object"
    return None
