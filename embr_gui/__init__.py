"""The EMBR window. Nothing in this package is public API."""
