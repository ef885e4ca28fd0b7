"""The error that users are meant to read."""


class SafeshiftError(Exception):
    """A problem that the user can put right. It is shown without a traceback."""


class DivergedError(SafeshiftError):
    def __init__(self, step: int, what: str) -> None:
        super().__init__(f"Training diverged at step {step}: {what} is not finite. Try a lower lr.")


class DriftError(SafeshiftError):
    """A batch does not look like the site that the model was adapted to."""
