"""Errors that a user can put right. Each message is one line: the cause, then the next step."""


class EdgeFerError(Exception):
    """Base of every error that the command line shows without a traceback."""


class InputError(EdgeFerError):
    """A picture, video or data set cannot be used."""


class DamageError(InputError):
    """Part of a recording was lost. It is raised after the rest has been read."""

    def __init__(self, message: str, lost_s: float) -> None:
        super().__init__(message)
        self.lost_s = lost_s  # before the last frame that was read


class ModelError(EdgeFerError):
    """A bundle, training run or landmark network cannot be used."""


class SettingsError(EdgeFerError):
    """A setting is unknown or has a bad value. Starting again will not help."""
