"""The main window, which puts the other layers together."""
