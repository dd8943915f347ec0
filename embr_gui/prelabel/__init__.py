"""Labelling a folder from a few of its photos, and reviewing the result."""
