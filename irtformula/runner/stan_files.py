"""Stan's JSON format for data and initial values."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson


def to_json(values: Mapping[str, Any]) -> bytes:
    """Numbers and arrays by name, as CmdStan reads them."""
    return orjson.dumps(
        {name: _jsonable(value) for name, value in values.items()},
        option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_SORT_KEYS,
    )


def _jsonable(value: Any) -> Any:
    array = np.asarray(value)
    array = np.asarray(array, np.int64 if array.dtype.kind in "biu" else np.float64, order="C")
    if array.ndim and array.size and np.isfinite(array).all():
        return array
    # orjson would write null for an infinity, where Stan expects the standard library's spelling.
    return orjson.Fragment(json.dumps(array.tolist()))
