"""Paths as users write them, in a settings file or a flag."""

from pathlib import Path


def with_home_expanded(text: str) -> Path:
    """Replaces a leading `~` or `~user`. Raises ValueError if there is no such home folder."""
    try:
        return Path(text).expanduser()
    except RuntimeError:
        home = text.partition("/")[0]
        raise ValueError(
            f"{home} is no user's home folder; give the full path, or write ./{text} for a name "
            "that starts with ~"
        ) from None
