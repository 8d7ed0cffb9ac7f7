"""Text files as editors and spreadsheets save them."""

import codecs
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from egg_icc.errors import InputError
from egg_icc.store.files import read_bytes

MAX_TEXT_BYTES = 256 * 2**20

# UTF-32 comes first because its little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive; save it as CSV or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b"\x1f\x8b": "compressed with gzip; unpack it",
    b"%PDF-": "a PDF, not a text file",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")
_UTF8_LETTER = re.compile(rb"\xc3[\x80-\xbf]|\xe2\x80[\x90-\xa6]")


def read_text(path: str | os.PathLike[str], max_bytes: int = MAX_TEXT_BYTES) -> str:
    """A file's text, from UTF-8, UTF-16, UTF-32 or Windows-1252, with `\\n` for every kind of line end."""
    content = read_bytes(path, max_bytes)
    for start, what in _NOT_TEXT.items():
        if content.startswith(start):
            raise InputError(f"{path} is {what}")
    text = _decode(path, content).replace("\r\n", "\n").replace("\r", "\n")
    # Files that were joined have a byte-order mark each, and DOS ends a file with Ctrl-Z.
    text = text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a")
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(f"{path}, line {line}: holds the control character {control[0]!r}, so it is not a text file")
    return unicodedata.normalize("NFC", text)


def usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """Each name, and the commonest of the names that differ from it only in letter case."""
    counts, usual = Counter(names), dict[str, str]()
    for name in sorted(counts, key=lambda name: (-counts[name], name.swapcase())):
        usual.setdefault(name.casefold(), name)
    return {name: usual[name.casefold()] for name in counts}


def _decode(path: str | os.PathLike[str], content: bytes) -> str:
    encoding = _encoding(content)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        # Reading UTF-8 with one stray byte as Windows-1252 would garble every other accent.
        if encoding == "utf-8" and not _UTF8_LETTER.search(content):
            try:
                return content.decode("cp1252")
            except UnicodeDecodeError:
                pass
        line = content[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise InputError(f"{path}, line {line}: the encoding is mixed, unknown or cut short; save as UTF-8") from error


def _encoding(content: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    # UTF-16 without a mark shows in the zero bytes of its Latin letters.
    even, odd = content[0:400:2], content[1:400:2]
    if odd.count(0) > len(odd) / 2 and even.count(0) < len(even) / 10:
        return "utf-16-le"
    if even.count(0) > len(even) / 2 and odd.count(0) < len(odd) / 10:
        return "utf-16-be"
    return "utf-8"
