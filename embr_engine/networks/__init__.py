"""The pretrained networks, which know nothing of tasks."""
