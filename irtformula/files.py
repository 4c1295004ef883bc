"""Writing files so that a failure never leaves half of one."""

import errno
import os
import re
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from irtformula.errors import Remedy, StorageError, listing

if TYPE_CHECKING:
    import pandas as pd

# What a spreadsheet would run as a formula. A plain signed number is harmless.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")


class DiskError(StorageError):
    """The path is right, but the disk is full or failing."""


@contextmanager
def replacing(path: Path, suffix: str | None = None) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded."""
    require_file_or_nothing(path)
    target = Path(os.path.realpath(path))
    scratch = target.parent / f".{uuid.uuid4().hex}{path.suffix if suffix is None else suffix}"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            os.replace(scratch, target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise _write_error(path, error) from error


def write_file(path: Path, content: bytes) -> None:
    # Under its own suffix, what a killed process leaves behind cannot pass for a result.
    with replacing(path, ".partial") as scratch, scratch.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def csv_text(table: pd.DataFrame) -> str:
    """A table and its named index levels as CSV, in which no label can run as a formula."""
    table = table.reset_index(drop=not any(table.index.names))
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].astype(object).map(_as_text)
    # A field is quoted if it holds a character of the line ending, and labels may hold either.
    return table.rename(columns=_as_text).to_csv(index=False, lineterminator="\r\n")


def write_csv(path: str | os.PathLike[str], table: "pd.DataFrame") -> None:  # noqa: UP037
    """Write a table and its named index as CSV, in which no label can run as a formula."""
    text, path = csv_text(table), Path(path).expanduser()
    # Excel reads UTF-8 only after a byte-order mark.
    write_file(path, text.encode("ascii" if text.isascii() else "utf-8-sig"))


def require_writable(folder: Path) -> None:
    """Make the folder, so that a place that cannot be written shows before any long work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _write_error(folder, error) from error


def require_file_or_nothing(path: Path) -> None:
    if os.path.exists(path) and not path.is_file():
        kind = "folder" if path.is_dir() else "device or a pipe"
        raise StorageError(f"Cannot write {path}: it is a {kind}. Choose another path.")


def refuse_to_overwrite(paths: Iterable[Path], parameter: str) -> None:
    """`parameter` is the flag that asks for these files to be replaced."""
    present = [path for path in paths if os.path.lexists(path)]
    if present:
        raise StorageError(
            f"This would overwrite {listing(present)}.",
            Remedy(parameter, True, "to allow that, or choose another path"),
        )


def is_other_table(path: Path, *columns: str) -> bool:
    """Whether something is there that is not a CSV file beginning with these columns."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return not file.readline().startswith(",".join(columns))
    except OSError:
        return os.path.lexists(path)


def _write_error(path: Path, error: OSError) -> StorageError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
        return DiskError(
            f"Cannot write {path}: {error.strerror}. Free some space or choose another disk. "
            "Anything that was there is unchanged."
        )
    is_blocked = isinstance(error, FileExistsError | NotADirectoryError)
    cause = "a file stands where a folder is needed" if is_blocked else error.strerror or error
    return StorageError(f"Cannot write {path}: {cause}. Choose another path.")


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
