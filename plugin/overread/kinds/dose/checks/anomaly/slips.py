"""The slips that people make at a keyboard, each run backwards from the value on record."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, combinations

import numpy as np
from numpy.typing import NDArray

from overread.kinds.dose import quantities as q
from overread.kinds.dose.checks.anomaly.peers import FEATURES

Array = NDArray[np.float64]

SLIP_PRIOR = 0.08
"""Of each of the seven slips, among all that can make a record unusual."""

_SHIFTS = {0.1: 0.35, 10.0: 0.35, 0.01: 0.16, 100.0: 0.08, 0.001: 0.03, 1000.0: 0.03}
_UNITS = {q.ACTIVITY: ("millicuries", q.MBQ_PER_MCI), q.WEIGHT: ("pounds", q.KG_PER_LB)}
_BECQUERELS_PRIOR = 0.005
_MAX_DIGITS = 8
"""A longer number was worked out, not typed."""
_READINGS = 3
_DIGIT_SLIPS = ("doubled-digit", "transposed-digits")
_REPEATED_DIGIT = re.compile(r"(\d)\1+")


@dataclass(frozen=True, slots=True)
class Slip:
    """One way in which each exam of a batch could have been mistyped."""

    cause: str
    columns: tuple[int, ...]
    meant: Array
    """The values of those columns before the slip; NaN where it cannot have happened."""
    chance: Array | float
    """The prior, times what the slip does to a density over logarithms."""


def slips(values: Array, typed_in: Array) -> Iterator[Slip]:
    """`typed_in` holds the size of the unit that each value was typed in, or NaN if it was not."""
    typed = np.where(np.isnan(typed_in), np.nan, values)
    columns = [int(c) for c in np.flatnonzero(~np.isnan(typed).all(axis=0))]
    share = SLIP_PRIOR / np.maximum((~np.isnan(typed)).sum(axis=1), 1)
    for column in columns:
        value, unit = typed[:, [column]], typed_in[:, [column]]
        for factor, chance in _SHIFTS.items():
            yield Slip("decimal-slip", (column,), value * factor, share * chance)
        figures = (value / unit)[:, 0]
        for cause, readings in zip(_DIGIT_SLIPS, _digit_readings(figures), strict=True):
            for meant, chances in readings:
                stretch = figures / meant
                yield Slip(cause, (column,), meant[:, None] * unit, share * chances * stretch)
        if FEATURES[column] in _UNITS:
            cause, size = _UNITS[FEATURES[column]]
            # In a column of mCi or pounds, the slip is to type MBq or kilograms.
            factor_back = np.where(unit == 1, size, np.where(unit == size, 1 / size, np.nan))
            yield Slip(cause, (column,), value * factor_back, SLIP_PRIOR)
        if FEATURES[column] == q.ACTIVITY:  # Copied from a PET header.
            meant_mbq = np.where(value > 1e6, value / unit / 1e6, np.nan)
            yield Slip("becquerels", (column,), meant_mbq, _BECQUERELS_PRIOR)
    for one, other in combinations(columns, 2):
        as_typed = (typed / typed_in)[:, [other, one]]
        meant = as_typed * typed_in[:, [one, other]]
        yield Slip("swapped-fields", (one, other), meant, share)


def _digit_readings(figures: Array) -> Array:
    """What could have been meant, and the chance of that very slip. Padded with NaN.

    By slip of a digit, by reading, by those two, and by figure.
    """
    distinct, where = np.unique(np.nan_to_num(figures), return_inverse=True)
    found = np.fromiter(chain.from_iterable(map(_readings, distinct.tolist())), np.float64)
    return found.reshape(-1, len(_DIGIT_SLIPS), _READINGS, 2)[where].transpose(1, 2, 3, 0)


@lru_cache(maxsize=1 << 16)
def _readings(number: float) -> tuple[float, ...]:
    whole, decimals = _digits(number)
    return *_padded(_undoubled(whole), decimals), *_padded(_untransposed(whole), decimals)


def _undoubled(whole: str) -> dict[str, float]:
    """A doubled decimal changes next to nothing, so only the whole part counts."""
    meant: dict[str, float] = {}
    for run in _REPEATED_DIGIT.finditer(whole):
        for extra in range(1, len(run[0])):
            shorter = whole[: run.start()] + whole[run.start() + extra :]
            meant[shorter] = (len(run[0]) - extra) / len(shorter) / 10 ** (extra - 1)
    return meant


def _untransposed(whole: str) -> dict[str, float]:
    meant: dict[str, float] = {}
    for at, chance in ((0, 0.7), (1, 0.3)):
        if at + 1 < len(whole) and whole[at] != whole[at + 1] and whole[1 - at] != "0":
            meant[whole[:at] + whole[at + 1] + whole[at] + whole[at + 2 :]] = chance
    if whole:  # 105 typed as 015 is stored as 15.
        meant[f"{whole[0]}0{whole[1:]}"] = 0.7
    return meant


def _digits(number: float) -> tuple[str, str]:
    whole, _, decimals = f"{number:.11g}".partition(".")
    typed = number >= 1 and (whole + decimals).isdigit() and len(whole + decimals) <= _MAX_DIGITS
    return (whole, decimals) if typed else ("", "")


def _padded(meant: dict[str, float], decimals: str) -> list[float]:
    readings: list[float] = []
    for whole, chance in meant.items():
        readings += float(f"{whole}.{decimals}"), chance
    return (readings + [np.nan] * 2 * _READINGS)[: 2 * _READINGS]
