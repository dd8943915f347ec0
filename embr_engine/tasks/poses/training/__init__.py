"""Making a pose model from labelled people."""
