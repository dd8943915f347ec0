"""Giving a class a skeleton, choosing its first frames, and what that does to a learned model."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, QTimer

from embr_engine.base.progress import Progress
from embr_engine.base.wording import counted, first_few
from embr_engine.folder.bulk_edit import BulkEdit
from embr_engine.folder.frames_to_label import FIRST_FRAMES
from embr_engine.imaging.skeleton import BODY, Point, Skeleton, plain_name
from embr_engine.project.objects import PoseObject
from embr_engine.project.store import Store
from embr_engine.tasks.poses.model import LearnedModel
from embr_engine.tasks.poses.task import POSES, PoseModelFile
from embr_gui.commands.suggesting import FrameSuggester
from embr_gui.jobs.long_jobs import PRELABELLING
from embr_gui.jobs.worker import Job
from embr_gui.modes.base import ModeContext
from embr_gui.modes.poses.draft import Draft
from embr_gui.modes.poses.placing import Placer
from embr_gui.modes.poses.skeleton_dialog import SkeletonDialog
from embr_gui.widgets import dialogs
from embr_gui.widgets.actions import key_name

TOPIC = "skeleton"
FILES = "Skeletons (*.json *.yaml *.yml *.slp *.csv);;All files (*)"


class Skeletons(QObject):
    def __init__(self, context: ModeContext, placer: Placer) -> None:
        super().__init__(context.canvas)
        self.dialog: SkeletonDialog | None = None
        self._context, self._app, self._placer = context, context.app, placer
        self._workspace, self._notices = context.app.workspace, context.notices
        self._objects = context.commands.objects
        self._suggester = FrameSuggester(context.app, context.notices)
        self._known: tuple[Store | None, dict[str, Skeleton]] = None, {}
        self._workspace.classes_changed.connect(self._follow_classes)

    def accepted_frames(self, label: str) -> int:
        summaries = self._workspace.summaries.values()
        return sum(s.status == "accepted" and s.poses > 0 and label in s.labels for s in summaries)

    def draw_new(self) -> None:
        label, classes = self._objects.label, self._workspace.classes
        is_waiting = classes.find(label) and not self._objection(label)
        self._ask(label if is_waiting else "", None)

    def edit(self) -> None:
        item, label = self._app.editor.item_of(PoseObject), self._objects.label
        self._ask(label, self._workspace.classes.skeleton_of(label) or _skeleton_of(item))

    def suggest_frames(self) -> None:
        """As many as the class still lacks."""
        lacking = FIRST_FRAMES - self.accepted_frames(self._objects.label)
        self._suggester.start(lacking if lacking > 0 else FIRST_FRAMES)

    def _objection(self, name: str) -> str:
        label = self._workspace.classes.spelling(name)
        is_posed = any(s.poses and label in s.labels for s in self._workspace.summaries.values())
        if is_posed or self._workspace.classes.skeleton_of(label):
            return f"“{label}” has a skeleton already. Name another class, or edit that skeleton."
        return ""

    def _ask(self, label: str, stored: Skeleton | None) -> None:
        context, canvas = self._context, self._context.canvas
        if canvas.pyramid is None or self.dialog:
            return
        example = self._app.editor.item_of(PoseObject)
        dialog = self.dialog = SkeletonDialog(
            canvas.window(), context.themes, canvas.pyramid, label, stored, example, self._objection
        )
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.file_wanted.connect(partial(self._read_file, dialog))
        dialog.finished.connect(partial(self._finish, dialog))
        dialog.open()

    def _read_file(self, dialog: SkeletonDialog) -> None:
        def read(path: Path, job: Job) -> dict[str, Skeleton]:
            from embr_engine.formats.skeleton_files import read_skeletons

            return read_skeletons(path)

        if path := dialogs.ask_file(dialog, "Take a skeleton", self._workspace.folder, FILES):
            dialog.say(f"Reading {path.name}…")
            self._app.workers.pictures.submit(
                self,
                partial(read, path),
                dialog.take_one_of,
                lambda error: dialog.say(str(error), is_fault=True),
            )

    def _finish(self, dialog: SkeletonDialog, is_saved: int) -> None:
        self.dialog = None
        self._app.workers.pictures.cancel(self)
        origins = tuple(joint.origin for joint in dialog.draft.joints)
        if is_saved and (dialog.skeleton != dialog.stored or origins != dialog.skeleton.joints):
            label = self._workspace.classes.spelling(dialog.label.text())
            self._save(label, dialog.skeleton, dialog.draft, dialog.stored)

    def _save(self, label: str, skeleton: Skeleton, draft: Draft, stored: Skeleton | None) -> None:
        changes = draft.changes(stored) if stored else {}
        key = self._app.navigator.key

        def work(store: Store, progress: Progress) -> BulkEdit:
            from embr_engine.folder.skeleton_edits import change_skeleton

            return change_skeleton(store, label, skeleton, changes, progress)

        def begin(places: list[Point | None]) -> None:
            if any(places) and self._app.navigator.key == key:
                self._placer.add(places)
            if len(self._workspace.keys) > FIRST_FRAMES and not skeleton.is_human:
                self.suggest_frames()

        def report_new(edit: BulkEdit) -> str:
            self._objects.start_with(label)
            places = [joint.place if joint.is_on_photo else None for joint in draft.joints]
            QTimer.singleShot(0, self, partial(begin, places))  # an edit ends the offer to undo
            return f"“{label}” has a skeleton of {counted(len(places), 'joint')}."

        def report_change(edit: BulkEdit) -> str:
            if learned := self._learned_for(label, stored or skeleton):
                names = ((old, changes.get(old, old)) for old in learned.skeleton.joints)
                if any(plain_name(old) != plain_name(new or "") for old, new in names):
                    self._set_aside(learned.label, label)
            photos = counted(len(edit.summaries), "photo")
            text = f"Changed the skeleton of “{label}” on {photos}."
            added = [name for name in skeleton.joints if name not in changes.values()]
            if added and edit.summaries:
                text += f" Until you place it there, each counts as not showing {first_few(added)}."
            return text

        title, report = ("Edit skeleton", report_change) if stored else ("New skeleton", report_new)
        self._context.commands.folder_edits.run_job(title, work, report)

    def _learned_for(self, label: str, skeleton: Skeleton) -> LearnedModel | None:
        """In the folder's own model, in use or not. The class may have been renamed since."""
        model = self._context.library.learned(POSES)
        learned = model.learned if isinstance(model, PoseModelFile) else None
        own = learned and learned.for_class(label, skeleton)
        is_borrowed = own and own.label != label and self._workspace.classes.find(own.label)
        return None if is_borrowed else own

    def _follow_classes(self) -> None:
        """After an edit, and after its undoing too."""
        store, classes = self._workspace.store, self._workspace.classes
        now = {entry.name: entry.skeleton for entry in classes.classes if entry.skeleton}
        (earlier_store, earlier), self._known = self._known, (store, now)
        if now == earlier:
            return
        changed = {label for label in now.keys() & earlier.keys() if now[label] != earlier[label]}
        if store is earlier_store and changed:
            from embr_engine.folder.skeleton_edits import still_fits

            if job := self._app.jobs.find(PRELABELLING):  # it would write the old joints
                job.stop()
            for label in changed:
                own, new = self._learned_for(label, earlier[label]), now[label]
                if own and not (still_fits(own.skeleton, new) and own.for_class(label, new)):
                    self._set_aside(own.label, label)
        self._app.editor.suggest_again()

    def _set_aside(self, learned_as: str, label: str) -> None:
        from embr_engine.folder.skeleton_edits import set_aside_learned

        if store := self._workspace.store:
            text = (
                f"The model learned for “{label}” has other joints, and was set "
                f"aside. {key_name('Ctrl+L')} learns it again."
            )
            self._notices.show_news(text, topic=TOPIC, stays=True)
            self._notices.guard(partial(set_aside_learned, store, {learned_as}))
            self._context.library.use_learned(POSES, store, is_recalled=True)


def _skeleton_of(item: PoseObject | None) -> Skeleton:
    return item.skeleton if item else BODY
