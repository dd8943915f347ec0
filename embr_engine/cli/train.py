"""``embr train``"""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.base.files import naming_failures, refuse_to_overwrite
from embr_engine.base.outputs import Outputs
from embr_engine.base.wording import counted
from embr_engine.cli import options
from embr_engine.cli.console import console, finish, print_lines, progress_bar
from embr_engine.cli.experiment import DataFlags
from embr_engine.cli.models import CueFlags, ScribbleFlags
from embr_engine.cli.options import WorkerFlags, checked_output, with_flag_groups
from embr_engine.networks.cues import default_kind, kind_in_environment
from embr_engine.tasks.cases import spaced
from embr_engine.tasks.masks.task import MaskModel
from embr_engine.tasks.poses.defaults import CLASSIC_ROUNDS, DEEP_ROUNDS, DEFAULT_PLANES
from embr_engine.tasks.poses.task import POSES
from embr_engine.tasks.scenes.task import SCENES

if TYPE_CHECKING:
    from embr_engine.fewshot.poses.examples import PoseClass

_METHODS = ("ssvm", "likelihood")
_MAX_NOTES = 12

train_app = typer.Typer(no_args_is_help=True, help="Train a model of your own.")


@train_app.command("segment")
@with_flag_groups
def train_segment_command(
    *,
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA",
            help="A folder of photos with accepted masks, "
            "or a data set with the folders images, masks and scribbles.",
        ),
    ],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="MODEL.json", help="The model file to write.")
    ],
    scribbles: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A data set's strokes, if elsewhere.")
    ] = None,
    method: Annotated[
        str, options.word_option("|".join(_METHODS), "A structured SVM, or maximum likelihood.")
    ] = _METHODS[0],
    planes: Annotated[
        int, typer.Option(metavar="M", min=1, max=50, help="Diverse masks an object and round.")
    ] = 10,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Use N objects, evenly spaced.")
    ] = None,
    model: Annotated[
        str, typer.Option(metavar="default|paper|FILE", help="Whose settings to start from.")
    ] = "default",
    scribble_flags: ScribbleFlags,
    cue_flags: CueFlags,
    worker_flags: WorkerFlags,
) -> None:
    """Learn the cue and edge weights from true masks, for `embr segment --model`.

    Each object's cues are cached: after an interruption, the same command goes on from there.
    """
    check_choice("method", method, _METHODS)
    output = checked_output(out, "train segment", "scribble.json")
    # Imported late, so that help and refusals are quick.
    from embr_engine.tasks.masks.model import save_scribble_model
    from embr_engine.tasks.masks.training.learning import MAX_CASES, learn_model

    source = DataFlags(task="segment", data=data, scribbles=scribbles, limit=limit, model=model)
    start = source.chosen_model(scribble_flags, cue_flags)
    assert isinstance(start, MaskModel)
    cases = source.cases(start)
    if len(cases) > MAX_CASES:
        console.print(f"Using {MAX_CASES:,} of the {len(cases):,} objects, evenly spaced.")
    _check_writable(out)
    workers = worker_flags.resolve(start)
    with progress_bar() as show:
        learned = learn_model(start, spaced(cases, MAX_CASES), method, planes, workers, show)
    with output:
        save_scribble_model(out, learned.model)
    made = f"{counted(learned.objects, 'object')}, {counted(learned.rounds, 'round')}"
    finish([*learned.lines(), f"Wrote {out}: {made}, {start.cue_kind} cues"], learned.failures)


@train_app.command("pose")
def train_pose_command(
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA...",
            help="A folder of photos with accepted poses, a file of poses that `embr import` "
            "reads, PARSE's labels.mat or LSP's joints.mat.",
        ),
    ],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="MODEL.npz", help="The model file to write.")
    ],
    images: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A file's photos, if not in or below its folder."),
    ] = None,
    negatives: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Photos without people or animals.")
    ] = None,
    upright: Annotated[
        bool, typer.Option("--upright", help="Leave out people who lean more than 45°.")
    ] = False,
    views: Annotated[
        int | None,
        typer.Option(min=12, max=200_000, help="How many varied copies of the people to learn."),
    ] = None,
    rounds: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=1000,
            help=f"Passes over the views: {CLASSIC_ROUNDS}, or {DEEP_ROUNDS} with deep cues. "
            "For a skeleton of your own, how many times as long as usual to learn.",
        ),
    ] = None,
    planes: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=50,
            help=f"Classic cues: diverse cutting planes a view and round ({DEFAULT_PLANES}).",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the views and their order.")] = 0,
    cues: options.Cues = None,
    dino: options.Dino = None,
    device: options.Device = None,
) -> None:
    """Train a pose model for `embr pose --model`.

    A skeleton of your own takes about 20 frames and a minute. People at large take thousands of
    photos and hours: after an interruption, the same command goes on from where it stopped.
    """
    # Imported late, so that help is quick.
    from embr_engine.folder.pose_training import read_own_skeletons
    from embr_engine.tasks.poses.training.learning import (
        TORCH_ADVICE,
        PoseTraining,
        can_train_deep,
        learn_pose_model,
    )

    checkpoint = out.parent / f"{out.name}.unfinished"
    refuse_to_overwrite([path for path in data if path.is_file()], [out, checkpoint])
    output = checked_output(out, "train pose", "pose.npz")
    flags = CueFlags(cues=cues, dino=dino, device=device)
    if planes and flags.asked == "deep":
        raise EmbrError("--planes is for classic cues: a deep model has no cutting planes.")
    problems: list[str] = []
    with progress_bar() as progress:
        classes = read_own_skeletons(data, images, negatives, problems, progress)
    if classes:
        if upright or views or planes or flags.asked == "deep":
            raise EmbrError(
                "--upright, --views, --planes and deep cues are for the 14 joints of people. "
                "Leave them out to learn this skeleton."
            )
        _check_writable(out)
        _learn_skeletons(classes, rounds or 1, seed, out, output, problems)
        return
    usual = "classic" if planes else None
    if not can_train_deep() and (flags.asked or usual or default_kind()) == "deep":
        if flags.asked or kind_in_environment():
            raise EmbrError(TORCH_ADVICE)
        console.print(f"{TORCH_ADVICE}\nWithout it, this trains a classic model, which is weaker.")
        usual = "classic"
    like = flags.resolve(POSES.default_model, usual)
    _check_writable(out)
    training = PoseTraining(
        data=data,
        images=images,
        negatives=negatives,
        upright=upright,
        views=views,
        rounds=rounds,
        planes=planes,
        seed=seed,
    )
    with progress_bar() as progress:
        learn_pose_model(training, like, out, output, checkpoint, progress, console.print)
    console.print(f"Wrote {out}")


def _learn_skeletons(
    classes: Sequence["PoseClass"],
    effort: int,
    seed: int,
    out: Path,
    output: Outputs,
    problems: list[str],
) -> None:
    from embr_engine.fewshot.poses.labeller import joined, learn_class
    from embr_engine.tasks.poses.model_file import save_pose_model

    with progress_bar() as progress:
        model = joined([learn_class(each, progress, seed, effort) for each in classes])
    with output:
        save_pose_model(out, model)
    lines = [
        f"Learned “{each.label}”, of {counted(len(each.skeleton.joints), 'joint')}, from "
        f"{counted(each.count, 'pose')} on {counted(len(each.examples), 'photo')}."
        for each in classes
    ]
    finish([*lines, *_first_notes(problems), f"Wrote {out}"])


@train_app.command("paste")
@with_flag_groups
def train_paste_command(
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA...",
            help="A VOC-style set, a COCO file, or a folder of photos with accepted objects.",
        ),
    ],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="MODEL.npz", help="The model file to write.")
    ],
    cues: CueFlags,
    images: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The photos, if they do not lie with their labels."),
    ] = None,
    split: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A list in a VOC set's ImageSets/Segmentation. It may be given several times. "
            "By default, all photos but those of the list test.",
        ),
    ] = None,
) -> None:
    """Train a model for `embr paste --model`, on whichever classes the data has.

    Each photo's features are cached: after an interruption, the same command goes on from there.
    """
    # Imported late, so that help is quick.
    from embr_engine.tasks.scenes.examples import ExampleSet, read_examples
    from embr_engine.tasks.scenes.learning import learn_scorer
    from embr_engine.tasks.scenes.scorer_file import save_scorer

    output = checked_output(out, "train paste", "paste.npz")
    examples = ExampleSet()
    for path in data:
        with progress_bar("Reading labels") as advance:
            found = read_examples(path, images, split or (), advance)
        console.print(f"{path}: {counted(len(found.examples), 'labelled photo')}")
        print_lines(_first_notes(found.notes))
        examples.examples += found.examples
        examples.declared += found.declared
    refuse_to_overwrite([*data, *(example.photo for example in examples.examples)], [out])
    _check_writable(out)

    chosen = cues.resolve(SCENES.default_model)
    with progress_bar() as show:
        learned = learn_scorer(examples, chosen.cues, show)
    with output:
        save_scorer(out, learned.scorer)
    print_lines(_first_notes(learned.notes))
    if learned.mean_iou is not None:
        console.print(f"Mean IoU on photos left out in turn: {100 * learned.mean_iou:.1f}")
    classes = len(learned.scorer.classes)
    console.print(f"Wrote {out}: {classes} class{'es' * (classes != 1)}, {chosen.cue_kind} cues")


@train_app.command("rerank")
@with_flag_groups
def train_rerank_command(
    *,
    data: DataFlags,
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="FILE.json", help="The re-ranker to write.")
    ],
    scribble_flags: ScribbleFlags,
    cue_flags: CueFlags,
    worker_flags: WorkerFlags,
) -> None:
    """Train a re-ranker for --reranker, on true labels or on a folder's chosen answers.

    Candidates are cached: after an interruption, the same command goes on from there.
    """
    # Imported late, so that help is quick.
    from embr_engine.decision.reranker_file import save_reranker
    from embr_engine.evaluation.reranking import learn_reranker

    output = checked_output(out, "train rerank", "re-ranker.json")
    model = data.chosen_model(scribble_flags, cue_flags)
    cases = data.cases(model, chosen_too=True)
    _check_writable(out)
    steering = model.default_steering()
    with progress_bar("Making candidates") as advance:
        learned = learn_reranker(model, cases, steering, worker_flags.resolve(model), advance)
    with output:
        save_reranker(out, learned.reranker)
    finish([learned.summary, f"Wrote {out}"], learned.failures)


def _check_writable(out: Path) -> None:
    """So that a place that cannot be written shows now, and not after an hour."""
    with naming_failures("write", out):
        out.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out.parent).close()


def _first_notes(notes: Sequence[str]) -> list[str]:
    more = [f"And {len(notes) - _MAX_NOTES:,} more."] if len(notes) > _MAX_NOTES else []
    return [f"  {note}" for note in (*notes[:_MAX_NOTES], *more)]
