"""Paths as users type them, and the TOML files that they write."""

import os
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from harness.errors import InputError

Parsed = TypeVar("Parsed")


def user_path(name: str | Path) -> Path:
    """`~/` is the home folder, but `~$book.xlsx`, on which pathlib raises, is only a name."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def read_toml(path: Path, parse: Callable[[dict[str, Any]], Parsed], remedy: str) -> Parsed:
    """What `parse` makes of a file, which every error names. `remedy` is for an unreadable one."""
    try:
        return parse(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {remedy}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
