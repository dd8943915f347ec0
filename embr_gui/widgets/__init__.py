"""Themes, text and small controls, which know nothing of documents."""
