"""The rule that recognises a conventional missing code, such as -99 or 999, among numbers."""

import numpy as np

_MIN_GAP = 4
_MAGNITUDES = [
    code
    for digit_count in range(2, 10)
    for code in (
        *(10**digit_count - offset for offset in (1, 2, 3)),
        *(int(digit * digit_count) for digit in "78"),
    )
]
_CONVENTIONAL_CODES = [9, -1, -7, -8, -9, -66, *_MAGNITUDES, *(-code for code in _MAGNITUDES)]


def find_missing_codes(values: np.ndarray) -> list[int]:
    """Return the conventional missing codes that lie far outside the other distinct `values`.

    A code is far outside if its distance from the other values is at least their range and at
    least `_MIN_GAP`, or if it is below -1 and no other value is negative.
    """
    values = np.sort(values[np.isfinite(values)])
    # 7 and 8 are codes only in the convention 7, 8, 9.
    is_code = np.isin(values, _CONVENTIONAL_CODES + [7, 8] * (9 in values))
    if not is_code.any():
        return []
    if is_code.all():
        is_code[np.abs(values).argmin()] = False
    while True:
        regular = values[~is_code]
        low, high = regular[0], regular[-1]
        min_gap = max(high - low, _MIN_GAP)
        is_outside = (
            (values >= high + min_gap)
            | ((values <= low - min_gap) & ((values < 0) | (values > 9)))
            | ((values < -1) & (low >= 0))
        )
        if len(regular) == 1:
            is_outside &= np.abs(values) > 9
        # Candidates close to the regular values are regular too, and extend their range.
        if not (is_code & ~is_outside).any():
            return [int(code) for code in values[is_code]]
        is_code &= is_outside
