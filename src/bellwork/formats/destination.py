"""Refuse now a file that should not be written, or could not be after a long wait."""

import contextlib
import os
from pathlib import Path

from bellwork.errors import ModelError


def check_writable(path: str | os.PathLike[str]) -> None:
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise ModelError(f"{path}: There is no folder {str(target.parent)!r}. Create it first.")
    is_locked = target.exists() and not (target.is_file() and os.access(target, os.W_OK))
    if is_locked or not os.access(target.parent, os.W_OK | os.X_OK):
        raise ModelError(f"{path}: This cannot be written to. Choose another name or folder.")


def check_distinct(path: Path, read: str | Path | None, role: str) -> None:
    with contextlib.suppress(OSError):  # unless both are files
        if read and path.expanduser().samefile(Path(read).expanduser()):
            raise ModelError(f"{path}: This would overwrite the {role}. Give -o another name.")
