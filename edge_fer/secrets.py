"""Passwords and tokens come from files, so that they are in no setting, argument or log."""

from pathlib import Path

from edge_fer.errors import SettingsError


def read_secret(path: Path | None) -> str | None:
    if path is None:
        return None
    try:
        secret = path.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise SettingsError(
            f"cannot read {path}: {error.strerror}; check the path and its permissions"
        ) from error
    except UnicodeError:
        raise SettingsError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if not secret:
        raise SettingsError(f"{path} is empty; put the secret in it, on one line")
    return secret
