"""Lets a low layer make sure that the layers above it have registered what they define."""

from importlib import import_module

registering_modules: list[str] = []


def complete_registration() -> None:
    for name in registering_modules:
        import_module(name)
