"""Candidates, generators and risk, for any task. Knows nothing of images."""
