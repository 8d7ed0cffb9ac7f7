"""Any source as a table. A file's content tells its format."""

import io
import os
import re
import warnings
import zipfile
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import torch

from egg_icc.data.readers.arrays import read_arrays
from egg_icc.data.readers.delimited import parse_delimited
from egg_icc.data.readers.dumps import OLDER_TORCH_FILE, read_interaction
from egg_icc.data.readers.frames import FRAME, read_stored_frame, table_in_memory
from egg_icc.data.readers.json_tables import AsRecord, is_json, parse_json
from egg_icc.data.readers.options import NO_COLUMNS, Choices, chosen, with_roles
from egg_icc.data.readers.tables import Table, column_name
from egg_icc.data.readers.text import MAX_TEXT_BYTES, as_text
from egg_icc.data.readers.typed import check_unpacked, read_parquet, read_workbook
from egg_icc.errors import InputError
from egg_icc.store.files import read_bytes

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | np.ndarray | torch.Tensor"

_BINARY = re.compile(rb"PK\x03\x04|PAR1[^\x00]*\x00|" + re.escape(OLDER_TORCH_FILE))
_CODE_FENCE = re.compile(r"\A```\w*(\n.*\n)```\s*\Z", re.DOTALL)


def read_table(
    source: Source,
    choices: Choices,
    encoding: str | None = None,
    known: Collection[str] = (),
    parse_own: Callable[[str, str], Table | None] = lambda text, path: None,
    as_record: AsRecord = list,
    missing: Collection[str] | None = None,
    read_stored: Callable[[str, bytes], Table] = read_interaction,
) -> Table:
    """`known` names help to find the header. `missing` are the spellings of no value, if not the usual ones.

    For a reader's own formats, `parse_own` gets the first look at text, and `as_record` names the values of JSON rows.
    `read_stored` reads what torch saved.
    """
    named = [theirs for role, theirs in choices if role not in NO_COLUMNS]
    known = [*known, *(column_name(name) for theirs in named for name in (theirs, *theirs.split(",")))]
    if not isinstance(source, str | os.PathLike):
        table = table_in_memory(source)
    elif (path := os.fspath(source)).lower().endswith((".npy", ".npz")):
        table = read_arrays(path)
    elif path.endswith(FRAME):
        table = read_stored_frame(path)
    elif _BINARY.match(content := read_bytes(path, MAX_TEXT_BYTES)):
        table = _read_binary(path, content, chosen(choices, "sheet"), known) or read_stored(path, content)
    else:
        text = _CODE_FENCE.sub(r"\1", as_text(path, content, encoding))
        if (own := parse_own(text, path)) is not None:
            table = own
        elif is_json(text, path) or chosen(choices, "key"):
            table = parse_json(text, path, as_record, chosen(choices, "key"))
        else:
            table = parse_delimited(text, path, known)
    return with_roles(table if missing is None else replace(table, missing=missing), choices)


def _read_binary(path: str, content: bytes, sheets: list[str], known: Collection[str]) -> Table | None:
    """None for a file that torch saved."""
    if content.startswith(OLDER_TORCH_FILE):
        return None
    try:
        if content.startswith(b"PAR1"):
            return read_parquet(path, content)
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        check_unpacked(path, sum(member.file_size for member in members))  # zipfile unpacks no more than they declare
        if any(member.filename.endswith("/data.pkl") for member in members):
            return None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles, which we do not read
            return read_workbook(path, content, sheets, known)
    except InputError:
        raise
    except Exception as error:  # these libraries raise many kinds, depending on where the damage is
        raise InputError(f"{path} is cut short, damaged, or neither an .xlsx workbook nor Parquet") from error
