"""The error that users are meant to read."""


class SafeshiftError(Exception):
    """A problem that the user can put right. It is shown without a traceback."""
