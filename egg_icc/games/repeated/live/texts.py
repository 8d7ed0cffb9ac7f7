"""The researcher's own words for participants. They are shown as plain text."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from egg_icc.data.readers.text import as_text
from egg_icc.errors import InputError
from egg_icc.games.repeated.config import RepeatedConfig
from egg_icc.store.files import read_bytes, write_bytes

_MAX_BYTES = 2**18


@dataclass(frozen=True)
class Texts:
    """Each is empty if it was not given."""

    consent: str
    instructions: str

    @classmethod
    def of(cls, config: RepeatedConfig) -> "Texts":
        return cls(_read(config.consent, config.encoding), _read(config.instructions, config.encoding))

    @property
    def consent_file(self) -> str:
        return _file_name("consent", self.consent)

    @property
    def instructions_file(self) -> str:
        return _file_name("instructions", self.instructions)

    def keep(self, folder: Path) -> None:
        for name, text in ((self.consent_file, self.consent), (self.instructions_file, self.instructions)):
            if text:
                write_bytes(folder / name, f"{text}\n".encode())


def _file_name(kind: str, text: str) -> str:
    """Each wording has its own name."""
    return text and f"{kind}-{hashlib.sha256(text.encode()).hexdigest()[:8]}.txt"


def _read(path: str | None, encoding: str | None) -> str:
    if path is None:
        return ""
    text = as_text(path, read_bytes(path, _MAX_BYTES), encoding).strip()
    if not text:
        raise InputError(f"{path} is empty, so participants would see no text")
    if re.match(r"\{\\rtf|<!doctype html|<html", text, re.IGNORECASE):
        raise InputError(f"{path} is RTF or HTML, whose markup participants would see; save it as plain text")
    return text
