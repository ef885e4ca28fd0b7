"""`adapt`, `predict` and `evaluate`, for a user's own images."""
