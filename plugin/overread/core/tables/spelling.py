"""Numbers and dates as people type them. Each function raises `ValueError` with the cause."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import lru_cache

_NUMBER = re.compile(r"([-+]?(?:\d[\d.,' ]*?|[.,]\d+)(?:e[-+]?\d+)?) ?((?:[^\W\d]|%).*)?", re.I)
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+(?:\{mark}\d*)?")
    for mark, other in (".,", ",.")
}
_CLOCK = re.compile(
    r"[ t,]+(\d\d?:\d\d)(?:(:\d\d)(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)? ?(?:z|utc|gmt|[-+][\d:]+)?$"
)
_ORNAMENT = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)|(?<=[a-z]{3})[a-z]+|[-/.,年月日]"
)
"""What is left without these is three numbers, or two and the first letters of a month."""
_SERIAL = re.compile(r"[2-6]\d{4}(?:[.,]\d+)?")
_SERIAL_ORIGIN = datetime(1899, 12, 30)


def _plain(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The marks that these cells prove to be decimal: 12,5 does, and 1,250 does not."""
    numbers = (_NUMBER.fullmatch(_plain(text)) for text in texts)
    marks = {_evident_mark(number[1]) for number in numbers if number}
    return {mark for mark in marks if mark}


def _evident_mark(digits: str) -> str | None:
    last = max(digits.rfind("."), digits.rfind(","))
    if last < 0 or _EITHER_WAY.fullmatch(digits):
        return None
    if digits.count(mark := digits[last]) == 1:
        return mark
    other = "," if mark == "." else "."
    return other if _GROUPED[other].fullmatch(digits) else None


def could_be_grouped(text: str) -> bool:
    number = _NUMBER.fullmatch(_plain(text))
    return bool(number and _EITHER_WAY.fullmatch(number[1]))


def number_and_unit(text: str, mark: str | None) -> tuple[float, str]:
    """`mark` is the table's decimal mark, needed only for a number that reads both ways."""
    number = _NUMBER.fullmatch(_plain(text))
    if not number:
        raise ValueError("is not a number")
    digits = number[1].strip()
    if _EITHER_WAY.fullmatch(digits) and mark is None:
        raise ValueError(
            "could have decimals or thousands; say which with --decimal-mark or Tables.DecimalMark"
        )
    mark = _evident_mark(digits) or mark or "."
    if _GROUPED[mark].fullmatch(digits):
        digits = re.sub(rf"[^-\d\{mark}]", "", digits)
    with suppress(ValueError):
        if math.isfinite(value := float(digits.replace(mark, "."))):
            return value, number[2] or ""
    raise ValueError("is not a number")


def date_orders(texts: Iterable[str]) -> set[str]:
    """The orders that these cells prove: 23/02/2024 is `dmy`."""
    readings = (_readings(_CLOCK.sub("", _plain(text).lower())) for text in texts)
    return {order for found in readings if len(found) == 1 for order in found} - {"plain"}


def moment(text: str, order: str | None) -> datetime:
    """On the writer's own clock. `order` is needed only for a date that reads both ways."""
    text = _plain(text)
    with suppress(ValueError):
        return datetime.fromisoformat(text).replace(tzinfo=None)
    if _SERIAL.fullmatch(text):
        return _SERIAL_ORIGIN + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    clock = _CLOCK.search(text := text.lower())
    readings = _readings(day := text[: clock.start()] if clock else text)
    if len(set(readings.values())) > 1:
        if not (order := order or ("dmy" if "." in day else None)):
            raise ValueError(
                "could have the day or the month first;"
                " say which with --date-order or Tables.DateOrder"
            )
        readings = {order: readings[order]}
    with suppress(ValueError, StopIteration):
        return datetime.combine(
            next(iter(readings.values())), _time(*clock.groups()) if clock else time()
        )
    raise ValueError("is not a date")


@lru_cache(maxsize=1 << 14)
def _readings(day: str) -> dict[str, date]:
    """Each date that it could be: under `dmy`, `mdy`, or `plain` if its order cannot be doubted."""
    words = " ".join(_ORNAMENT.sub(" ", day).split())
    month = "%m" if words.replace(" ", "").isdigit() else "%b"
    year = "%Y" if words[-4:].isdigit() else "%y"
    formats = {"dmy": f"%d {month} {year}", "mdy": f"{month} %d {year}", "plain": f"%Y {month} %d"}
    found = {}
    for order, spelling in formats.items():
        with suppress(ValueError):
            found[order if month == "%m" else "plain"] = datetime.strptime(words, spelling).date()
    return found


@lru_cache(maxsize=1 << 12)
def _time(hour_and_minute: str, seconds: str | None, half: str | None) -> time:
    clock = time.fromisoformat(hour_and_minute.zfill(5) + (seconds or ""))
    return clock.replace(hour=clock.hour % 12 + 12 * (half == "p")) if half else clock
