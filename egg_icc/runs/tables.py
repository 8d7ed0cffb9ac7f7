"""A run's messages and cross-play as tables."""

import re
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import torch

from egg_icc.agents.channel import until_end
from egg_icc.engine import builtin
from egg_icc.errors import InputError
from egg_icc.metrics.messages import as_messages
from egg_icc.runs.config import MESSAGES
from egg_icc.runs.randomness import seeded_globals
from egg_icc.runs.run import Run
from egg_icc.runs.setup import Setup
from egg_icc.store.tables import to_csv, write_csv

if TYPE_CHECKING:  # training writes `messages.csv`, and should not wait for pandas
    import pandas as pd

_CPU = torch.device("cpu")


def write_messages(run: Run) -> None:
    said = _symbols_by_speaker(run)
    columns = [_as_texts(messages) for messages in said.values()]
    rows = zip(run.items.all.names, run.items.parts, *columns, strict=True)
    write_csv(run.folder / MESSAGES, to_csv(["item", "split", *said], rows))


def item_message_table(run: Run) -> "pd.DataFrame":
    """A row for each speaker and item: `item`, `split`, `speaker`, `message`, `length`, and the attributes."""
    import pandas as pd

    items = run.items.all
    tables = []
    for speaker, messages in _symbols_by_speaker(run).items():
        columns: dict[str, Any] = {
            "item": items.names,
            "split": run.items.parts,
            "speaker": speaker,
            "message": _as_texts(messages),
            "length": [len(message) for message in messages],
        }
        if items.frequencies is not None:
            columns["frequency"] = items.frequencies.numpy()
        for name, values in items.columns().items():
            columns[f"{name}_attribute" if name in columns else name] = values
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def logged_message_table(run: Run, setup: Setup) -> "pd.DataFrame":
    """A row for each round that the game logs: its `split`, `message` and `length`, and its `label` and `aux`."""
    import pandas as pd

    parts = {"train": setup.train_data, "val": setup.validation_data, "test": setup.test_data}
    tables = []
    for split, batches in parts.items():
        if batches is None:
            continue
        with seeded_globals(run.config.random_seed, _CPU):
            _, logs = builtin.Trainer(run.game, None, (), batches, [], _CPU).eval()
        if logs.message is None:
            raise InputError(f"the {run.config.GAME} game logs no message in its Interaction")
        tables.append(pd.DataFrame({"split": split, **_logged_columns(logs)}))
    return pd.concat(tables, ignore_index=True)


def _logged_columns(logs: Any) -> dict[str, Any]:
    messages = as_messages(logs.message).lists()

    def has_one_value_a_round(values: Any) -> bool:
        return isinstance(values, torch.Tensor) and values.shape == (len(messages),)

    if has_one_value_a_round(logs.message_length):
        lengths = logs.message_length.tolist()
        messages = [message[: round(length)] for message, length in zip(messages, lengths, strict=True)]
    columns = {"message": _as_texts(messages), "length": [len(message) for message in messages]}
    for name, values in {"label": logs.labels, **(logs.aux or {})}.items():
        if name not in ("split", *columns) and has_one_value_a_round(values):
            columns[name] = values.tolist()
    return columns


def logged_cross_play_table(run: Run) -> "pd.DataFrame":
    """A row for each `speaker` and `listener` of a `SelfPlayGame`, with their mean `aux` on test data."""
    import pandas as pd

    figures = run.result.get("test") or run.result.get("val") or {}
    rows: dict[tuple[int, int], dict[str, float]] = defaultdict(dict)
    for key, value in figures.items():
        match = re.fullmatch(r"(?P<aux>.+)_(?P<speaker>\d+)to(?P<listener>\d+)", key)
        if match:
            rows[int(match["speaker"]), int(match["listener"])][match["aux"]] = value
    if not rows:
        raise InputError(
            f"the result in {run.folder} has no figures by pair, which a SelfPlayGame gives at its end; "
            "for agents that point at items, use cross_play(agents, items)"
        )
    return pd.DataFrame({"speaker": pair[0], "listener": pair[1], **rows[pair]} for pair in sorted(rows))


def _symbols_by_speaker(run: Run) -> dict[str, list[list[int]]]:
    eos = run.agents[0].eos
    return {name: [until_end(row, eos) for row in symbols.tolist()] for name, symbols in run.messages().items()}


def _as_texts(messages: list[list[int]]) -> list[str]:
    return [" ".join(map(str, message)) for message in messages]
