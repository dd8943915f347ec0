"""Learning a model from the folder's accepted photos, and then pre-labelling with it."""

from functools import partial
from typing import TYPE_CHECKING

from embr_engine.base.errors import EmbrError
from embr_engine.base.outputs import WINDOW_JOB, Outputs
from embr_engine.base.progress import in_stage
from embr_engine.base.wording import counted
from embr_engine.networks.cues import DeepCues, kind_of
from embr_engine.project.store import Store
from embr_engine.tasks.scenes.task import LEARNED_FILES, SCENES
from embr_gui.jobs.long_jobs import LongJob
from embr_gui.jobs.worker import Job
from embr_gui.modes.library import ModelLibrary
from embr_gui.modes.scenes.prelabelling import Prelabelling, writable_store
from embr_gui.state.app_state import AppState
from embr_gui.widgets.notices import Notices

if TYPE_CHECKING:
    from embr_engine.tasks.scenes.examples import ExampleSet
    from embr_engine.tasks.scenes.learning import LearnedScorer

LEARNING = "Learning"
MAX_NOTES = 4
NOTHING_ACCEPTED = (
    "There is nothing to learn from yet. Label the objects in some photos, in this mode or with "
    "strokes, and accept each photo with Enter."
)
DEEP_MODEL_KEPT = "Deep cues still use their earlier model. Learn with deep cues to update it."


class Learning:
    """A classic scorer is learned in any case, since it stands in while the networks work."""

    def __init__(
        self,
        app: AppState,
        library: ModelLibrary,
        prelabelling: Prelabelling,
        notices: Notices,
    ) -> None:
        self._app, self._library = app, library
        self._prelabelling, self._notices = prelabelling, notices

    def start(self) -> None:
        store = writable_store(self._app)
        job = self._app.jobs.start(LEARNING, self._report_stop)
        self._notices.withdraw(LEARNING)
        kinds = list(dict.fromkeys([None, self._app.editor.depths.cues]))
        learn = partial(self._learn, job, store, kinds, [])
        job.step(partial(_read, job, store, kinds), learn, after_saves=True)

    def _learn(
        self,
        job: LongJob,
        store: Store,
        kinds: list[DeepCues | None],
        done: list["LearnedScorer"],
        examples: "ExampleSet",
    ) -> None:
        def go_on(learned: "LearnedScorer") -> None:
            self._learn(job, store, kinds[1:], [*done, learned], examples)

        if kinds:
            job.step(partial(_learn, job, examples, kinds[0]), go_on, uses_networks=bool(kinds[0]))
            return
        job.on_stop, job.uses_networks = None, False  # too late to stop
        self._app.workers.pictures.submit(  # closing the window waits for this worker
            self,
            lambda _: _save(store, done),
            lambda _: self._use(job, store, examples, done[-1]),
            job.fail,
        )

    def _use(
        self, job: LongJob, store: Store, examples: "ExampleSet", learned: "LearnedScorer"
    ) -> None:
        self._library.use_learned(SCENES, store)
        text = _describe(examples, learned)
        if learned.scorer.cues is None and store.find_kept(LEARNED_FILES["deep"]):
            text += f"\n{DEEP_MODEL_KEPT}"
        self._notices.show_news(text, topic=LEARNING, stays=True)
        if job.is_running:
            job.end()
            self._notices.guard(self._prelabelling.start)

    def _report_stop(self) -> None:
        text = "Learning was stopped, and the model is as before. A second try will be quicker."
        self._notices.show_news(text, topic=LEARNING)


def _read(job: LongJob, store: Store, kinds: list[DeepCues | None], handle: Job) -> "ExampleSet":
    from embr_engine.tasks.scenes.examples import accepted_examples

    progress = in_stage(partial(job.report, handle), "Reading the labels")
    examples = accepted_examples(store, progress)
    if not examples.counts():
        raise EmbrError(" ".join([NOTHING_ACCEPTED, *examples.notes[:1]]))
    _outputs(store, kinds).check()
    return examples


def _learn(
    job: LongJob, examples: "ExampleSet", cues: DeepCues | None, handle: Job
) -> "LearnedScorer":
    from embr_engine.tasks.scenes.learning import learn_scorer

    def report(done: int = 0, total: int = 0, stage: str = "") -> None:
        job.report(handle, done, total, f"{stage} (deep cues)" if cues and stage else stage)

    return learn_scorer(examples, cues, report)


def _outputs(store: Store, kinds: list[DeepCues | None]) -> Outputs:
    paths = [store.place_to_keep(LEARNED_FILES[kind_of(cues)]) for cues in kinds]
    return Outputs(paths[0].parent, WINDOW_JOB, paths, advice="", exclusive=False)


def _save(store: Store, learned: list["LearnedScorer"]) -> None:
    from embr_engine.tasks.scenes.scorer_file import save_scorer

    scorers = [each.scorer for each in learned]
    with _outputs(store, [scorer.cues for scorer in scorers]):
        for scorer in scorers:
            save_scorer(store.place_to_keep(LEARNED_FILES[kind_of(scorer.cues)]), scorer)


def _describe(examples: "ExampleSet", learned: "LearnedScorer") -> str:
    count = len(learned.scorer.classes)
    classes = "1 class" if count == 1 else f"{count:,} classes"
    text = f"Learned {classes} from {counted(len(examples.examples), 'accepted photo')}."
    if learned.mean_iou is not None:
        text += f" Cross-validated mean IoU: {learned.mean_iou:.0%}."
    notes = list(dict.fromkeys([*learned.notes, *examples.notes]))
    if len(notes) > MAX_NOTES:
        notes[MAX_NOTES:] = [f"And {counted(len(notes) - MAX_NOTES, 'more note')}."]
    return "\n".join([text, *notes])
