"""What EGG's games store of their rounds, as a table with the columns `input` and `message`."""

import io
import re
import zipfile
from typing import Any

import torch

from egg_icc.data.items import attribute_columns
from egg_icc.data.readers.packed import check_archive, check_cells
from egg_icc.data.readers.tables import Table
from egg_icc.errors import InputError

Dump = tuple[Table, str | None]
"""The table, and the end symbol of its messages."""

_ROUND = re.compile(r"([-\d.,e]+) -> [-\d.,e; ]+ -> ([\d,]+) -> .*")


class _Stored:
    """Takes the fields of an `Interaction`, whose own class is never imported."""


def is_torch_file(content: bytes) -> bool:
    try:
        return any(name.endswith("/data.pkl") for name in zipfile.ZipFile(io.BytesIO(content)).namelist())
    except (zipfile.BadZipFile, ValueError, OSError, NotImplementedError):
        return False


def parse_objects_dump(text: str, path: str) -> Dump | None:
    """The `.msg` files of objects_game. None if the text is not of that kind."""
    if not any(_ROUND.fullmatch(line.strip()) for line in text[: 2**16].split("\n")[:3]):
        return None
    check_cells(path, text.count(","))
    rounds = {
        number: _ROUND.fullmatch(line.strip()) for number, line in enumerate(text.split("\n"), 1) if " -> " in line
    }
    if broken := [number for number, found in rounds.items() if found is None]:
        raise InputError(f"{path}, line {broken[0]}: this is not a round as EGG's objects_game dumps it")
    columns = {
        name: [f"[{one[part]}]" for one in rounds.values() if one] for part, name in enumerate(("input", "message"), 1)
    }
    return Table(path, columns, [*rounds]), "0"


def read_interaction(path: str, content: bytes) -> Dump:
    """What `InteractionSaver` stored. Only tensors and plain values are loaded, so no code in the file is run."""
    check_archive(path, content)
    names = ("egg.core.interaction.Interaction", "egg_icc.engine.builtin.Interaction")
    try:
        with torch.serialization.safe_globals([(_Stored, name) for name in names]):
            fields = vars(torch.load(io.BytesIO(content), map_location="cpu", weights_only=True))
    except Exception as error:  # torch raises many kinds, depending on what it finds
        raise InputError(f"{path} is damaged, or holds more than an Interaction of tensors") from error
    inputs, message, lengths = (fields.get(name) for name in ("sender_input", "message", "message_length"))
    if not all(isinstance(x, torch.Tensor) and x.dim() and x.numel() for x in (inputs, message)):
        raise InputError(f"{path} has no sender_input or no message; the game's LoggingStrategy must store both")
    return _as_table(path, inputs, message, lengths)


def _as_table(path: str, inputs: Any, message: Any, lengths: Any) -> Dump:
    check_cells(path, inputs.numel() + message.numel() // 10)
    are_one_hot = message.is_floating_point() and message.dim() > 1 and ((message.sum(-1) - 1).abs() < 0.01).all()
    symbols = message.argmax(-1) if are_one_hot or (message % 1).any() else message.long()
    if len(symbols) != len(inputs):
        raise InputError(f"{path} has {len(inputs)} inputs, but {len(symbols)} messages")
    said = symbols.reshape(len(symbols), -1).tolist()
    if isinstance(lengths, torch.Tensor) and lengths.shape == (len(said),) and not (lengths % 1).any():
        said = [one[: int(length)] for one, length in zip(said, lengths.tolist(), strict=True)]
        ends = not any(0 in one[:-1] for one in said) and max(map(len, said)) > 1
    else:
        ends = lengths is not None  # a relaxed speaker has only expected lengths
    columns = {
        f"input_{place}": [*map(str, one.tolist())]
        for place, one in enumerate(attribute_columns(inputs.reshape(len(inputs), -1)))
    }
    return Table(
        path, columns | {"message": [*map(str, said)]}, [*range(1, len(said) + 1)], unit="round"
    ), "0" if ends else None
