"""The annotations of a folder: documents, their store and the review queue."""
