"""One folder a task, with its models, problem, defaults and trainer."""
