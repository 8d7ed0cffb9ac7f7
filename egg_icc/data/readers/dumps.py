"""What EGG's games store of their rounds, as a table of inputs and messages."""

import io
import re
from dataclasses import replace
from typing import Any

import torch

from egg_icc.data.items import attribute_columns
from egg_icc.data.readers.tables import Column, Table, check_cells
from egg_icc.data.readers.typed import table_of_columns, typed_column
from egg_icc.errors import InputError

_ROUND = re.compile(r"([-\d.,e]+) -> [-\d.,e; ]+ -> ([\d,]+) -> .*")
_INTERACTIONS = ("egg.core.interaction.Interaction", "egg_icc.engine.builtin.Interaction")


class _Stored:
    """Takes the fields of an `Interaction`, whose own class is never imported."""


def parse_objects_dump(text: str, path: str) -> Table | None:
    """The `.msg` files of objects_game. None if the text is not of that kind."""
    if not any(_ROUND.fullmatch(line.strip()) for line in text[: 2**16].split("\n")[:3]):
        return None
    check_cells(path, text.count(","))
    rounds = {n: _ROUND.fullmatch(line.strip()) for n, line in enumerate(text.split("\n"), 1) if " -> " in line}
    if broken := [number for number, found in rounds.items() if found is None]:
        raise InputError(f"{path}, line {broken[0]}: this is not a round as EGG's objects_game dumps it")
    inputs = Column("input", [f"[{found[1]}]" for found in rounds.values() if found])
    messages = typed_column("message", [found[2].split(",") for found in rounds.values() if found])
    return Table(path, [inputs, messages], [*rounds], eos="0")


def read_interaction(path: str, content: bytes) -> Table:
    """What `InteractionSaver` stored. Only tensors and plain values are loaded, so no code in the file is run."""
    try:
        with torch.serialization.safe_globals([(_Stored, name) for name in _INTERACTIONS]):
            fields: Any = vars(torch.load(io.BytesIO(content), map_location="cpu", weights_only=True))
    except Exception as error:  # torch raises many kinds, depending on what it finds
        raise InputError(f"{path} is damaged, or holds more than an Interaction of tensors") from error
    inputs, message, lengths = (fields.get(name) for name in ("sender_input", "message", "message_length"))
    if not all(isinstance(x, torch.Tensor) and x.dim() and x.numel() for x in (inputs, message)):
        raise InputError(f"{path} has no sender_input or no message; the game's LoggingStrategy must store both")
    check_cells(path, inputs.numel() + message.numel() // 10)
    are_one_hot = message.is_floating_point() and message.dim() > 1 and ((message.sum(-1) - 1).abs() < 0.01).all()
    symbols = message.argmax(-1) if are_one_hot or (message % 1).any() else message.long()
    if len(symbols) != len(inputs):
        raise InputError(f"{path} has {len(inputs)} inputs, but {len(symbols)} messages")
    said, has_end = symbols.reshape(len(symbols), -1).tolist(), lengths is not None
    # A relaxed speaker has only expected lengths, which are not whole.
    if isinstance(lengths, torch.Tensor) and lengths.shape == (len(said),) and not (lengths % 1).any():
        said = [one[: int(length)] for one, length in zip(said, lengths.tolist(), strict=True)]
        has_end = not any(0 in one[:-1] for one in said) and max(map(len, said)) > 1
    attributes = enumerate(attribute_columns(inputs.reshape(len(inputs), -1)))
    columns = [typed_column(f"input_{place}", values.tolist()) for place, values in attributes]
    table = table_of_columns(path, [*columns, typed_column("message", said)])
    return replace(table, unit="round", eos="0" if has_end else None)
