"""The ``embr`` command: one thin module for each subcommand."""
