"""The names, parameters, flags and words that the released docs show keep working.

``public_surface.txt`` lists them. Adding more, or making something optional, breaks no promise.
"""

import contextlib
import dataclasses
import inspect
import io
import re
import sys
from pathlib import Path
from unittest import mock

import typer

import embr_engine
from embr_engine.cli import main
from embr_engine.decision.generators import GENERATORS
from embr_engine.decision.picks import PICKS
from embr_engine.networks.cues import CUE_KINDS
from embr_engine.tasks.listed.problem import LOSSES
from embr_engine.tasks.registry import TASKS
from embr_gui import launch

PROMISED = Path(__file__).with_name("public_surface.txt")


def parameters(name, function):
    """Every way in which each parameter may be given."""
    given = inspect.signature(function).parameters.values()
    for place, each in enumerate(given):
        ways = [f"at {place}"] * (each.kind is not each.KEYWORD_ONLY)
        ways += ["by name"] * (each.kind is not each.POSITIONAL_ONLY)
        needs = ["required"]
        if each.default is not each.empty:
            default = f"{each.default:g}" if isinstance(each.default, float) else repr(each.default)
            needs += ["optional", f"= {default}"]
        yield from (f"{name}({each.name}) {way}, {need}" for way in ways for need in needs)


def python_names():
    for name in embr_engine.__all__:
        yield name
        if inspect.isfunction(value := getattr(embr_engine, name)):
            yield from parameters(name, value)
        elif isinstance(value, type) and dataclasses.is_dataclass(value):
            yield from parameters(name, value)
            for member in {*dir(value), *(field.name for field in dataclasses.fields(value))}:
                if not member.startswith("_"):
                    yield f"{name}.{member}"
                    if inspect.isfunction(method := getattr(value, member, None)):
                        yield from parameters(f"{name}.{member}", method)


def flags(name, command):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        if each in arguments:
            forms = [f"argument {arguments.index(each)}"]
        else:
            forms = [
                flag + " VALUE" * (not each.is_flag) for flag in each.opts + each.secondary_opts
            ]
        needs = [" required"] if each.required else [" required", ""]
        yield from (f"{name} {form}{need}" for form in forms for need in needs)
    if hasattr(command, "list_commands"):
        for word in command.list_commands(None):
            yield from flags(f"{name} {word}", command.get_command(None, word))


def window_flags():
    with (
        mock.patch.object(sys, "argv", ["embr-gui", "--help"]),
        contextlib.redirect_stdout(io.StringIO()) as said,
        contextlib.suppress(SystemExit),
    ):
        launch.main()
    yield from (f"embr-gui {flag}" for flag in re.findall(r"\[(--[a-z-]+|PATH)", said.getvalue()))


def words():
    choices = {"--pick": PICKS, "--cues": CUE_KINDS, "select --loss": LOSSES}
    choices["embr-gui --mode"] = launch.MODES
    for name, task in TASKS.items():
        choices[f"{name} --loss"], choices[f"{name} --measure"] = task.losses, task.measures
        choices[f"{name} --generator"] = [each for each in GENERATORS if offers(task, each)]
    return (f"{flag} takes {word}" for flag, values in choices.items() for word in values)


def offers(task, generator):
    with contextlib.suppress(embr_engine.EmbrError):
        return task.default_steering(generator, False)


def test_all_that_was_promised_is_still_there():
    commands = flags("embr", typer.main.get_command(main.app))
    surface = {*python_names(), *commands, *window_flags(), *words()}
    assert sorted(set(PROMISED.read_text("utf-8").splitlines()) - surface) == []
