"""Data that ship with the package."""

import numpy as np
import pandas as pd

__all__ = ["lsat"]

# Counts of the patterns 00000 to 11111, with item 1 leftmost.
_LSAT_COUNTS = (
    *(3, 6, 2, 11, 1, 1, 3, 4, 1, 8, 0, 16, 0, 3, 2, 15),
    *(10, 29, 14, 81, 3, 28, 15, 80, 16, 56, 21, 173, 11, 61, 28, 298),
)


def lsat() -> pd.DataFrame:
    """1,000 examinees on five items of the Law School Admission Test, section 6.

    From the pattern counts of Bock and Lieberman (1970). The table is long, with the columns
    `person`, `item` and `response`.
    """
    patterns = np.repeat(np.arange(32), _LSAT_COUNTS)
    return pd.DataFrame(
        {
            "person": np.repeat(np.arange(1, len(patterns) + 1), 5),
            "item": np.tile([f"i{number}" for number in range(1, 6)], len(patterns)),
            "response": ((patterns[:, None] >> np.arange(4, -1, -1)) & 1).ravel(),
        }
    )
