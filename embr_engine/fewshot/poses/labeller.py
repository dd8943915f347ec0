"""What was learned of a folder's classes of poses, and the labels that it gives a photo."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from embr_engine.base.cache import cache_key, cached
from embr_engine.base.fingerprints import of_engine
from embr_engine.base.progress import Checkpoint, Progress, no_progress
from embr_engine.decision.picking import settle
from embr_engine.fewshot.poses.examples import PoseClass, is_human
from embr_engine.fewshot.poses.learner import learn_poses
from embr_engine.imaging.pose_measures import pck
from embr_engine.imaging.skeleton import Box, Skeleton
from embr_engine.networks.cues import DeepCues, kind_of
from embr_engine.project.classes import palette_colour
from embr_engine.project.objects import PoseObject, box_around_points
from embr_engine.tasks.answers import answer_fields
from embr_engine.tasks.poses.guessing import Guess, animals_of_all_classes, chance_of
from embr_engine.tasks.poses.learned import stored
from embr_engine.tasks.poses.model import LearnedModel, PoseModel
from embr_engine.tasks.poses.task import POSES, box_within, new_people, person_problem, prepare_box

_NEAR_MISS = -1.0  # the presence down to which an animal that is left out adds to the risk
_TOO_FEW_RISK = 0.8  # of a frame with fewer animals than any labelled one
_MIN_CONTEST_FRAMES, _MAX_CONTEST_POSES = 8, 12


class PoseFindings(NamedTuple):
    poses: Sequence[PoseObject]  # their ids and colours are yet to be given
    risk: float  # of the riskiest, or that one was missed


@dataclass(frozen=True, eq=False)
class PoseLabeller:
    model: LearnedModel | None
    people: Mapping[str, Skeleton]  # the classes that the built-in model of people does better on
    cues: DeepCues | None  # for those
    digest: str  # of all that it was learned from

    def label(self, image: np.ndarray, checkpoint: Checkpoint = no_progress) -> PoseFindings:
        guesses, missed = self.guesses(image, checkpoint)
        poses = [self._pose_of(guess, (image.shape[0], image.shape[1])) for guess in guesses]
        return PoseFindings(poses, max([missed, *(pose.risk or 0 for pose in poses)]))

    def guesses(
        self, image: np.ndarray, checkpoint: Checkpoint = no_progress
    ) -> tuple[list[Guess], float]:
        """With the chance that one is missing."""
        guesses, missed = [], 0.0
        if self.model:
            steering = POSES.default_steering()
            for animal in animals_of_all_classes(image, self.model, checkpoint, _NEAR_MISS):
                if animal.presence < 0:
                    missed = max(missed, chance_of(animal.presence))
                else:
                    label = animal.model.label
                    guesses.append(Guess.of(label, animal.box, animal, steering, checkpoint))
            labels = [guess.label for guess in guesses]
            if any(labels.count(each.label) < each.counts[0] for each in self.model.classes):
                missed = _TOO_FEW_RISK
        for label in list(self.people)[:1]:  # it cannot tell classes of people apart
            boxes = new_people(image, self._model_of(label), [])
            guesses += [self.guess_in(image, label, box, checkpoint) for box in boxes]
        return guesses, missed

    def guess_in(
        self, image: np.ndarray, label: str, box: Box | None, checkpoint: Checkpoint = no_progress
    ) -> Guess:
        model = self._model_of(label)
        steering = POSES.default_steering(deep=model.cues is not None)
        return Guess.of(label, box, prepare_box(image, model, box), steering, checkpoint)

    @property
    def labels(self) -> list[str]:
        return [*(each.label for each in (self.model.classes if self.model else ())), *self.people]

    def _model_of(self, label: str) -> PoseModel:
        if label in self.people or self.model is None:
            return POSES.default_model.with_cues(self.cues).parameters
        return next(each for each in self.model.classes if each.label == label)

    def _pose_of(self, guess: Guess, shape: tuple[int, int]) -> PoseObject:
        skeleton = self.people.get(guess.label) or guess.problem.skeleton
        item = PoseObject.blank(0, guess.label, palette_colour(0), skeleton)
        problem, cues = person_problem(guess.problem.person, item), guess.problem.person.model.cues
        steering = POSES.default_steering(deep=cues is not None)
        candidates, decision = guess.candidates, guess.decision
        if guess.problem.person.from_behind:  # its sides are in doubt too
            candidates, decision = settle(problem, guess.found, steering)
        answer = answer_fields(problem, steering, candidates, decision)
        # Where all candidates agree to within PCK's radius, the joints still tell poses apart.
        risk = max(float(answer["risk"] or 0), float(guess.joint_risks.mean()))
        sureness = (1 - risk) * guess.chance
        fields = problem.answer(candidates[decision.pick]) | {
            "box": box_within(guess.box, shape) or (0, 0, *shape[::-1]),
            "risk": round(1 - sureness, 4),
            "score": round(guess.chance, 4),
            "source": "model",
            "cues": kind_of(cues),
        }
        return item.model_copy(update=answer | fields)


def learn_labeller(
    classes: Sequence[PoseClass],
    cues: DeepCues | None,
    progress: Progress = no_progress,
    effort: float = 1,
) -> PoseLabeller:
    """The cache keeps each class's model, so a run that is resumed learns nothing twice."""
    models, people, keys = [], {}, []
    for each in classes:
        own_cues = cues if is_human(each.skeleton) else None
        keys.append(cache_key("poses", of_engine(), each.digest(), effort, repr(own_cues)))

        def learn(each: PoseClass = each) -> dict[str, np.ndarray]:
            if is_human(each.skeleton) and _is_built_in_better(each, cues, progress, effort):
                return {"is_built_in": np.array(True)}
            return stored.to_arrays(learn_class(each, progress, effort=effort))

        if "is_built_in" in (arrays := cached(keys[-1], learn)):
            people[each.label] = each.skeleton
        else:
            models.append(stored.from_arrays(arrays))
    return PoseLabeller(joined(models) if models else None, people, cues, cache_key(keys))


def learn_class(
    taught: PoseClass, progress: Progress, seed: int = 0, effort: float = 1
) -> LearnedModel:
    def report(done: int = 0, total: int = 0, stage: str = "") -> None:
        progress(done, total, stage and f"{stage} of “{taught.label}”")

    model = learn_poses(taught.examples, taught.skeleton, report, seed, effort)
    return replace(model, label=taught.label)


def joined(models: Sequence[LearnedModel]) -> LearnedModel:
    return replace(models[0], others=tuple(models[1:]))


def _is_built_in_better(
    taught: PoseClass, cues: DeepCues | None, progress: Progress, effort: float
) -> bool:
    """A few frames can teach one person in one scene, but not people at large."""
    shown = [each for each in taught.examples if len(each.poses)]
    if len(shown) < _MIN_CONTEST_FRAMES:
        return True
    held_out = shown[1::4][:_MAX_CONTEST_POSES]
    rest = [each for each in taught.examples if each not in held_out]
    learned = learn_class(replace(taught, examples=rest), progress, effort=effort / 3)
    built_in = POSES.default_model.with_cues(cues).parameters
    lead = 0.0
    for done, example in enumerate(held_out):
        progress(done, len(held_out), "Comparing with the built-in model")
        image, pose = example.photo(), example.poses[0]
        named = dict(zip(taught.skeleton.joints, pose, strict=True))
        truth = built_in.skeleton.arrange(named)
        box = box_around_points(map(tuple, pose[~np.isnan(pose[:, 0])]))
        for model, sign in ((built_in, 1), (learned, -1)):
            steering = POSES.default_steering(deep=model.cues is not None)
            found = Guess.of(taught.label, box, prepare_box(image, model, box), steering).joints
            joints = built_in.skeleton.arrange(dict(zip(model.skeleton.joints, found, strict=True)))
            lead += sign * float(pck(joints, truth))
    return lead >= 0
