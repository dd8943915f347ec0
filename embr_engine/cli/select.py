"""``embr select``: the least risky of another model's candidates, as JSON on stdout."""

import json
import math
from pathlib import Path
from typing import Annotated, Any

import typer

from embr_engine.base.files import naming_failures
from embr_engine.decision.picks import PLAIN_PICKS
from embr_engine.decision.presets import load_preset
from embr_engine.decision.risk import Decision, weigh
from embr_engine.decision.steering import Steering, check_weighing
from embr_engine.formats.candidates import read_candidates
from embr_engine.formats.nbest import read_nbest
from embr_engine.tasks.listed.api import DEFAULT_TEMPERATURE
from embr_engine.tasks.listed.problem import LOSSES, ListedProblem, loss_named
from embr_engine.tasks.listed.recorded import has_record, recorded_decision

FORMAT_VERSION = 1

_DEFAULTS = {"loss": None, "temperature": DEFAULT_TEMPERATURE, "alpha": 1.0, "pick": "embr"}


def select_command(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="An NPZ file with the arrays candidates and scores, or a Moses n-best list.",
        ),
    ],
    loss: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help=f"One of {', '.join(LOSSES)}. The default suits the candidates."
        ),
    ] = None,
    temperature: Annotated[
        float | None,
        typer.Option(help="From 0 (only the best score counts) to inf (all alike); 1 by default."),
    ] = None,
    alpha: Annotated[
        float | None, typer.Option(help="The cap on each loss; 1, the default, is no cap.")
    ] = None,
    preset: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Gives the loss, T, M and α. Other flags override it."),
    ] = None,
) -> None:
    """Pick the least risky of your own model's candidates, and print JSON.

    A file that the window exported brings its own settings, which the flags override.
    """
    flags = {
        "loss": None if loss is None else loss_named(loss),
        "temperature": temperature,
        "alpha": alpha,
    }
    given = {name: value for name, value in flags.items() if value is not None}
    if given:  # the flags would have no say in a file that was set to pick the MAP
        given["pick"] = "embr"
    if preset:
        given = _settings_of(load_preset(preset).steering) | given
    result = _from_arrays(file, given) if _is_archive(file) else _from_nbest(file, given)
    typer.echo(json.dumps({"format_version": FORMAT_VERSION, **result}, allow_nan=False))


def _settings_of(steering: Steering) -> dict[str, Any]:
    """The other picks need the model, which a file of candidates does not hold."""
    plain = steering if steering.pick in PLAIN_PICKS else steering.changed(pick="embr")
    return {name: getattr(plain, name) for name in (*_DEFAULTS, "candidates")}


def _is_archive(path: Path) -> bool:
    with naming_failures("read", path), path.open("rb") as file:
        return path.suffix.lower() in (".npz", ".npy") or file.read(2) == b"PK"


def _from_arrays(path: Path, given: dict[str, Any]) -> dict[str, Any]:
    content = read_candidates(path)
    problem = ListedProblem(content.candidates, content.scores, content.identities)
    settings: dict[str, Any] = _DEFAULTS | {"loss": problem.default_loss}
    if content.steering:
        settings = _settings_of(content.steering)
    if content.steering and has_record(content) and not given:
        candidates = problem.candidates(loss_named(settings["loss"]))
        decision = recorded_decision(content, candidates, settings["alpha"])
        return _fields_of(decision) | _shown(settings | {"pick": content.steering.pick})
    settings |= given
    return _decided(problem, settings) | _shown(settings)


def _from_nbest(path: Path, given: dict[str, Any]) -> dict[str, Any]:
    from rich.progress import track

    from embr_engine.cli.console import console

    settings, results = _DEFAULTS | {"loss": "bleu"} | given, []
    lists, is_hidden = read_nbest(path).items(), not console.is_terminal
    for sentence, entries in track(lists, "Selecting", console=console, disable=is_hidden):
        translations, scores = zip(*entries, strict=True)
        decided = _decided(ListedProblem(translations, scores), settings)
        results.append({"id": sentence, "translation": translations[decided["pick"]], **decided})
    return {"sentences": results} | _shown(settings)


def _decided(problem: ListedProblem, settings: dict[str, Any]) -> dict[str, Any]:
    temperature, alpha = settings["temperature"], settings["alpha"]
    check_weighing(temperature, alpha)
    candidates = problem.candidates(loss_named(settings["loss"]))
    count, rule = settings.get("candidates"), settings["pick"]
    return _fields_of(weigh(candidates, temperature, alpha, count, rule))


def _fields_of(decision: Decision) -> dict[str, Any]:
    return {
        "pick": decision.pick,
        "risks": decision.risks.tolist(),
        "weights": decision.weights.tolist(),
    }


def _shown(settings: dict[str, Any]) -> dict[str, Any]:
    is_infinite = math.isinf(settings["temperature"])  # JSON has no infinity
    shown = {name: settings[name] for name in _DEFAULTS}
    return {"settings": shown | ({"temperature": "inf"} if is_infinite else {})}
