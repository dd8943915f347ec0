"""Whether a window at rest shows what it would show if it were made afresh."""

from collections.abc import Iterator
from itertools import zip_longest
from math import dist

import numpy as np
from PySide6.QtGui import QImage

from benchmarks.soak.oracle import Asked, photo_at, solve_afresh
from benchmarks.window.driver import Driver
from embr_engine.base.errors import EmbrError
from embr_engine.project.objects import PoseObject
from embr_engine.project.summary import Summary
from embr_gui.tracking.loading import load_tracks
from embr_gui.tracking.track_set import TrackSet

# Strokes are added to a layer one by one, and their soft edges round differently all at once.
LEVELS_APART = 8


def stale_views(driver: Driver) -> Iterator[str]:
    editor, canvas, workspace = driver.editor, driver.canvas, driver.app.workspace
    if (session := editor.session) is None:
        return
    if canvas.pyramid is None or not np.array_equal(canvas.pyramid.image, photo_at(session.path)):
        yield "The canvas does not show the photo that is open."
    key = workspace.key_of(session)
    if key and session.file and workspace.summaries[key] != Summary.of(session.document):
        yield "The list of photos does not tell of the present document."
    for field, box in driver.panels.steering.boxes.items():
        value = getattr(editor.steering, field)
        if box.isEnabled() and box.text().replace("∞", "inf") != f"{value:g}":
            yield f"The box for {field} says {box.text()}, but the steering has {value}."
    if editor.unfinished_problem_keys():
        yield "An answer still waits for the networks, which are idle."
    yield from _stale_cards(driver)
    yield from _stale_track(driver)
    before = _pixels(canvas.grab().toImage())
    canvas.redraw_all()
    if np.abs(before - _pixels(canvas.grab().toImage())).max() > LEVELS_APART:
        yield "The canvas changes when it is drawn again."


def _stale_cards(driver: Driver) -> Iterator[str]:
    editor, gallery, panel = driver.editor, driver.app.search.gallery, driver.panels.gallery
    session, document, item = editor.session, editor.document, editor.item
    stored, has_cards = driver.app.search.stored.cards, getattr(item, "cards", ())
    is_solved = item and item.kind != "shape" and not (has_cards and item.state != "pending")
    if not (
        session
        and document
        and item
        and is_solved
        and editor.wanted_model.question(document, item.id)
    ):
        if gallery or len(panel.cards.rows) != len(stored):
            yield f"{item!r}\nThere are cards, but nothing to solve."
        return
    if stored:  # of an object that one of them has removed or split
        if len(panel.cards.rows) != len(stored):
            yield "The gallery does not list the stored cards."
        return
    held, model = editor.overrides.depth, editor.wanted_model
    if held and held.leads_to(model) and not held.level:  # a choice keeps the cards that it was of
        model = model.stand_in
    steering = editor.settings[editor.kind].steering_for(model)
    is_zoomed = bool(gallery and gallery.search_result.problem_key.depth.is_zoomed)
    asked = Asked(session.path, item.id, editor.task, model, steering, editor.overrides, is_zoomed)
    try:
        _, candidates, decision = solve_afresh(asked, document)
    except EmbrError:
        if gallery:
            yield "There are cards for a problem that a fresh solve refuses."
        return
    if gallery is None:
        yield "There are no cards, though a fresh solve finds some."
        return
    shown = [gallery.labelling(card) for card in gallery.decision.sequence]
    if not np.array_equal(shown, candidates.labellings[decision.sequence]):
        scores = f"Shown: {gallery.candidates.scores[:3]}. Fresh: {candidates.scores[:3]}"
        used = gallery.search_result.problem_key.depth, gallery.steering
        yield f"{scores}\n{used}\n{asked}\nThe cards are not those of a fresh solve."
    elif gallery.decision.pick != decision.pick or not np.allclose(
        gallery.decision.risks, decision.risks
    ):
        yield "The risks or the pick are not those of a fresh solve."
    elif {(each.first, each.risk) for each in panel.cards.rows} != {
        (each.first, each.risk)
        for each in gallery.decision.groups()
        if panel.shows_all.isChecked() or each.labelling in gallery.cards
    }:
        yield "The gallery does not list the present cards."


def _stale_track(driver: Driver) -> Iterator[str]:
    if (tracks := driver.window.tracks.all) is None or not tracks.tracks:
        return
    model = driver.editor.settings["pose"].model
    fresh = load_tracks(tracks.sequence, model, lambda: None)
    shown, solved = _placings(tracks, fresh), _placings(fresh, fresh)
    unsearched = {  # a pose there is read as its own only candidate
        (state.number, name)
        for state in fresh.poses
        for name, placing in state.placings.items()
        if len(placing.frame.poses) == 1 and (state.number, name) not in shown
    }
    solved = {place: each for place, each in solved.items() if place not in unsearched}
    if places := [at for at in shown | solved if shown.get(at) != solved.get(at)]:
        both = f"{places}\nShown: {shown.get(places[0])}\nRead: {solved.get(places[0])}"
        for each in (tracks, fresh):
            if own := each.tracks.get(places[0][0]):
                both += f"\nLane: {own.lane.cells}. Marks: {own.marks}. {own.subject!r:.200}"
                both += f" Covered: {getattr(own, 'covered', None)}. File: {own.path.exists()}"
        yield f"{both}\nThe track is not the one that its file and its keyframes give."
        return
    names, fresh.stale = list(fresh.stale), {}  # or it would take in an object that came later
    for name, document in fresh.sequence.documents(names, lambda: None).items():
        for a, b in zip_longest(document.objects, fresh.updated(name, document).objects):
            if a != b and not ((getattr(a, "track", 0), name) in unsearched and _is_unmoved(a, b)):
                yield f"{name}\n{a!r}\n{b!r}\nA frame’s stored object is not the track’s."
                break


def _is_unmoved(one: object, other: object) -> bool:
    """To a tenth of a pixel, which is how a track keeps its joints."""
    if not (isinstance(one, PoseObject) and isinstance(other, PoseObject)):
        return False
    ours, theirs = one.labelled, other.labelled
    return ours.keys() == theirs.keys() and all(dist(ours[n], theirs[n]) < 0.1 for n in ours)


def _placings(tracks: TrackSet, stored: TrackSet) -> dict[tuple[int, str], object]:
    """Where each track has its object. One that has none on any frame is not stored."""
    poses: dict[tuple[int, str], object] = {
        (state.number, name): str(placing.pose.tolist())
        for state in tracks.poses
        for name, placing in state.placings.items()
    }
    masks = {
        (state.number, name): placing.mask
        for state in tracks.masks
        for name, placing in state.track.placings.items()
        if not placing.mask.is_empty and name not in state.covered
    }
    return {place: each for place, each in (poses | masks).items() if place[0] in stored.tracks}


def _pixels(picture: QImage) -> np.ndarray:
    return np.frombuffer(picture.constBits(), np.uint8).astype(np.int16)
