"""The inspector’s plots, which know a task only through its gallery."""
