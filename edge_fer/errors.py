"""Errors that a user can put right. Each message is one line: the cause, then the next step."""


class EdgeFerError(Exception):
    """Base of every error that the command line shows without a traceback."""


class InputError(EdgeFerError):
    """A picture, video or data set cannot be used."""


class ModelError(EdgeFerError):
    """A bundle, training run or landmark network cannot be used."""


class SettingsError(EdgeFerError):
    """A setting is unknown or has a bad value. Starting again will not help."""
