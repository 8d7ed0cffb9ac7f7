"""A stored run of a game between dual-role agents."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import nn

from egg_icc.agents import DualRoleAgent
from egg_icc.agents.channel import END, until_end
from egg_icc.data import Items, read_items
from egg_icc.data.pictures import picture_items
from egg_icc.data.readers.options import Columns
from egg_icc.data.readers.sources import Source
from egg_icc.data.scales import on_scale_of
from egg_icc.data.splits import Splits
from egg_icc.errors import InputError
from egg_icc.metrics.lexicon import Lexicon
from egg_icc.metrics.summary import language_summary
from egg_icc.play.evaluation import name_items
from egg_icc.runs.assembly import build_agents
from egg_icc.runs.config import CHECKPOINT, MESSAGES
from egg_icc.runs.folders import StoredRun
from egg_icc.runs.memory import fewest_weights
from egg_icc.runs.training import final_weights, read_checkpoint, reading_checkpoint
from egg_icc.store.tables import to_csv, write_csv

if TYPE_CHECKING:
    import pandas as pd

_LEXICON_ITEMS = 20_000


class Pairing(NamedTuple):
    speaker: str
    listener: str
    accuracy: float
    trained: bool
    """Whether they played together in these roles, on items like the test's."""


@dataclass(frozen=True, eq=False, repr=False)
class Run(StoredRun[Any]):
    """Trained agents, on the CPU and in evaluation mode, with what they were trained on and how well they did."""

    agents: list[DualRoleAgent]
    items: Splits
    _cross_play: Callable[["Run"], list[Pairing]] = lambda _: []

    def name(self, path: Source, *, columns: Columns = None, encoding: str | None = None) -> dict[str, torch.Tensor]:
        """Each agent's messages, long `[n, L]`, for new items in a file, a folder, a DataFrame or an array."""
        if isinstance(path, str | os.PathLike) and (folder := Path(path).expanduser()).is_dir():
            return self.messages(
                picture_items(folder, self.config.encoder, self.items.all, quiet=self.config.quiet).items
            )
        return self.messages(read_items(path, like=self.items.all, columns=columns, encoding=encoding))

    def messages(self, items: Items | None = None) -> dict[str, torch.Tensor]:
        """Each agent's messages, long `[n, L]`, for these items; by default, for all of the run's own."""
        vectors = (self.items.all if items is None else on_scale_of(items, self.items.all)).vectors
        names = agent_names(len(self.agents))
        return {name: name_items(agent, vectors) for name, agent in zip(names, self.agents, strict=True)}

    def message_table(self) -> "pd.DataFrame":
        """A row for each speaker and item: `item`, `split`, `speaker`, `message`, `length`, and the attributes."""
        import pandas as pd

        items, tables = self.items.all, []
        for speaker, said in _spoken(self).items():
            own: dict[str, Any] = {"item": items.names, "split": self.items.parts, "speaker": speaker}
            own |= {"message": [" ".join(map(str, one)) for one in said], "length": [*map(len, said)]}
            own |= {} if items.frequencies is None else {"frequency": items.frequencies.numpy()}
            attributes = {f"{name}_attribute" if name in own else name: x for name, x in items.columns().items()}
            tables.append(pd.DataFrame(own | attributes))
        return pd.concat(tables, ignore_index=True)

    def cross_play_table(self) -> "pd.DataFrame":
        """A row for each `speaker` and `listener`: their `accuracy` on test items, and if they `trained` together."""
        import pandas as pd

        return pd.DataFrame(self._cross_play(self), columns=Pairing._fields)

    def agent(self, name: str | None = None) -> DualRoleAgent:
        """By its name among `messages`; by default, the first."""
        names = agent_names(len(self.agents))
        if name is not None and name.lower() not in names:
            raise InputError(f"--speaker must be one of {', '.join(names)}, not {name!r}")
        return self.agents[0 if name is None else names.index(name.lower())]

    def lexicon(self, speaker: str | None = None) -> Lexicon:
        """The dictionary of a speaker, such as "bob", or of the first. The training items choose its meanings."""
        items = replace(self.items.all, vectors=self.items.with_held_out().train[:_LEXICON_ITEMS])
        return Lexicon(items, name_items(self.agent(speaker), items.vectors), end_symbol(self.agents), None, 0)


def _spoken(run: Run) -> dict[str, list[list[int]]]:
    eos = run.agents[0].eos
    return {name: [until_end(row, eos) for row in symbols.tolist()] for name, symbols in run.messages().items()}


def end_symbol(agents: Sequence[DualRoleAgent]) -> int | None:
    """The `eos` that the metrics take."""
    return END if agents[0].eos else None


def language_of(run: Run, messages: Mapping[str, torch.Tensor]) -> dict[str, Any]:
    attributes = run.items.all.attribute_values()
    return language_summary(attributes, messages, end_symbol(run.agents), vocab_size=run.agents[0].vocab_size)


def agent_names(n_agents: int) -> list[str]:
    return ["alice", "bob"] if n_agents == 2 else [f"agent_{index}" for index in range(n_agents)]


def open_agent_run(run: StoredRun[Any], cross_play: Callable[[Run], list[Pairing]] = Run._cross_play) -> Run:
    """The agents have the run's best weights, or its latest if it kept no best."""
    stored = read_checkpoint(run.folder / CHECKPOINT)
    with reading_checkpoint(run.folder / CHECKPOINT):
        items = Splits.from_stored(stored)
        vectors = items.all.vectors
        weights = final_weights(stored)
        terms = {"n_agents": len({name.split(".")[1] for name in weights}), **stored.get("terms", {})}
        # The sizes are compared first, so that an edited `config.json` cannot exhaust the memory.
        fewest = fewest_weights(run.config, vectors.shape[1], terms.get("vocab_size") or run.config.vocab_size)
        if terms["n_agents"] * fewest > sum(values.numel() for values in weights.values()):
            raise ValueError("size mismatch, as they describe more weights than it holds")
        agents = build_agents(run.config, vectors.shape[1], attributes=items.all.attributes, **terms)
        nn.ModuleDict({"agents": nn.ModuleList(agents)}).eval().load_state_dict(weights)
    return Run(run.config, run.result, run.folder, agents, items, cross_play, measures=run.measures)


def stored_items(items: Splits) -> dict[str, Any]:
    return items.stored()


def write_messages(run: Run) -> None:
    said = _spoken(run)
    columns = [[" ".join(map(str, one)) for one in messages] for messages in said.values()]
    rows = zip(run.items.all.names, run.items.parts, *columns, strict=True)
    write_csv(run.folder / MESSAGES, to_csv(["item", "split", *said], rows))
