"""Diverse candidates and the Empirical Minimum Bayes Risk pick among them."""
