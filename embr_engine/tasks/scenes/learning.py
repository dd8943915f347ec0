"""A scorer for any classes, from labelled photos."""

from dataclasses import dataclass

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress, no_progress
from embr_engine.base.wording import first_few
from embr_engine.networks.cues import DeepCues, kind_of
from embr_engine.tasks.scenes.examples import ExampleSet
from embr_engine.tasks.scenes.scorer import MAX_CLASSES, Scorer
from embr_engine.tasks.scenes.training_set import TrainingSet

MAX_PHOTOS = 20_000
ENOUGH_EXAMPLES = {"classic": 20, "deep": 5}  # objects of a class


@dataclass(frozen=True, eq=False)
class LearnedScorer:
    scorer: Scorer
    notes: list[str]  # on classes with too few examples, and photos that could not be read
    mean_iou: float | None  # on photos left out in turn; None where that was not measured


def learn_scorer(
    examples: ExampleSet,
    cues: DeepCues | None = None,
    progress: Progress = no_progress,
) -> LearnedScorer:
    """Each photo's features are cached on disk, so a second call goes on where one was stopped."""
    counts, photos = examples.counts(), examples.examples
    if not any(counts.values()):
        raise EmbrError(
            " ".join(["There is no labelled object to learn from.", *examples.notes[:3]])
        )
    if len(counts) > MAX_CLASSES:
        raise EmbrError(f"{len(counts):,} classes are past the limit of {MAX_CLASSES}.")
    if len(photos) > MAX_PHOTOS:
        raise EmbrError(f"{len(photos):,} labelled photos are past the limit of {MAX_PHOTOS:,}.")
    training_set = TrainingSet(photos, counts, progress)
    if cues is None:
        from embr_engine.tasks.scenes.classic.learning import learn_classic

        scorer, mean_iou = learn_classic(training_set)
    else:
        from embr_engine.tasks.scenes.deep.learning import learn_deep

        scorer, mean_iou = learn_deep(training_set, cues), None
    return LearnedScorer(scorer, [*_too_few(scorer), *training_set.problems], mean_iou)


def _too_few(scorer: Scorer) -> list[str]:
    kind = kind_of(scorer.cues)
    enough, counted = ENOUGH_EXAMPLES[kind], zip(scorer.classes, scorer.examples, strict=True)
    if few := [f"{name} ({count})" for name, count in counted if count < enough]:
        return [
            f"Too few examples of {first_few(few)}: with {kind} cues, a class needs about "
            f"{enough} to be found with any reliability."
        ]
    return []
