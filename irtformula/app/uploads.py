"""Uploaded files, stored under their own names and identified by their contents."""

import hashlib
import shutil
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from irtformula.errors import DataError
from irtformula.files import replacing

_DIGEST_LENGTH = 20


@dataclass(frozen=True)
class Upload:
    """Uploads with the same bytes are equal, whatever their names."""

    name: str = field(compare=False)
    digest: str

    def __post_init__(self) -> None:
        is_base_name = self.name.strip(".") and self.name == PureWindowsPath(self.name).name
        if not (is_base_name and self.digest.isalnum()):
            raise DataError(f"'{self.name}' is not a valid file name. Rename the file.")

    def get_path(self, analysis_directory: Path) -> Path:
        # `read` takes the format from the name, and quotes the name in its messages.
        return analysis_directory / "uploads" / self.digest / self.name


def store_upload(name: str, source: Path, analysis_directory: Path) -> Upload:
    """Move `source`, which the browser uploaded as `name`, into the analysis."""
    try:
        with source.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:_DIGEST_LENGTH]
        # PureWindowsPath splits at both kinds of slash.
        upload = Upload(PureWindowsPath(name).name, digest)
        with replacing(upload.get_path(analysis_directory)) as temporary_path:
            shutil.move(source, temporary_path)
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot store '{name}': {error}. Rename the file.") from None
    return upload
