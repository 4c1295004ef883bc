"""What a command may write over."""

import os
from collections.abc import Iterable
from pathlib import Path

from irtformula.errors import StorageError
from irtformula.files import refuse_to_overwrite, require_file_or_nothing


def claim(outputs: Iterable[Path], inputs: Iterable[object], overwrite: bool) -> None:
    """Refuse outputs that exist, unless `overwrite`; and those that are inputs, whatever it says.

    `inputs` may hold any arguments. Those that name no file are passed over.
    """
    present = [path for path in outputs if os.path.lexists(path)]
    named = [os.path.expanduser(each) for each in inputs if isinstance(each, str | Path)]
    sources = list(filter(os.path.isfile, named))
    for path in filter(os.path.exists, present):
        require_file_or_nothing(path)
        if any(os.path.samefile(path, source) for source in sources):
            raise StorageError(f"The results would replace the input {path}. Pass another --out.")
    if not overwrite:
        refuse_to_overwrite(present, "overwrite")
