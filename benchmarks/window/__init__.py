"""The real window: how quickly it answers, and its pictures."""
