"""Text files as editors and spreadsheets save them."""

import os
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from math import inf

import charset_normalizer

from egg_icc.errors import InputError
from egg_icc.store.files import read_bytes

MAX_TEXT_BYTES = 256 * 2**20

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_MOST_CHAOS = 0.2  # the library's own threshold
_PARTLY_UTF8 = re.compile(rb"\xef\xbb\xbf|\xe2\x80|[\xc2-\xc5][\x80-\xbf]")
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive, not a text file",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook; save it as .xlsx or CSV",
    b"\x1f\x8b": "compressed with gzip; unpack it",
    b"%PDF-": "a PDF, not a text file",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")


def read_text(path: str | os.PathLike[str], max_bytes: int = MAX_TEXT_BYTES) -> str:
    """A file's text, from UTF-8, UTF-16, UTF-32 or Windows-1252, with `\\n` for every kind of line end."""
    return as_text(path, read_bytes(path, max_bytes), None)


def as_text(path: str | os.PathLike[str], content: bytes, encoding: str | None) -> str:
    for start, what in _NOT_TEXT.items():
        if content.startswith(start):
            raise InputError(f"{path} is {what}")
    text = _decode(path, content, encoding).replace("\r\n", "\n").replace("\r", "\n")
    # Files that were joined have a byte-order mark each, and DOS ends a file with Ctrl-Z.
    text = text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a")
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(f"{path}, line {line}: holds the control character {control[0]!r}, so it is not a text file")
    return unicodedata.normalize("NFC", text)


def usual_spellings(names: Iterable[str], key: Callable[[str], str] = str.casefold) -> dict[str, str]:
    """Each name, and the commonest of the names with the same `key`: by default, but for letter case."""
    counts, usual = Counter(names), dict[str, str]()
    for name in sorted(counts, key=lambda name: (-counts[name], name.swapcase())):
        usual.setdefault(key(name), name)
    return {name: usual[key(name)] for name in counts}


def _decode(path: str | os.PathLike[str], content: bytes, encoding: str | None) -> str:
    if encoding is not None:
        try:
            return content.decode(encoding)
        except UnicodeError as error:
            raise InputError(f"{path} is not in --encoding {encoding}: {error}") from error
    readings = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False
    )
    # The library may rank a tidier reading above valid UTF-8, which is never an accident. UTF-16 has zero bytes.
    found = next(
        (one for one in readings if "utf_8" in one.could_be_from_charset and 0 not in content), readings.best()
    )
    if (
        found is None
        or (found.encoding == "cp1252" and _PARTLY_UTF8.search(content))
        or (found.chaos > _MOST_CHAOS and "utf_8" not in found.could_be_from_charset and not found.bom)
    ):
        raise InputError(
            f"{path}: the encoding is mixed, unknown or cut short; save it as UTF-8, or name it with --encoding"
        )
    if found.encoding == "cp1252" and not content.isascii():
        print(
            f"{path} is not UTF-8, so it is read as Windows-1252; if it is not that, give --encoding", file=sys.stderr
        )
    return str(found)
