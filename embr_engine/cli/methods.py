"""From the flags for a model and its cues to each task's Method."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.cli.cues import CueFlags
from embr_engine.networks.cues import kind_of
from embr_engine.tasks.masks.model import CUE_NAMES, MODELS
from embr_engine.tasks.registry import MASKS, POSES, SCENES, Method


@dataclass(frozen=True, kw_only=True)
class ScribbleFlags:
    superpixels: Annotated[int | None, typer.Option(help="About how many to make.")] = None
    edge_weight: Annotated[float | None, typer.Option(help="The price of boundary.")] = None
    cue_weight: Annotated[
        list[str] | None,
        typer.Option(metavar="CUE=WEIGHT", help=f"0 turns a cue off: {', '.join(CUE_NAMES)}."),
    ] = None

    def changes(self) -> dict[str, Any]:
        changes: dict[str, Any] = {"superpixels": self.superpixels, "edge_weight": self.edge_weight}
        for setting in self.cue_weight or []:
            cue, _, weight = setting.lower().partition("=")
            check_choice("A cue", cue.strip(), CUE_NAMES)
            try:
                changes[cue.strip()] = float(weight)
            except ValueError:
                raise EmbrError(
                    f"--cue-weight takes a form like texture=0.5, not {setting!r}."
                ) from None
        return {name: value for name, value in changes.items() if value is not None}


def mask_method(name: str, flags: ScribbleFlags, cues: CueFlags, usual: str | None) -> Method:
    """``name`` is a built-in model's, or a file's, which then decides the cues.

    ``usual`` is the kind of cues to take where no flag says.
    """
    if (model := MODELS.get(name.lower())) is not None:
        usual = usual or ("classic" if name.lower() == "paper" else None)
    elif Path(name).exists():
        from embr_engine.tasks.masks.model import load_scribble_model

        model = load_scribble_model(name)
        cues.refuse_other_than(usual := model.learned_on, name)
    else:
        raise EmbrError(
            f"model must be one of {', '.join(MODELS)}, or a file from `embr train segment`, "
            f"but there is no file {name}."
        )
    model = replace(model, **flags.changes())
    return Method(MASKS, model, cues.resolve(MASKS.name, usual))


def pose_method(file: Path | None, cues: CueFlags, usual: str | None) -> Method:
    from embr_engine.tasks.poses.model_file import load_pose_model

    model = cues.load_model(POSES.name, load_pose_model, file, usual)
    return Method(POSES, model, model.cues)


def scene_method(file: Path | None, cues: CueFlags, usual: str | None) -> Method:
    from embr_engine.tasks.scenes.scorer_file import load_scorer

    scorer = cues.load_model(SCENES.name, load_scorer, file, usual)
    return Method(SCENES, scorer, scorer.cues)


METHODS_FROM_FILES = {POSES.name: pose_method, SCENES.name: scene_method}


def describe(method: Method, file: Path | str | None) -> dict[str, Any]:
    """For a report's settings."""
    cues = method.cues
    described = {
        "cues": kind_of(cues),
        "networks": {name: getattr(cues, name) for name in method.task.networks if cues},
        "model": asdict(method.model) if method.task is MASKS else file and str(file),
    }
    return described | ({"classes": method.model.classes} if method.task is SCENES else {})
