"""Names, parameters, flags and their words are promises. ``public_surface.txt`` may only grow."""

import contextlib
import dataclasses
import inspect
import io
import re
import sys
from pathlib import Path
from unittest import mock

import pytest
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
RESULTS = ("Segmentation", "Selection")  # which users read, and never make


def parameters(name, function, with_defaults=True):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        way = "by name" if each.kind is each.KEYWORD_ONLY else f"at {place}"
        default = f"= {each.default!r}" if with_defaults else "optional"
        if dataclasses.is_dataclass(each.default):
            default = "optional"  # tuned values may improve
        yield f"{name}({each.name}) {way}, {'required' if each.default is each.empty else default}"


def python_names():
    for name in embr_engine.__all__:
        yield name
        if inspect.isfunction(value := getattr(embr_engine, name)):
            yield from parameters(name, value)
        elif isinstance(value, type) and dataclasses.is_dataclass(value):
            if name not in RESULTS:
                yield from parameters(name, value, with_defaults=False)
            for member in {*dir(value), *(field.name for field in dataclasses.fields(value))}:
                if not member.startswith("_"):
                    yield f"{name}.{member}"
                    if inspect.isfunction(method := getattr(value, member, None)):
                        yield from parameters(f"{name}.{member}", method)


def flags(name, command):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        need = " required" if each.required else ""
        if each in arguments:
            yield f"{name} argument {arguments.index(each)}{need}"
        else:
            value = "" if each.is_flag else " VALUE"
            yield from (f"{name} {flag}{value}{need}" for flag in each.opts + each.secondary_opts)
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
    choices["embr-gui --mode"] = launch.KINDS
    for name, task in TASKS.items():
        choices[f"{name} --loss"], choices[f"{name} --measure"] = task.losses, task.measures
        choices[f"{name} --generator"] = [each for each in GENERATORS if offers(task, each)]
    return (f"{flag} takes {word}" for flag, values in choices.items() for word in values)


def offers(task, generator):
    with contextlib.suppress(embr_engine.EmbrError):
        return task.default_steering(generator, False)


@pytest.fixture(scope="module")
def surface():
    commands = flags("embr", typer.main.get_command(main.app))
    return {*python_names(), *commands, *window_flags(), *words()}


def test_all_that_was_promised_is_still_there(surface):
    assert sorted(set(PROMISED.read_text("utf-8").splitlines()) - surface) == []


def test_nothing_becomes_public_by_accident(surface):
    new = sorted(surface - set(PROMISED.read_text("utf-8").splitlines()))
    assert not new, f"To promise these for good, add them to {PROMISED.name}:\n" + "\n".join(new)
