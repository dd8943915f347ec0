"""Who is on the photo: the pose that it opens with or on, and the search for more."""

from functools import partial
from weakref import WeakSet

from embr_engine.project.document import Document
from embr_engine.project.objects import Box, PoseObject
from embr_engine.tasks.poses.model import LearnedModel
from embr_engine.tasks.poses.task import POSES, PoseModelFile, model_for, new_people
from embr_gui.jobs.worker import Job
from embr_gui.modes.poses.edits import PoseEdits
from embr_gui.modes.poses.live import problem_of
from embr_gui.modes.poses.placing import Placer
from embr_gui.state.app_state import AppState
from embr_gui.state.editor import Editor
from embr_gui.state.encoder import Encoder
from embr_gui.state.search import SearchController
from embr_gui.state.session import Session
from embr_gui.widgets.notices import Notices

FINDING = "Looking for people"

Found = list[tuple[Box, PoseObject | None]]  # each with a blank pose of its class, if it is learned


class Suggestion:
    """Another model, or deep cues once they are ready, get a look of their own."""

    def __init__(
        self,
        editor: Editor,
        search: SearchController,
        encoder: Encoder,
        edits: PoseEdits,
        placer: Placer,
    ) -> None:
        self._editor, self._search, self._encoder, self._edits = editor, search, encoder, edits
        self._placer = placer
        self._empty: object = None  # the session, class, model and cues that last showed nobody
        editor.suggesters[POSES.kind] = self._suggest
        search.changed.connect(self._withdraw_if_empty)
        editor.model_changed.connect(self._withdraw_if_unanswered)

    @property
    def sees_nobody(self) -> bool:
        editor, pose = self._editor, self._placer.next_pose
        label = pose and pose.label
        return self._empty == (editor.session, label, editor.model, self._encoder.present_cues)

    def _suggest(self, document: Document) -> PoseObject | None:
        pose = self._placer.next_pose
        if pose is None or self.sees_nobody or not self._placer.has_model(pose):
            return None
        return self._edits.boxed(document, source="model")

    def _withdraw_if_unanswered(self) -> None:
        item = self._editor.item_of(PoseObject)
        if item and self._editor.is_suggesting and not self._placer.has_model(item):
            self._editor.suggest_again()

    def _withdraw_if_empty(self) -> None:
        editor, gallery = self._editor, self._search.gallery
        if gallery and editor.task is POSES and editor.is_suggesting:
            problem_key = gallery.search_result.problem_key
            if problem_key == editor.problem_key and problem_of(gallery).has_no_answer:
                model, cues = problem_key.model.stand_in, self._encoder.present_cues
                self._empty = editor.session, problem_of(gallery).item.label, model, cues
                editor.suggest_again()


class RiskiestFirst:
    """A photo that waits for review opens on its most disputed pose."""

    def __init__(self, app: AppState) -> None:
        self._editor, self._listing = app.editor, app.listing
        self._seen: WeakSet[Session] = WeakSet()
        self._document: Document | None = None
        app.navigator.moved.connect(self._open)
        app.editor.mode_changed.connect(self._open)
        app.editor.changed.connect(self._follow_prelabels)

    def _open(self) -> None:
        """Outside a queue, a photo keeps the pose that it was left on, and a track its own."""
        editor, session = self._editor, self._editor.session
        if session and editor.task is POSES:
            item, is_first_visit = editor.item_of(PoseObject), session not in self._seen
            self._seen.add(session)
            if self._listing.is_queue or (is_first_visit and not (item and item.track)):
                self._select(session.document)

    def _follow_prelabels(self) -> None:
        """They arrive with nothing selected."""
        editor, document = self._editor, self._editor.document
        earlier, self._document = self._document, document
        is_new = editor.task is POSES and editor.item is None and document is not earlier
        if is_new and document and document.is_prelabelled:
            self._select(document)

    def _select(self, document: Document) -> None:
        rated = [item for item in document.poses if item.risk is not None and not item.hidden]
        if rated and document.status != "accepted":
            riskiest = max(reversed(rated), key=lambda item: item.risk or 0)
            if riskiest is not self._editor.item:
                self._editor.select(riskiest.id)


class PeopleFinder:
    """People, or with a learned model the animals of all its classes."""

    def __init__(
        self,
        app: AppState,
        edits: PoseEdits,
        placer: Placer,
        notices: Notices,
    ) -> None:
        self._app, self._editor, self._placer = app, app.editor, placer
        self._edits, self._notices = edits, notices
        app.editor.mode_changed.connect(self._stop_finding)
        app.navigator.moved.connect(self._stop_finding)

    def start(self) -> None:
        session, document = self._editor.session, self._editor.document
        if session is None or document is None or (pose := self._placer.next_pose) is None:
            return
        if not self._placer.has_model(pose):
            text = f"Nothing can find “{pose.label}” until Pre-label the folder has learned it."
            self._notices.show_news(text, topic="people")
            return
        model = self._editor.wanted_model if self._app.encoder.has_networks else self._editor.model
        learned = model.learned if isinstance(model, PoseModelFile) else None
        likes = self._learned_classes(learned, pose)
        skeletons = {each.skeleton for each in likes.values()}
        known = [
            item
            for item in document.poses
            if not self._edits.is_placeholder(item)
            and (item.skeleton in skeletons if likes else item.skeleton.is_human)
        ]

        def find(job: Job) -> Found:
            from embr_engine.tasks.poses.guessing import new_animals

            image = self._app.photos.load(session.path).image
            if learned and likes:
                animals = new_animals(image, learned, known, job.checkpoint)
                return [(box, likes[own]) for box, own in animals if own in likes]
            people = model_for(model.parameters, pose.label, pose.skeleton)
            return [(box, None) for box in new_people(image, people, known)]

        self._stop_finding()
        add = partial(self._add_people, bool(known), pose.skeleton.is_human)
        self._app.jobs.start(FINDING).step(find, add, uses_networks=model.is_deep)

    def _learned_classes(
        self, learned: LearnedModel | None, pose: PoseObject
    ) -> dict[LearnedModel, PoseObject]:
        """A blank pose for each that the folder has a class of. None unless ``pose`` is of one."""
        if not (learned and learned.for_class(pose.label, pose.skeleton)):
            return {}
        blanks = [pose] + [
            PoseObject.blank(0, entry.name, entry.colour, entry.skeleton)
            for entry in self._app.workspace.classes.classes
            if entry.skeleton
        ]
        likes: dict[LearnedModel, PoseObject] = {}
        for blank in blanks:
            own = learned.for_class(blank.label, blank.skeleton)
            if own and (own not in likes or own.label == blank.label):
                likes[own] = blank
        return likes

    def _add_people(self, has_others: bool, is_human: bool, found: Found) -> None:
        self._app.jobs.end(FINDING)
        if found:
            boxes, likes = [box for box, _ in found], [like for _, like in found if like]
            self._edits.add_people("Find people", boxes, "model", likes)
            noun = (" person" if len(found) == 1 else " people") * is_human
            text = f"Found {len(found)}{' more' * has_others}{noun}."
            text += " W and S select one, and Del removes a wrong one."
        elif is_human:
            text = f"Found nobody{' else' * has_others}. Drag a box around a person."
        else:
            text = f"Found {'no more' if has_others else 'none'}. Drag a box around one."
        self._notices.show_news(text, topic="people")

    def _stop_finding(self) -> None:
        self._app.jobs.end(FINDING)
        self._notices.withdraw("people")
