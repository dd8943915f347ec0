"""The frame of the window: menus, bars, notices and dialogs."""
