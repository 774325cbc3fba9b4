"""Errors that a user can put right. Each message is one line: the cause, then the next step."""


class EdgeFerError(Exception):
    """The base class of errors that a user can fix.

    The command line shows no traceback for them.
    """


class InputError(EdgeFerError):
    """A picture, video or data set cannot be used."""


class DamageError(InputError):
    """Part of a recording was lost. It is raised after the rest has been read."""

    def __init__(self, message: str, lost_s: float) -> None:
        super().__init__(message)
        self.lost_s = lost_s  # before the last frame that was read


class ModelError(EdgeFerError):
    """A model file, or a folder of models, cannot be used."""


class SettingsError(EdgeFerError):
    """A setting is unknown or has a bad value. Starting again will not help."""
