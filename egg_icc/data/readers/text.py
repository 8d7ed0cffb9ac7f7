"""Text files as editors and spreadsheets save them."""

import os
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import chardet

from egg_icc.errors import InputError
from egg_icc.store.files import read_bytes

MAX_TEXT_BYTES = 256 * 2**20

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_NOT_WESTERN = re.compile(r"ï»¿|â€|[Â-Å][\xa0-\xbf\u0152-\u2122]|[^\x00-\x7f\xa0]{4}")  # UTF-8, or another script
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive, not a text file",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook; save it as .xlsx or CSV",
    b"\x1f\x8b": "compressed with gzip; unpack it",
    b"%PDF-": "a PDF, not a text file",
}


def read_text(path: str | os.PathLike[str], max_bytes: int = MAX_TEXT_BYTES) -> str:
    """A file's text, from UTF-8, UTF-16, UTF-32 or Windows-1252, with `\\n` for every kind of line end."""
    return as_text(path, read_bytes(path, max_bytes), None)


def as_text(path: str | os.PathLike[str], content: bytes, encoding: str | None) -> str:
    for start, what in _NOT_TEXT.items():
        if content.startswith(start):
            raise InputError(f"{path} is {what}")
    found = encoding or chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    unknown = f"{path}: the encoding is mixed, unknown or cut short; save it as UTF-8, or name it with --encoding"
    try:
        text = content.decode(found or "utf-8")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{path} is not in --encoding {encoding}: {error}" if encoding else unknown) from error
    if not encoding and found == "Windows-1252":
        if _NOT_WESTERN.search(text):
            raise InputError(unknown)
        print(f"{path} is not UTF-8, so it is read as Windows-1252; if it is not, give --encoding", file=sys.stderr)
    # Files that were joined have a byte-order mark each, and DOS ends a file with Ctrl-Z.
    text = re.sub(r"\r\n?", "\n", text).lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a")
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(f"{path}, line {line}: holds the control character {control[0]!r}, so it is not a text file")
    return unicodedata.normalize("NFC", text)


def folded(name: str) -> str:
    """The same for `Kite.`, `kite` and `ｋｉｔｅ`, as a Japanese keyboard types it."""
    narrow = re.sub("[！-～]", lambda wide: unicodedata.normalize("NFKC", wide[0]), name)
    return re.sub(r"(?<=[^\W\d])\.$", "", narrow.casefold())


def usual_spellings(names: Iterable[str], key: Callable[[str], str] = folded) -> dict[str, str]:
    """Each name, and the commonest of the names with the same `key`."""
    counts, usual = Counter(names), dict[str, str]()
    for name in sorted(counts, key=lambda name: (-counts[name], name.swapcase())):
        usual.setdefault(key(name), name)
    return {name: usual[key(name)] for name in counts}


def listed(names: Sequence[str], most: int = 6) -> str:
    """A list that stays short enough to read."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
