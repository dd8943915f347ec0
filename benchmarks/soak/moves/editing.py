"""Moves that edit the photo on show."""

import random
from typing import cast

import numpy as np
from PySide6.QtCore import Qt

from benchmarks.soak import hands
from benchmarks.soak.monkey import Monkey
from benchmarks.soak.moves.registry import KINDS, move
from benchmarks.soak.work import is_same_work, tell_apart
from benchmarks.window.driver import LEFT, PLAIN, RIGHT
from embr_engine.imaging.skeleton import BODY
from embr_engine.project.classes import completions
from embr_engine.project.document import Document
from embr_engine.project.marks import Stroke
from embr_engine.project.objects import MaskObject, PoseObject, ShapeObject
from embr_gui.modes.poses.edits import is_by_hand
from embr_gui.state.session import Session


@move(14, "mask")
def stroke(monkey: Monkey, rng: random.Random) -> str | None:
    if not (points := monkey.points(rng, rng.choice((1, 2, 3)))):
        return None
    driver, ink = monkey.driver, rng.choice(("object", "object", "background"))
    history = cast(Session, driver.editor.session).history
    driver.press("B")
    was, was_shape = driver.editor.item_of(MaskObject), driver.editor.item_of(ShapeObject)
    last_edit = history.undoText()
    driver.draw(*points, button=LEFT if ink == "object" else RIGHT)
    marks = item.marks if (item := driver.editor.item_of(MaskObject)) else ()
    # Such as a split that was asked for earlier, and had to wait for its object's answer.
    has_edit_between = history.text(history.index() - 2) != last_edit
    monkey.expect(
        (was_shape is not None or has_edit_between or marks[:-1] == (was.marks if was else ()))
        and any(
            isinstance(mark, Stroke) and mark.ink == ink and monkey.is_at(mark.points[0], points[0])
            for mark in marks[-1:]
        ),
        "A stroke was not added to the selected object.",
    )
    return f"{ink} through {points}"


@move(6, "mask")
def other_mask_tool(monkey: Monkey, rng: random.Random) -> str | None:
    if not (points := monkey.points(rng, 3)):
        return None
    driver, key, button = monkey.driver, rng.choice("ERRXPQQ"), rng.choice((LEFT, LEFT, RIGHT))
    driver.press(key)
    if key in "PQ":
        for point in points[: 3 if key == "P" else 1]:
            driver.draw(point, button=button)
        driver.press(rng.choice(("Return", "Return", "Esc")) if key == "P" else "Esc", "Esc")
    else:
        driver.draw(*points, button=button)
    return f"{key} with {button.name} at {points}"


@move(4, "mask")
def draw_shape(monkey: Monkey, rng: random.Random) -> str | None:
    if not (points := monkey.points(rng, 3)):
        return None
    driver, key = monkey.driver, f"Shift+{rng.choice('RROPPLK')}"
    driver.press(key)
    for point in points:
        driver.draw(point)
    driver.press(*rng.choice((["Return"], ["Backspace"], [])) if key[-1] in "PL" else [], "Esc")
    return f"{key} at {points}"


@move(4, "mask")
def edit_shape(monkey: Monkey, rng: random.Random) -> str | None:
    """With the select tool, from a vertex of the selected shape or from anywhere."""
    if not (points := monkey.points(rng, 2)):
        return None
    driver, shape = monkey.driver, monkey.driver.editor.item_of(ShapeObject)
    vertex = rng.choice(shape.parts[0]) if shape and rng.random() < 0.6 else None
    if vertex and monkey.is_on_canvas(driver.at(vertex)):
        points[0] = vertex
    modifier = rng.choice((PLAIN, PLAIN, Qt.KeyboardModifier.ShiftModifier))
    driver.press("Z")
    places = map(driver.at, points[: rng.choice((1, 2, 2))])
    driver.click(*places, button=rng.choice((LEFT, LEFT, RIGHT)), modifier=modifier)
    return f"{modifier.name} at {points}"


@move(4, "mask")
def reshape(monkey: Monkey, rng: random.Random) -> str | None:
    if not (points := monkey.points(rng, 2)):
        return None
    key = rng.choice(("Y", "Y", "Shift+Y", "J", "Shift+J", "Ctrl+B", "Shift+Right"))
    monkey.driver.press(key)
    if key == "Shift+J":
        monkey.driver.draw(*points)
    return f"{key} at {points}"


@move(10, "pose")
def drag_joint(monkey: Monkey, rng: random.Random) -> str | None:
    driver, points = monkey.driver, monkey.points(rng, 2)
    driver.press("J")
    if points:
        driver.move(driver.at(points[0]))  # or a card under the pointer is on show
    pose = driver.mode("pose").overlay.drawing.pose
    if not (points and pose) or pose.hidden or (pose.state == "pending" and not any(pose.points)):
        return None
    start = driver.handle(joint := rng.choice(pose.skeleton.joints))
    end = driver.at(points[-1])
    if not monkey.aim_at(start) or (start - end).manhattanLength() < 10:
        return None
    if rng.random() < 0.3:
        driver.click(start, button=rng.choice((LEFT, RIGHT)))
        return f"only a click on the {joint}"
    is_still = driver.editor.item is not None and driver.editor.item.state != "pending"
    is_still &= driver.app.encoder.is_idle
    with driver.holding([start, *map(driver.at, points)]):
        driver.pause(rng.choice((0, 0.03)))
    item, (x, y) = driver.editor.item_of(PoseObject), points[-1]
    pins = [item.points[pin] for pin in item.pins] if item else []
    pins = list(item.points) if item and is_by_hand(item) else pins
    monkey.expect(  # a pose that is being solved may move from under the pointer
        not is_still or any(pin and monkey.is_at(pin, (x - 0.5, y - 0.5)) for pin in pins),
        f"{joint} to {points[-1]}\n{pose!r}\n{item!r}\n"
        "A dragged joint was not pinned where it was let go.",
    )
    return f"the {joint} to {points[-1]}"


@move(2.5, "pose")
def other_pose_tool(monkey: Monkey, rng: random.Random) -> str | None:
    if not (points := monkey.points(rng, 2)):
        return None
    monkey.driver.press(key := rng.choice("JRLLX"))
    if key != "X":
        monkey.driver.draw(*points)
    return f"{key} at {points}"


@move(14, "scene")
def paste(monkey: Monkey, rng: random.Random) -> str | None:
    if not (points := monkey.points(rng, rng.choice((1, 1, 2)))):
        return None
    driver, button = monkey.driver, rng.choice((LEFT, LEFT, RIGHT))
    driver.move(driver.at(points[0]))
    driver.press(*rng.choices("[]", k=rng.randrange(3)))
    driver.draw(*points, button=button)
    return f"{button.name} at {points}"


@move(5, "scene")
def segment_key(monkey: Monkey, rng: random.Random) -> str:
    monkey.driver.press(rng.choice("WS"), key := rng.choice(("P", "P", "N", "Del", "U", "S")))
    return key


@move(1.5, *KINDS)
def key_in_mid_drag(monkey: Monkey, rng: random.Random) -> str | None:
    if not (points := monkey.points(rng, 3)):
        return None
    driver, key = monkey.driver, rng.choice(("Ctrl+Z", "A", "D", "N", "Esc", "Ctrl+3", "F", "Del"))
    with driver.holding([driver.at(point) for point in points]):
        driver.press(key)
    return f"{key} through {points}"


@move(9)
def slide(monkey: Monkey, rng: random.Random) -> str:
    field = rng.choice(("diversity", "temperature", "candidates", "alpha"))
    shares = [round(rng.uniform(0, 0.5 if field == "candidates" else 1), 2) for _ in range(2)]
    monkey.driver.click(*(monkey.driver.on_slider(field, share) for share in shares))
    return f"{field} through {shares}"


@move(3)
def change_rule(monkey: Monkey, rng: random.Random) -> str | None:
    """The generator or the pick rule."""
    methods = monkey.driver.window.research.methods
    item = rng.choice(rng.choice((methods.generators, methods.picks)).actions())
    title = item.text()
    hands.choose_item(
        monkey.driver, next(p for p in hands.menu_paths(monkey.driver) if p[-1] is item)
    )
    return title


@move(6)
def choose_card(monkey: Monkey, rng: random.Random) -> str | None:
    driver, panel = monkey.driver, monkey.driver.panels.gallery
    if not (panel.cards.rows and panel.isVisible()):
        return None
    how, row = rng.choice(("click", "click", "point", "menu", "key")), rng.randrange(6)
    place = driver.card(row % len(panel.cards.rows))
    if how == "key":
        driver.press(how := rng.choice(("Left", "Right", "Down", "G", "G", "0", "1", "2", "4")))
    elif how == "point":
        driver.move(place)
    elif driver.app.search.stored.cards:
        driver.click(place)
    else:
        gallery = driver.gallery
        card = gallery.labelling(panel.cards.rows[row % len(panel.cards.rows)].labelling)
        is_still = gallery.is_complete and not driver.app.search.is_searching
        is_still &= driver.app.workers.are_idle and driver.app.is_settled
        is_still &= driver.app.encoder.is_idle and not driver.app.jobs.running
        driver.click(place, button=LEFT if how == "click" else RIGHT)
        choice = driver.editor.overrides.choice
        is_chosen = choice is not None and np.array_equal(choice.labelling, card)
        monkey.expect(how != "click" or not is_still or is_chosen, "A clicked card was not chosen.")
    return f"{how}, row {row}"


@move(9, *KINDS)
def undo(monkey: Monkey, rng: random.Random) -> str | None:
    driver, session = monkey.driver, monkey.driver.editor.session
    if session is None:
        return None
    was_solving, history = not driver.app.is_settled, session.history
    driver.press("Esc")
    present, earlier = session.document, monkey.ledger.before_last_edit(session)
    in_folder = driver.window.commands.folder_edits
    is_plain = history.canUndo() and not in_folder.is_next_to_undo
    steps = list(map(history.text, range(history.count())))

    def has_late_step() -> bool:
        """A command that waited for a mask, such as Split, may make its step just now."""
        return was_solving and steps != list(map(history.text, range(history.count())))

    def expect(wanted: Document | None, otherwise: str) -> None:
        if is_plain and earlier and wanted and not has_late_step():
            documents = session.path, wanted, session.document
            monkey.expect(is_same_work(*documents), tell_apart(*documents) + otherwise)

    driver.press("Ctrl+Z")
    expect(earlier, "Undo led somewhere else.")
    if rng.random() < 0.6:
        return "once"
    is_plain &= not in_folder.is_next_to_redo
    driver.press("Ctrl+Y")
    expect(present, "Redo led somewhere else.")
    return "and redo"


@move(3, *KINDS)
def redo(monkey: Monkey, rng: random.Random) -> str:
    monkey.driver.press("Ctrl+Shift+Z")
    return ""


@move(7, "mask", "pose")
def object_key(monkey: Monkey, rng: random.Random) -> str:
    editor, key = (
        monkey.driver.editor,
        rng.choice(["N", "N", "Del", "W", "S", "Shift+W", "Shift+S", "Shift+H"]),
    )
    count, was_suggesting = len(editor.objects), editor.is_suggesting
    selected = len(editor.selection)
    monkey.driver.press(key)
    is_others_too = was_suggesting or editor.is_suggesting or monkey.is_on_frame
    is_others_too |= bool(monkey.driver.app.jobs.running)
    if monkey.is_editable and key in ("N", "Del") and not is_others_too:
        wanted = count + (1 if key == "N" else -selected)
        monkey.expect(len(editor.objects) == wanted, f"{key} left the objects as they were.")
    return key


@move(1.5, "mask", "pose")
def rename(monkey: Monkey, rng: random.Random) -> str | None:
    driver, label = monkey.driver, rng.choice(("cat", "dog", "person", "a&b", "<b>"))
    if not (monkey.is_editable and driver.editor.item):
        return None
    pose = driver.editor.item_of(PoseObject)
    classes = driver.app.workspace.classes
    driver.press("F2")
    driver.type(label)
    label = next(iter(completions(label, classes.names)), label)  # the row that the list marks
    skeleton = classes.skeleton_of(label) or (label == "person" and BODY)
    monkey.leave_the_box("Return")
    item = driver.editor.item
    is_taken = item is not None and item.label == label
    if pose and skeleton and skeleton != pose.skeleton:  # then it may go to the next pose instead
        is_taken |= driver.window.commands.objects.next_label == label
    told = f"{label}, of {skeleton}, for {item!r}; next {driver.window.commands.objects.next_label}"
    monkey.expect(is_taken, f"{told}\nA typed name was not taken.")
    return label


@move(1, "mask")
def name_when_asked(monkey: Monkey, rng: random.Random) -> str | None:
    """Naming an object and going on makes the window ask for the class of the next."""
    driver, (first, second) = monkey.driver, rng.choices(("cat", "dog", "person"), k=2)
    if not (driver.editor.item and (points := monkey.points(rng, 2))):
        return None
    driver.press("F2")
    driver.type(first)
    driver.press("Shift+Return")
    monkey.leave_the_box("Esc")
    driver.press(tool := rng.choice(("Shift+R", "B", "Q")))
    driver.draw(*points)
    session, item = driver.editor.session, driver.editor.item
    if not (session and item and driver.window.class_prompt.isVisible()):
        return f"{first}, and was not asked"
    driver.type(second)
    label = next(iter(completions(second, driver.app.workspace.classes.names)), second)
    driver.press(key := rng.choice(("Return", "Return", "Alt+Return")))
    labels = [each.label for each in session.document.objects if each.id == item.id]
    monkey.expect(labels == [label], f"{label} for {labels}\nAn asked name was not taken.")
    return f"{first}, {tool} through {points}, {second}, {key}"


@move(3, *KINDS)
def review(monkey: Monkey, rng: random.Random) -> str | None:
    driver, session = monkey.driver, monkey.driver.editor.session
    if session is None or not monkey.is_editable:
        return None
    was, key = session.document.status, rng.choice(("F", "Return"))
    driver.press("Esc", key)
    now = session.document.status
    is_done = now == "accepted" if key == "Return" else (now == "flagged") != (was == "flagged")
    monkey.expect(is_done, f"{key} made a photo that was {was} {now}.")
    return key
