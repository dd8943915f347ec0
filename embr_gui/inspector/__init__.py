"""The researcher’s tools: plots, ground truth, exports and the tour."""
