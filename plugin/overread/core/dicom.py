"""Read-only access to a DICOM data set, converting only the values that are asked for.

pydicom supplies the dictionary and the character sets. Its own parser is not used here for two
reasons: it spends two seconds building objects for a large dose report, and it returns what it has
of a truncated file without a word, which could leave a "passed" resting on half a plan.
"""

import logging
import warnings
import zlib
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import repeat
from math import isfinite
from struct import Struct

import numpy as np
from pydicom import charset, datadict, uid, valuerep

# pydicom's warnings quote the values that it dislikes, and those may name a patient.
warnings.filterwarnings("ignore", module="pydicom")
logging.getLogger("pydicom").propagate = False

MAX_DEPTH = 32
MAX_BYTES = 1 << 30
MAX_INFLATED_BYTES = 256 << 20
MAX_VALUE_BYTES = 16 << 20
"""Of one value that is read, the pixel data apart."""
MAX_PARTS = 3_000_000
"""Elements, items and their ends, of those that are read. Each takes up to 200 bytes of memory."""

_ITEM, _ITEM_END, _SEQUENCE_END = 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD
_DELIMITERS = 0xFFFE
_UNDEFINED = 0xFFFFFFFF
_PIXEL_DATA = 0x7FE00010
_CHARACTER_SET = 0x00080005
_ESCAPE = 0x1B
_VRS = frozenset(vr.value.encode() for vr in valuerep.STANDARD_VR)
_LONG_VRS = frozenset(vr.value.encode() for vr in valuerep.EXPLICIT_VR_LENGTH_32)
_BINARY = {"FL": "f4", "FD": "f8", "OF": "f4", "OD": "f8", "US": "u2", "SS": "i2", "UL": "u4"}
_BINARY |= {"SL": "i4", "US or SS": "u2"}
_HEADERS = {o: [Struct(o + form).unpack_from for form in ("HH2sH", "HHL", "L")] for o in "<>"}

Key = str | int
"""A keyword such as `BeamMeterset`, or a tag as one number, for private elements."""


class DicomError(ValueError):
    """The bytes or one value cannot be read. The message names the element, never its value."""


class NotDicomError(DicomError):
    """The bytes are no DICOM data set at all."""


@dataclass(frozen=True, slots=True)
class _Encoding:
    explicit: bool
    order: str = "<"
    character_sets: tuple[str, ...] = ()


class Item:
    """A data set, or one item of a sequence. An empty element reads as an absent one."""

    __slots__ = ("_depth", "_elements", "_encoding", "_parts", "content")

    def __init__(
        self, content: bytes, encoding: _Encoding, depth: int, parts: Iterator[None]
    ) -> None:
        self.content = content
        """The whole file (inflated, if it was deflated), for handing to a pixel decoder."""
        self._encoding = encoding
        self._depth = depth
        self._parts = parts
        """What is left of `MAX_PARTS`, shared by the whole file."""
        self._elements: dict[int, tuple[bytes, int, int] | list[Item]] = {}

    def __contains__(self, key: Key) -> bool:
        return _tag(key) in self._elements

    def raw(self, key: Key) -> bytes:
        """The value as stored, for converting many elements in one call."""
        element = self._elements.get(_tag(key))
        if not isinstance(element, tuple):
            return b""
        _, start, end = element
        if end - start > MAX_VALUE_BYTES and _tag(key) != _PIXEL_DATA:
            raise DicomError(f"{name_of(key)} is over the limit of {MAX_VALUE_BYTES >> 20} MB.")
        return self.content[start:end]

    def text(self, key: Key) -> str | None:
        raw = self.raw(key)
        if raw.isascii() and _ESCAPE not in raw:
            text = raw.decode()
        else:
            encodings = charset.convert_encodings(list(self._encoding.character_sets))
            text = charset.decode_bytes(raw, encodings, valuerep.TEXT_VR_DELIMS)
        return text.strip(" \0") or None

    def texts(self, key: Key) -> list[str]:
        text = self.text(key)
        return [part.strip() for part in text.split("\\")] if text else []

    def numbers(self, key: Key) -> "array[float] | None":
        """All values of a numeric element. Raises `DicomError` unless each is a finite number."""
        tag = _tag(key)
        element = self._elements.get(tag)
        if not isinstance(element, tuple):
            return None
        raw, binary = self.raw(tag), _binary_type(tag, element[0])
        if not (raw if binary else raw.strip(b" \0\\")):
            return None
        try:
            if binary:
                values = np.frombuffer(raw, self._encoding.order + binary).tolist()
            else:
                values = list(map(float, raw.rstrip(b"\0").split(b"\\")))
        except ValueError:
            raise DicomError(f"{name_of(key)} is not a number.") from None
        if not all(map(isfinite, values)):
            raise DicomError(f"{name_of(key)} is not a finite number.")
        return array("d", values)

    def number(self, key: Key) -> float | None:
        values = self.numbers(key)
        if values and len(values) > 1:
            raise DicomError(f"{name_of(key)} holds {len(values)} numbers where one is expected.")
        return values[0] if values else None

    def integer(self, key: Key) -> int | None:
        value = self.number(key)
        return None if value is None else round(value)

    def items(self, key: Key) -> "list[Item]":
        tag = _tag(key)
        element = self._elements.get(tag, [])
        if isinstance(element, tuple):
            element = self._elements[tag] = self._read_sequence(tag, *element)[0]
        return element

    def first(self, key: Key) -> "Item | None":
        items = self.items(key)
        return items[0] if items else None

    def _read_elements(self, at: int, end: int, delimited: bool, until: int = _UNDEFINED) -> int:
        content, elements, explicit = self.content, self._elements, self._encoding.explicit
        explicit_header, implicit_header, long_length = _HEADERS[self._encoding.order]
        for _ in self._parts:
            if at + 8 > end:
                break
            if explicit:
                group, number, vr, length = explicit_header(content, at)
            # Delimiters have no VR, and some writers drop it inside sequences.
            if not explicit or vr not in _VRS:
                vr = b""
                group, number, length = implicit_header(content, at)
            tag = group << 16 | number
            if tag > until or group == _DELIMITERS:
                if tag == _ITEM_END and (delimited or at + 8 == end):
                    return at + 8
                if tag > until:
                    return at
                # To stop here would drop the rest without a word.
                raise DicomError("The file is damaged: it has a delimiter where nothing ends.")
            at += 8
            if vr and vr in _LONG_VRS:
                if at + 4 > end:
                    raise _cut_short(tag)
                (length,) = long_length(content, at)
                at += 4
            if length == _UNDEFINED:
                elements[tag], at = self._read_sequence(tag, vr, at, end, delimited=True)
            elif at + length > end:
                raise _cut_short(tag)
            else:
                elements[tag] = (vr, at, at + length)
                at += length
                if tag == _CHARACTER_SET:
                    sets = tuple(self.raw(tag).decode("latin-1").strip(" \0").split("\\"))
                    self._encoding = replace(self._encoding, character_sets=sets)
        else:
            raise _too_many_parts()
        if delimited or (at < end and content[at:end].strip(b"\0")):
            raise DicomError("The file is cut short or damaged: an element is incomplete.")
        return end

    def _read_sequence(
        self, tag: int, vr: bytes, at: int, end: int, delimited: bool = False
    ) -> "tuple[list[Item], int]":
        if self._depth >= MAX_DEPTH:
            raise DicomError(f"Sequences are nested deeper than the limit of {MAX_DEPTH}.")
        encoding = self._encoding
        if vr == b"UN":  # PS3.5 6.2.2: its content is implicit little endian.
            encoding = replace(encoding, explicit=False, order="<")
        header, content, parts = _HEADERS[encoding.order][1], self.content, self._parts
        items: list[Item] = []
        for _ in parts:
            if at + 8 > end:
                break
            group, number, length = header(content, at)
            at += 8
            marker = group << 16 | number
            if marker == _SEQUENCE_END:
                return items, at
            if marker != _ITEM:
                raise DicomError(f"{name_of(tag)} is damaged: it holds something that is no item.")
            open_ended = length == _UNDEFINED
            stop = end if open_ended else at + length
            if stop > end:
                raise _cut_short(tag)
            if tag != _PIXEL_DATA:  # Whose items are compressed fragments.
                items.append(item := Item(content, encoding, self._depth + 1, parts))
                reached = item._read_elements(at, stop, open_ended)
                stop = reached if open_ended else stop
            at = stop
        else:
            raise _too_many_parts()
        if delimited or at != end:
            raise _cut_short(tag)
        return items, at


def parse(content: bytes, until: Key = _UNDEFINED) -> Item:
    """A DICOM file, with or without its preamble, up to and including the element `until`."""
    check_size(len(content))
    at = 132 if content[128:132] == b"DICM" else 0
    if at == 0 and content[:2] not in (b"\x02\x00", b"\x08\x00"):
        raise NotDicomError("This is not a DICOM file.")
    parts = repeat(None, MAX_PARTS)
    meta = Item(content, _Encoding(explicit=True), 0, parts)
    at = meta._read_elements(at, len(content), False, until=0x0002FFFF)
    syntax = meta.text("TransferSyntaxUID")
    body = content
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        body, at = _inflate(content[at:]), 0
    # The first element decides, as files are sometimes labelled with the wrong syntax.
    explicit = body[at + 4 : at + 6] in _VRS
    order = ">" if syntax == uid.ExplicitVRBigEndian else "<"
    dataset = Item(body, _Encoding(explicit, order), 0, parts)
    dataset._read_elements(at, len(body), False, _tag(until))
    if body is content:
        dataset._elements.update(meta._elements)
    return dataset


def check_size(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise DicomError(f"The file is larger than the limit of {MAX_BYTES >> 20} MB.")


def name_of(key: Key) -> str:
    tag = _tag(key)
    number = f"({tag >> 16:04X},{tag & 0xFFFF:04X})"
    known = datadict.dictionary_has_tag(tag)
    return f"{datadict.dictionary_description(tag)} {number}" if known else f"Element {number}"


def _inflate(deflated: bytes) -> bytes:
    stream = zlib.decompressobj(-zlib.MAX_WBITS)
    try:
        body = stream.decompress(deflated, MAX_INFLATED_BYTES + 1)
    except zlib.error:
        raise DicomError("The deflated data set is damaged.") from None
    if len(body) > MAX_INFLATED_BYTES:
        raise DicomError(f"The data set inflates past the limit of {MAX_INFLATED_BYTES >> 20} MB.")
    if not stream.eof:
        raise DicomError("The deflated data set is cut short.")
    return body


def _too_many_parts() -> ValueError:
    """No `DicomError`, which a reader may take for one bad value and go on."""
    return ValueError(f"The file has more than the limit of {MAX_PARTS:,} elements and items.")


def _cut_short(tag: int) -> DicomError:
    return DicomError(f"The file is cut short or damaged inside {name_of(tag)}.")


@cache
def _tag(key: Key) -> int:
    return key if isinstance(key, int) else datadict.keyword_dict[key]


@cache
def _binary_type(tag: int, vr: bytes) -> str | None:
    unstated = vr in (b"", b"UN") and datadict.dictionary_has_tag(tag)
    return _BINARY.get(datadict.dictionary_VR(tag) if unstated else vr.decode())
