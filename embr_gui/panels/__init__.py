"""The docked panels, shared by all modes."""
