"""Read and write whole files."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from bellwork.errors import BellworkError, ModelError

MAX_TEXT_BYTES = 1 << 30


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    if path.stat().st_size > limit:
        raise ModelError(f"The file is larger than the limit of {limit >> 20:,} MiB.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ModelError(f"Byte {error.start} is not UTF-8 text. Save the file as UTF-8.") from None


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path, with the same suffix, that takes the place of `path` once it is whole."""
    target = Path(path).expanduser().resolve()
    scratch = target.with_name(f".{os.urandom(6).hex()}{target.suffix}")
    try:
        scratch.touch(exist_ok=False)
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        raise BellworkError(f"{path}: cannot write the file: {error.strerror or error}.") from error
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()
