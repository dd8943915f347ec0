"""Changing tracks: on the open frame, or on many frames as one step to undo."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import QObject

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress
from embr_engine.base.wording import counted
from embr_engine.folder.bulk_edit import BulkEdit, edit_documents
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject, NamedObject, PoseObject, ShapeObject
from embr_engine.project.review import accept
from embr_engine.project.store import Store
from embr_engine.tracking.documents import without_track
from embr_engine.tracking.editing import join_tracks, split_track, swap_tracks
from embr_engine.tracking.mask_documents import without_mask_track
from embr_engine.tracking.members import members_of
from embr_gui.jobs.requests import NO_OVERRIDES
from embr_gui.state.session import Session
from embr_gui.tracking.lane import Cell
from embr_gui.tracking.mask_state import MaskState
from embr_gui.tracking.state import OpenTrack
from embr_gui.tracking.tracks import Tracks
from embr_gui.widgets.notices import Notices

TOPIC = "track-edit"

Documents = Mapping[str, Document]


class TrackEdits(QObject):
    """Only the documents are changed. The tracks are then read from them again."""

    def __init__(self, tracks: Tracks, notices: Notices) -> None:
        super().__init__(tracks)
        self._tracks, self._editor, self._notices = tracks, tracks.app.editor, notices
        self._named: tuple[Session | None, int, int | None, str] = None, 0, None, ""
        self._editor.changed.connect(self._offer_renaming)
        tracks.app.navigator.moved.connect(partial(notices.withdraw, TOPIC))

    def accept(self, places: range) -> None:
        """Flagged frames stay so, and so do empty ones that no track has reached."""
        sequence, listed = self._tracks.sequence, self._tracks.listed
        assert sequence is not None
        reached = {
            sequence.key(sequence.names[place]): any(each.lane.cells[place] for each in listed)
            for place in places
        }

        def change(key: str, document: Document) -> Document | None:
            is_ready = document.status != "flagged" and (document.objects or reached[key])
            return accept(document) if is_ready else None

        self._tracks.commands.folder_edits.run(
            "Accept frames",
            list(reached),
            change,
            lambda edit: f"Accepted {counted(len(edit.summaries), 'frame')}.",
        )

    def split(self, state: OpenTrack) -> None:
        """From the open frame on, it is a new track."""
        assert self._tracks.all is not None
        number, place = self._tracks.all.last_number + 1, self._place(state)
        parts = state.lane.cells[:place], state.lane.cells[place:]
        if not all((part >= Cell.TRACKED).any() for part in parts):
            raise EmbrError("To split a track, go to a frame between its first and its last.")
        split = partial(split_track, number=state.number, new_number=number)
        self._run(
            "Split the track", place, split, f"From here on, {state.title} is track {number}."
        )

    def swap(self, state: OpenTrack, other: OpenTrack) -> None:
        """From the open frame on, each is the other."""
        places, first = state.sequence.places, self._place(state)

        def swap(documents: Documents) -> Documents:
            # An earlier frame tells the class of a track that has no object from here on.
            swapped = swap_tracks(documents, state.number, other.number)
            return {name: each for name, each in swapped.items() if places[name] >= first}

        news = f"From here on, {state.title} and {other.title} are swapped."
        self._run("Swap the tracks", 0, swap, news)

    def join(self, state: OpenTrack | None, kept: OpenTrack) -> None:
        """Without ``state``, the selected object becomes ``kept``'s on this frame."""
        document, item = self._editor.document, self._editor.item_of(NamedObject)
        if state:
            join = partial(join_tracks, kept=kept.number, other=state.number)
            self._run("Join the tracks", 0, join, f"{state.title} is now part of {kept.title}.")
        elif document and item:
            if kept.marks.get(self._tracks.name or "") in ("corrected", "accepted"):
                raise EmbrError(f"{kept.title} has your work on this frame. Delete that first.")
            if member := members_of(document).get(kept.number):
                document = document.without_object(member.id)
            fields = {"track": kept.number, "label": kept.subject.label, "source": "person"}
            fields |= {"colour": kept.subject.colour}
            fields |= {"state": "fixed"} if item.state == "picked" else {}
            self._editor.edit(
                "Join the track", document.with_object(item.model_copy(update=fields))
            )

    def remove(self, state: OpenTrack) -> None:
        without = without_mask_track if isinstance(state, MaskState) else without_track

        def remove(documents: Documents) -> Documents:
            return {name: without(each, state.number) for name, each in documents.items()}

        news = f"Removed the track of {state.title}. What you made or accepted stays."
        self._run("Remove the track", 0, remove, news)

    def release(self, state: OpenTrack) -> None:
        """Give a corrected frame back to the track."""
        document, item = self._editor.document, self._editor.item_of(NamedObject)
        if not (document and item):
            return
        fields: dict[str, object] = {"pins": (), "state": "picked"}
        if not isinstance(item, PoseObject):
            if sum(mark != "absent" for mark in state.marks.values()) < 2:
                raise EmbrError("This is the only frame that shows the track what to follow.")
            fields = {"source": "model", "state": "picked"}
        if isinstance(item, MaskObject):
            fields |= {"marks": (), "box": None, "shown": None, "start": item.mask}
        freed = document.with_object(item.model_copy(update=fields))
        self._editor.edit("Follow the track", freed, overrides=NO_OVERRIDES, by_model=True)

    def offer_missing(self, state: OpenTrack) -> None:
        """A frame without the object has no cards, so the choice is offered in words."""
        name = self._tracks.name
        if not (isinstance(state, MaskState) and name and self._is_missing(state, name)):
            return
        offers = {"It is not here": partial(self._confirm_absence, state, name)}
        text = f"{state.title} is not found here. If it is there, label it and press Shift+T."
        if mask := state.likeliest(name):
            offers = {"Add it": partial(self._add, state, name, mask), **offers}
            text = f"{state.title} may be on this frame too."
        self._notices.show_news(text, offers, TOPIC)

    def _is_missing(self, state: OpenTrack, name: str) -> bool:
        return bool(state.lane.cells[state.sequence.places[name]] == Cell.ABSENT)

    def _add(self, state: MaskState, name: str, mask: PixelMask) -> None:
        document, subject = self._editor.document, state.subject
        if (
            document is None
            or state.number in members_of(document)
            or not mask.fits(document.shape)
        ):
            return
        fields: dict = {"id": document.next_id(), "track": state.number, "state": "fixed"}
        fields |= {"label": subject.label, "colour": subject.colour}
        corners = (mask.left, mask.top), (mask.left + mask.width, mask.top + mask.height)
        cards = state.track.placings[name].frame.cards(0)
        item = (
            ShapeObject(form="box", parts=(corners,), **fields)
            if subject.is_box
            else MaskObject(start=mask, mask=mask, cards=cards, **fields)
        )
        self._editor.edit("Add the missing object", document.with_object(item), select=item.id)

    def _confirm_absence(self, state: MaskState, name: str) -> None:
        tracks = self._tracks.all
        if (
            tracks
            and not self._tracks.is_loading
            and state in tracks.masks
            and self._is_missing(state, name)
        ):
            state.track.set_keyframe(name, PixelMask())
            state.mark(name, None)
            state.is_saved = False
            self._tracks.writer.solve(tracks, {state: (name,)})

    def _offer_renaming(self) -> None:
        item, session = self._editor.item_of(NamedObject), self._editor.session
        before = self._named
        self._named = (session, item.id, item.track, item.label) if item else (None, 0, None, "")
        is_renamed = before[:3] == self._named[:3] and before[3] != self._named[3]
        if (
            item
            and item.track
            and is_renamed
            and self._tracks.sequence
            and not self._tracks.is_loading
        ):
            offer = {"Rename it on all frames": partial(self._rename, item)}
            self._notices.show_news(f"Track {item.track} has other frames.", offer, TOPIC)

    def _rename(self, like: NamedObject) -> None:
        looks = {"label": like.label, "colour": like.colour}

        def rename(documents: Documents) -> Documents:
            return {
                name: document.with_object(item.model_copy(update=looks))
                for name, document in documents.items()
                if (item := members_of(document).get(like.track or 0))
            }

        self._run(
            "Rename the track", 0, rename, f"Track {like.track} is “{like.label}” throughout."
        )

    def _place(self, state: OpenTrack) -> int:
        return state.sequence.places[self._tracks.name or ""]

    def _run(
        self, text: str, first: int, edit: Callable[[Documents], Documents], news: str
    ) -> None:
        if (sequence := self._tracks.sequence) is None:
            return
        names: Sequence[str] = sequence.names[first:]

        def work(store: Store, progress: Progress) -> BulkEdit:
            documents = sequence.documents(names, progress)
            changed = {
                sequence.key(name): document
                for name, document in edit(documents).items()
                if document is not documents[name]
            }
            return edit_documents(store, list(changed), lambda key, _: changed[key], progress)

        self._tracks.commands.folder_edits.run_job(text, work, lambda _: news)
