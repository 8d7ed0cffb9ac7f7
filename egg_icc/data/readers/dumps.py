"""What EGG's games store of their rounds, as a table of inputs and messages."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from egg_icc.data.layouts import MeaningRows, logged_messages, read_layout
from egg_icc.data.readers.delimited import is_named_as_table
from egg_icc.data.readers.tables import Column, Table, check_cells
from egg_icc.data.readers.typed import table_of_columns, typed_column
from egg_icc.errors import InputError

OLDER_TORCH_FILE = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46"

_ROUND = re.compile(r"([-\d.,e]+) -> [-\d.,e; ]+ -> ([\d,]+) -> .*")
_CLASSES = ["egg.core.interaction.Interaction", "egg_icc.engine.builtin.Interaction", "numpy.ndarray", "numpy.dtype"]
_CLASSES += [f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("_reconstruct", "scalar")]


class _Inert:
    """Stands in for each of those, so that none is imported or called."""

    def __init__(self, *_: Any) -> None: ...

    def __setstate__(self, state: Any) -> None:
        self.state = state


def parse_dump(text: str, path: str) -> Table | None:
    """Lines of symbols, or a `.msg` file of objects_game. None if the text is neither."""
    has_header = bool(re.match(r"message\s*\n", text)) and not is_named_as_table(path)
    if has_header or re.fullmatch(r"[0-9 \r\n]+", text):
        lines = [line.strip() for line in text.rstrip().splitlines()][has_header:]
        return Table(path, [Column("message", lines)], range(1 + has_header, len(lines) + 1 + has_header))
    if not any(_ROUND.fullmatch(line.strip()) for line in text[: 2**16].split("\n")[:3]):
        return None
    check_cells(path, text.count(","))
    rounds = {n: _ROUND.fullmatch(line.strip()) for n, line in enumerate(text.split("\n"), 1) if " -> " in line}
    if broken := [number for number, found in rounds.items() if found is None]:
        raise InputError(f"{path}, line {broken[0]}: this is not a round as EGG's objects_game dumps it")
    inputs = Column("input", [f"[{found[1]}]" for found in rounds.values() if found])
    messages = typed_column("message", [found[2].split(",") for found in rounds.values() if found])
    return Table(path, [inputs, messages], [*rounds], eos="0")


def read_interaction(path: str, content: bytes, widths: Sequence[int] = (), rows: MeaningRows = None) -> Table:
    """What `InteractionSaver` stored. Only tensors and plain values are loaded, so no code in the file is run."""
    try:
        with torch.serialization.safe_globals([(_Inert, name) for name in _CLASSES]):
            fields: Any = {**torch.load(io.BytesIO(content), map_location="cpu", weights_only=True).state}
    except Exception as error:  # torch raises many kinds, depending on what it finds
        found = re.search(r"GLOBAL (\S+)", str(error))
        cause = f"holds more than an Interaction of tensors: {found[1]}" if found else "is damaged, or no Interaction"
        raise InputError(f"{path} {cause}") from error
    inputs, message, lengths = (fields.get(name) for name in ("sender_input", "message", "message_length"))
    if not all(isinstance(x, torch.Tensor) and x.dim() and x.numel() for x in (inputs, message)):
        raise InputError(f"{path} has no tensor as its sender_input or message; the LoggingStrategy must store both")
    check_cells(path, inputs.numel() + message.numel() // 10)
    if len(message) != len(inputs):
        raise InputError(f"{path} has {len(inputs)} inputs, but {len(message)} messages")
    attributes, layout = read_layout(inputs, widths, rows)
    said, has_end = logged_messages(message, lengths)
    columns = [typed_column(f"input_{place}", values.tolist()) for place, values in enumerate(attributes)]
    table = table_of_columns(path, [*columns, typed_column("message", said)])
    return replace(table, unit="round", eos="0" if has_end else None, notes=[f"sender_input is read as {layout}"])
