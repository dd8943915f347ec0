"""Moves that reach many photos: pre-labelling and its reviews, classes and skeletons."""

import random
from collections.abc import Callable

from PySide6.QtCore import QPoint

from benchmarks.soak import hands
from benchmarks.soak.faults import LOST
from benchmarks.soak.monkey import Monkey
from benchmarks.soak.moves.registry import KINDS, move
from benchmarks.soak.stand_ins import JOINTS
from benchmarks.soak.work import is_same_work, tell_apart
from benchmarks.window.driver import LEFT, RIGHT
from embr_gui.panels.class_dialog import ClassDialog

CLASSES = "cat", "dog", "person", "mouse", "a&b", "<b>"
CLOSED = "closed by a folder that was slow to open"


def undoably(monkey: Monkey, rng: random.Random, change: Callable[[], str | None]) -> str | None:
    """Now and then the change is undone at once, and every photo's work must be as it was."""
    if rng.random() < 0.8:
        return change()
    monkey.rest()
    edits, before = monkey.driver.window.commands.folder_edits, monkey.ledger.stored()
    steps, jobs = edits._done[-1:], monkey.background_jobs
    told = change()
    monkey.rest()
    if edits._done[-1:] == steps or edits._done[-2:-1] != steps:
        return told
    monkey.note(title := hands.choose_titled(monkey.driver, "Edit → Undo", "in the folder") or "")
    monkey.rest()
    for path, after in monkey.ledger.stored().items() if monkey.background_jobs == jobs else ():
        if not is_same_work(path, before[path], after):
            apart = tell_apart(path, before[path], after)
            monkey.complain(LOST, f"{path.name}\n{apart}Undo in the folder led somewhere else.")
    return f"{told}, and {title}"


@move(1.2, "mask", "pose")
def prelabel(monkey: Monkey, rng: random.Random) -> str:
    monkey.driver.press(key := rng.choice(("Ctrl+L", "Ctrl+L", "Ctrl+L", "Ctrl+T", "Ctrl+R")))
    return key


@move(0.8, "mask", "pose")
def clear_photo(monkey: Monkey, rng: random.Random) -> str | None:
    """Or no photo would be left for a model to label."""
    if not (monkey.is_editable and (session := monkey.driver.editor.session)):
        return None
    for _ in range(steps := min(session.history.index(), 12)):
        if monkey.driver.window.commands.folder_edits.is_next_to_undo:
            break
        monkey.driver.press("Ctrl+Z")
    return f"{steps} steps"


@move(1, "mask")
def find_the_rest(monkey: Monkey, rng: random.Random) -> str | None:
    driver, finder = monkey.driver, monkey.driver.window.prelabelling.finder
    if not (driver.editor.objects and (points := monkey.points(rng, 2))):
        return None
    driver.press("Shift+F")
    if rng.random() < 0.2:
        return "and on to something else"
    driver.settle()
    if finder.search is None or (session := driver.editor.session) is None:
        return "refused"
    hands.use_widget(driver, driver.window.prelabelling.find_bar.slider, rng)
    driver.canvas.setFocus()
    driver.draw(*points[: rng.choice((1, 2))])
    driver.settle()
    before, shown = session.document.objects, len(finder.shown)
    driver.press(key := rng.choice(("Return", "Return", "Esc")) if finder.search else "Esc")
    gained = len(session.document.objects) - len(before)
    is_right = gained == (shown if key == "Return" else 0) or monkey.is_on_frame
    monkey.expect(is_right, "Find the rest kept other objects than it showed.")
    return f"{key} on {shown}"


@move(1, *KINDS)
def review_by_object(monkey: Monkey, rng: random.Random) -> str | None:
    def review() -> str | None:
        monkey.driver.press("Ctrl+G")
        dialog = monkey.driver.window.prelabelling.by_object
        if not (dialog and dialog.isVisible()):
            return None
        with monkey.working_in(dialog) as driver:
            driver.wait_until(lambda: not dialog.index.unread)
            if not dialog.isVisible():
                return CLOSED
            if not dialog.grid.objects.rows or rng.random() < 0.2:
                driver.click(driver.within(dialog.reviewed, QPoint(8, 8)))
            driver.paint()
            for _ in range(rng.choice((1, 2))):
                place = QPoint(rng.randrange(400), rng.randrange(100))
                driver.click(driver.within(dialog.grid.viewport(), place))
            key = rng.choice(("Return", "Return", "Del", "C", "O", "Ctrl+Z", "Ctrl+Y"))
            driver.press(key)
        return key

    return undoably(monkey, rng, review)


@move(0.8, *KINDS)
def draw_sample(monkey: Monkey, rng: random.Random) -> str | None:
    title = rng.choice(["Accept the rest"] * 4 + ["Discard the sample", "Take back what"])
    return hands.choose_titled(monkey.driver, f"Review → {title}")


@move(25, *KINDS)
def judge(monkey: Monkey, rng: random.Random) -> str | None:
    if not monkey.driver.window.prelabelling.guarantee.is_judging:
        return None
    monkey.driver.press("Esc", key := rng.choice(["Return"] * 9 + ["F"]))
    return key


@move(0.2, "mask", "pose")
def audit(monkey: Monkey, rng: random.Random) -> str | None:
    return hands.choose_titled(monkey.driver, "Review → Audit the labels")


@move(6, "mask", "pose")
def answer_audit(monkey: Monkey, rng: random.Random) -> str | None:
    auditor = monkey.driver.window.prelabelling.auditor
    if not (auditor.suspects and (session := monkey.driver.editor.session)):
        return None
    before, can_fix = session.step, auditor.fixed is not None
    monkey.driver.press(key := rng.choice(("Ctrl+Return", "Ctrl+Return", "Shift+N")))
    is_edited = session.step is not before
    monkey.expect(is_edited == (can_fix and key != "Shift+N"), f"{key} met a doubt wrongly.")
    return key


@move(1, *KINDS)
def edit_classes(monkey: Monkey, rng: random.Random) -> str | None:
    def edit() -> str | None:
        monkey.driver.press("Ctrl+K")
        dialog = monkey.driver.window.findChild(ClassDialog)
        if not (dialog and dialog.isVisible()):
            return None
        with monkey.working_in(dialog) as driver:
            if not dialog.isVisible():
                return CLOSED
            driver.press("Home", *["Down"] * rng.randrange(4))
            verb = rng.choice(("Add", "Rename", "Rename", "Merge", "Colour…", "Delete…"))
            if box := {"Add": dialog.new, "Rename": dialog.name}.get(verb):
                hands.type_into(driver, box, rng.choice(CLASSES))
            elif verb == "Merge":
                hands.use_widget(driver, dialog.others, rng)
            told = f"{verb} {dialog.current}"
            hands.click_button(driver, verb)
        return told

    return undoably(monkey, rng, edit)


@move(1.2, "pose")
def draw_skeleton(monkey: Monkey, rng: random.Random) -> str | None:
    is_new = rng.random() < 0.4

    def draw() -> str | None:
        title = "New skeleton" if is_new else "Edit the skeleton"
        hands.choose_titled(monkey.driver, "", title)
        if (dialog := monkey.driver.mode("pose").skeletons.dialog) is None:
            return None
        with monkey.working_in(dialog) as driver:
            board = [
                driver.within(dialog.board, hands.spot_in(dialog.board, rng)) for _ in "123456"
            ]
            if is_new:
                hands.type_into(driver, dialog.label, rng.choice(CLASSES))
                for place in board[:JOINTS]:
                    driver.click(place)
                driver.click(*rng.sample(board, 2), button=rng.choice((LEFT, RIGHT)))
            told = []
            for _ in range(rng.choice((0, 1)) if is_new else rng.choice((1, 2, 3))):
                driver.paint()
                widgets = hands.usable_widgets(dialog)
                widget = rng.choice([each for each in widgets if not hands.ends_dialog(each)])
                told.append(hands.use_widget(driver, widget, rng))
                monkey.answer_all_but(dialog, rng)
                driver.activate()
            driver.press("Ctrl+Return")
        return f"{title} {told}"

    return draw() if is_new else undoably(monkey, rng, draw)  # its first pose is an edit too


@move(12, "pose")
def place_joint(monkey: Monkey, rng: random.Random) -> str | None:
    driver = monkey.driver
    if not ((points := monkey.points(rng, 1)) and driver.mode("pose").placer.target):
        return None
    driver.press("J")
    if (how := rng.choice(("click",) * 4 + ("right", "Q", "Backspace"))) in ("Q", "Backspace"):
        driver.press(how)
    else:
        driver.draw(*points, button=LEFT if how == "click" else RIGHT)
    return f"{how} at {points}"
