"""The scripts that fit the shipped models and choose the defaults."""
