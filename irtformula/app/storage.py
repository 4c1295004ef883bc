"""The private directory that holds the analyses, and its format version.

    irtformula-app.json              the format version
    ANALYSIS/analysis.json           the choices, and the current upload of each role
    ANALYSIS/uploads/DIGEST/NAME     each uploaded file that a field or a fit uses
    ANALYSIS/fits/N/request.json     what fit N was asked to be
    ANALYSIS/fits/N/fit.nc           the fit
    ANALYSIS/fits/N/summary.json     written last, so it marks the fit as finished

The JSON files hold values only. No stored text names a function to call.
"""

import json
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from irtformula.errors import StorageError
from irtformula.files import write_file

FORMAT_VERSION = 1
ANALYSIS_FILE = "analysis.json"
_FORMAT_FILE = "irtformula-app.json"
_SUBDIRECTORY = "irtformula-analyses"
_IDENTIFIER = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}")


class Store:
    """Creates or opens the directory of analyses, and makes it accessible to its owner alone.

    A `directory` that holds other files keeps its permissions, and gets a subdirectory.
    """

    def __init__(self, directory: Path | None = None) -> None:
        root = (directory or user_data_path("irtformula", False) / "analyses").absolute()
        try:
            if root.is_dir() and not (root / _FORMAT_FILE).exists() and any(root.iterdir()):
                root /= _SUBDIRECTORY
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if hasattr(os, "geteuid") and root.stat().st_uid != os.geteuid():
                raise StorageError(f"{root} belongs to another user. Choose another directory.")
            root.chmod(0o700)
        except OSError as error:
            raise StorageError(
                f"Cannot keep analyses in {root}: {error.strerror}. Choose another directory."
            ) from None
        self.directory = root
        self.launch_file = root / "open.html"
        """Redirects to the running app, so that its token is on no browser's command line."""
        self._validate_format()

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Exclude a second app, which would overwrite this one's files."""
        try:
            acquired = FileLock(self.directory / "lock", blocking=False).acquire()
        except Timeout:
            raise StorageError(
                f"Another irtformula app is using {self.directory}. Open {self.launch_file} in a "
                "browser to reach it, or name another directory."
            ) from None
        with acquired:
            yield

    def list_analyses(self) -> list[Path]:
        """Return the directory of each stored analysis, the most recently used first."""
        files = self.directory.glob(f"*/{ANALYSIS_FILE}")
        ordered = sorted(files, key=lambda file: file.stat().st_mtime_ns, reverse=True)
        return [file.parent for file in ordered if _IDENTIFIER.fullmatch(file.parent.name)]

    def allocate_directory(self) -> Path:
        """Return the path for a new analysis. Its first upload creates the directory."""
        return self.directory / f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"

    def _validate_format(self) -> None:
        path = self.directory / _FORMAT_FILE
        if not path.exists():
            write_json(path, {"format": "irtformula-app", "version": FORMAT_VERSION})
        with read_json(path) as content:
            if content["version"] > FORMAT_VERSION:
                raise StorageError(
                    f"{self.directory} has format version {content['version']}, and this "
                    f"irtformula reads up to {FORMAT_VERSION}. Upgrade irtformula, or name "
                    "another directory."
                )


def write_json(path: Path, content: Any) -> None:
    write_file(path, json.dumps(content, indent=1).encode() + b"\n")


@contextmanager
def read_json(path: Path) -> Iterator[Any]:
    """Yield the parsed file. A missing key or wrong type in the block becomes a StorageError."""
    try:
        yield json.loads(path.read_bytes())
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise StorageError(f"{path} is damaged ({error!r}). Restore it from a backup.") from None


def delete_directory(directory: Path) -> None:
    try:
        shutil.rmtree(directory)
    except FileNotFoundError:
        pass
    except OSError as error:
        raise StorageError(f"Cannot delete {error.filename}: {error.strerror}.") from None
