"""EMBR over candidates that another model made. Needs neither Qt nor numba."""
