"""A stored run of any EGG game, with its game built anew."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch

from egg_icc.engine import builtin
from egg_icc.errors import InputError
from egg_icc.metrics.messages import as_messages
from egg_icc.runs.config import CHECKPOINT
from egg_icc.runs.folders import StoredRun
from egg_icc.runs.randomness import seeded_globals
from egg_icc.runs.setup import Setup
from egg_icc.runs.training import SetUp, final_weights, read_checkpoint, reading_checkpoint

if TYPE_CHECKING:
    import pandas as pd

_CPU = torch.device("cpu")


@dataclass(frozen=True, eq=False, repr=False)
class TrainedRun(StoredRun[Any]):
    setup: Setup

    @property
    def game(self) -> torch.nn.Module:
        """On the CPU and in evaluation mode."""
        return self.setup.game

    def message_table(self) -> "pd.DataFrame":
        """A row for each round that the game logs: its `split`, `message` and `length`, and its `label` and `aux`."""
        import pandas as pd

        parts = {"train": self.setup.train_data, "val": self.setup.validation_data, "test": self.setup.test_data}
        tables = []
        for split, batches in parts.items():
            if batches is None:
                continue
            with seeded_globals(self.config.random_seed, _CPU):
                logs = builtin.Trainer(self.game, None, (), batches, [], _CPU).eval()[1]
            if logs.message is None:
                raise InputError(f"the {self.config.GAME} game logs no message in its Interaction")
            said = as_messages(logs.message).lists()
            if isinstance(lengths := logs.message_length, torch.Tensor) and lengths.shape == (len(said),):
                said = [message[: round(length)] for message, length in zip(said, lengths.tolist(), strict=True)]
            columns = {
                "split": split,
                "message": [" ".join(map(str, one)) for one in said],
                "length": [*map(len, said)],
            }
            more: dict[str, Any] = {"label": logs.labels, **(logs.aux or {})}
            more = {name: x.tolist() for name, x in more.items() if getattr(x, "shape", None) == (len(said),)}
            tables.append(pd.DataFrame(columns | {name: x for name, x in more.items() if name not in columns}))
        return pd.concat(tables, ignore_index=True)

    def cross_play_table(self) -> "pd.DataFrame":
        """A row for each `speaker` and `listener` of a `SelfPlayGame`, with their mean `aux` on test data."""
        import pandas as pd

        rows: dict[tuple[int, int], dict[str, float]] = defaultdict(dict)
        for key, value in (self.result.get("test") or self.result.get("val") or {}).items():
            if pair := re.fullmatch(r"(.+)_(\d+)to(\d+)", key):
                rows[int(pair[2]), int(pair[3])][pair[1]] = value
        if not rows:
            raise InputError(
                f"the result in {self.folder} has no figures by pair, which a SelfPlayGame gives at its end; "
                "for agents that point at items, use cross_play(agents, items)"
            )
        return pd.DataFrame({"speaker": by, "listener": to} | rows[by, to] for by, to in sorted(rows))


def open_run(run: StoredRun[Any], set_up: SetUp) -> TrainedRun:
    stored = read_checkpoint(run.folder / CHECKPOINT)
    with seeded_globals(run.config.random_seed, _CPU):
        setup = set_up(run.config.changed(device="cpu"))
    with reading_checkpoint(run.folder / CHECKPOINT):
        setup.game.eval().load_state_dict(final_weights(stored))
    return TrainedRun(run.config, run.result, run.folder, setup, measures=run.measures)
