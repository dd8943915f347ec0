"""The pose mode's commands that go to a worker and come back: models, finding people, saving."""

from functools import partial
from pathlib import Path

from embr_engine.base.wording import counted
from embr_engine.networks.cues import DeepCues
from embr_engine.project.objects import Box
from embr_engine.tasks.poses.model import PoseModel
from embr_engine.tasks.poses.task import new_people
from embr_gui.jobs.worker import Job
from embr_gui.modes.poses.edits import PoseEdits
from embr_gui.modes.poses.task import TASK, ModelFile, read_model
from embr_gui.state.app_state import AppState
from embr_gui.widgets.notices import Notices

FINDING = "Looking for people"
FACING = (
    "This model assumes that people face the camera. For someone seen from behind, "
    "swap left and right (X)."
)


class PoseCommands:
    def __init__(self, app: AppState, edits: PoseEdits, notices: Notices) -> None:
        self._app, self._editor = app, app.editor
        self._edits, self._notices = edits, notices
        app.editor.mode_changed.connect(self._stop_finding)
        app.navigator.moved.connect(self._stop_finding)

    def load_model(self, path: Path, is_recalled: bool = False) -> None:
        """The model in use stays if the file turns out not to be one."""

        def read(job: Job) -> tuple[ModelFile, PoseModel]:
            file = ModelFile.at(path)
            return file, read_model(file, DeepCues() if file.backbone else None)

        self._app.workers.pictures.submit(
            "model", read, lambda both: self._use_model(both[0], both[1], is_recalled)
        )

    def find_people(self) -> None:
        session, document, model = self._editor.session, self._editor.document, self._editor.model
        if session is None or document is None:
            return
        known = [item for item in document.poses if not self._edits.is_placeholder(item)]
        assert isinstance(model, ModelFile)
        cues = self._editor.wanted_cues if self._app.encoder.has_networks else None

        def find(job: Job) -> list[Box]:
            image = self._app.photos.load(session.path).image
            return new_people(image, read_model(model, cues), known)

        self._stop_finding()
        add = partial(self._add_people, bool(known))
        self._app.jobs.start(FINDING).step(find, add, uses_networks=bool(cues))

    def _use_model(self, file: ModelFile, model: PoseModel, is_recalled: bool) -> None:
        editor, depths = self._editor, self._editor.depths
        if model.cues and not (depths.cues or is_recalled):
            editor.set_cues(depths.networks)
        editor.set_model(file, TASK.kind, is_recalled)
        words = [f"Using {file}.", *[FACING] * model.image_sides_only]
        if model.cues and not depths.cues:
            words = [f"{file} needs deep cues. Until you switch to them, the built-in model works."]
        self._notices.show_news(" ".join(words), topic="model")

    def _add_people(self, has_others: bool, boxes: list[Box]) -> None:
        self._app.jobs.end(FINDING)
        more = " more" * has_others
        text = f"Found nobody{' else' * has_others}. Drag a box around a person."
        if boxes:
            self._edits.add_people("Find people", boxes, "model")
            found = counted(len(boxes), f"{more} person".strip()).replace("persons", "people")
            text = f"Found {found}. W and S select one, and Del removes a wrong one."
        self._notices.show_news(text, topic="people")

    def _stop_finding(self) -> None:
        self._app.jobs.end(FINDING)
        self._notices.withdraw("people")
