"""Proposals by parametric min-cuts (CPMC), described by second-order pooling (O2P)."""
