"""Paths as users write them, in a settings file or a flag."""

from pathlib import Path


def starts_in_a_home(text: str) -> bool:
    """True for `~`, `~/a` and `~user/a`, but not for a file's own name such as `~draft.jpg`."""
    return text == "~" or (text.startswith("~") and "/" in text)


def with_home_expanded(text: str) -> Path:
    """Replaces a leading `~` or `~user`. Raises ValueError if there is no such home folder."""
    try:
        return Path(text).expanduser()
    except RuntimeError:
        home = text.partition("/")[0]
        raise ValueError(
            f"{home} is not a user's home folder; give the full path, or write ./{text} for a name "
            "that starts with ~"
        ) from None
