class EmbrError(ValueError):
    """Bad input, with a message that can be shown to a user as it is."""
