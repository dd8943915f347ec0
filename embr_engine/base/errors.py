class EmbrError(ValueError):
    """Bad input, with a message that can be shown to a user as it is."""


def check_choice(setting: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise EmbrError(f"{setting} must be one of {', '.join(choices)}, not {value!r}.")
