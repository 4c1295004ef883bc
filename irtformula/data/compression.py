"""Decompression, and the limits on what a compressed file may expand to."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from irtformula.errors import DataError

COMPRESSED_EXTENSIONS = (".gz", ".bz2", ".xz")
MAX_EXPANDED_BYTES = 500_000_000
MAX_CELL_COUNT = MAX_EXPANDED_BYTES // 2
"""The cells of a text file of that size, for formats whose metadata state their shape."""

_CHUNK_SIZE = 1 << 20
_OPENERS: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}


def read_decompressed(path: Path) -> bytes:
    """The content of a file, decompressed if it has the signature of gzip, bzip2 or xz."""
    content = path.read_bytes()
    opener = _find_opener(content)
    if opener is None:
        return content
    # None of these formats states its size reliably. The first pass counts and stores nothing.
    with opener(path) as stream:
        byte_count = 0
        while chunk := stream.read(_CHUNK_SIZE):
            byte_count += len(chunk)
            _validate_byte_count(byte_count, "Decompress it first")
    with opener(path) as stream:
        content = stream.read()
    if _find_opener(content):
        raise DataError("The file is compressed twice. Decompress it first.")
    return content


def validate_archive_size(path: Path) -> None:
    """Check the sizes in the directory of a zipped workbook."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            byte_count = sum(member.file_size for member in archive.infolist())
        _validate_byte_count(byte_count, "Save the sheet as CSV")


def validate_cell_count(cell_count: int, max_count: int = MAX_CELL_COUNT) -> None:
    if cell_count > max_count:
        raise DataError(
            f"The file expands to {cell_count:,} cells, and the limit is {max_count:,}. Save only "
            "the rows and columns that you need."
        )


def _validate_byte_count(byte_count: int, hint: str) -> None:
    if byte_count > MAX_EXPANDED_BYTES:
        raise DataError(
            f"The file expands to more than {MAX_EXPANDED_BYTES / 1e6:,g} MB, the limit for "
            f"compressed files. {hint}, or save only the rows and columns that you need."
        )


def _find_opener(content: bytes) -> Callable[[Path], Any] | None:
    return next((opener for magic, opener in _OPENERS.items() if re.match(magic, content)), None)
