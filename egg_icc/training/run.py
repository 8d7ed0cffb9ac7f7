"""A run, and the folder that stores it."""

import dataclasses
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
from egg_icc.metrics.summary import language_summary
from egg_icc.play.evaluation import name_items
from egg_icc.settings.borrowing import config_with_agents
from egg_icc.settings.reference import CHECKPOINT, LOG, MESSAGES, Resolved
from egg_icc.store.files import read_json, read_tensors, read_utf8
from egg_icc.store.folders import RESULT, game_of, read_config
from egg_icc.store.tables import to_csv, write_csv
from egg_icc.training.assembly import build_agents
from egg_icc.training.memory import fewest_weights


@dataclass(frozen=True, eq=False)
class Run:
    """Trained agents, on the CPU and in evaluation mode, with what they were trained on and how well they did."""

    agents: list[DualRoleAgent]
    config: Resolved
    """Every setting. A run of another game has that game's."""
    result: dict[str, Any]
    """The contents of `result.json`; empty while the run is unfinished."""
    items: Splits
    folder: Path

    def name(self, path: Source, *, columns: Columns = None, encoding: str | None = None) -> dict[str, torch.Tensor]:
        """Each agent's messages, long `[n, L]`, for new items in a file, a folder, a DataFrame or an array."""
        if isinstance(path, str | os.PathLike) and (folder := Path(path).expanduser()).is_dir():
            encoder = self.config.as_reference().encoder
            return self.messages(picture_items(folder, encoder, self.items.all, quiet=self.config.quiet).items)
        return self.messages(read_items(path, like=self.items.all, columns=columns, encoding=encoding))

    def messages(self, items: Items | None = None) -> dict[str, torch.Tensor]:
        """Each agent's messages, long `[n, L]`, for these items; by default, for all of the run's own."""
        vectors = (self.items.all if items is None else on_scale_of(items, self.items.all)).vectors
        names = agent_names(len(self.agents))
        return {name: name_items(agent, vectors) for name, agent in zip(names, self.agents, strict=True)}


def end_symbol(agents: Sequence[DualRoleAgent]) -> int | None:
    """The `eos` that the metrics take."""
    return END if agents[0].eos else None


def language_of(run: Run, messages: Mapping[str, torch.Tensor]) -> dict[str, Any]:
    attributes = run.items.all.attribute_values()
    return language_summary(attributes, messages, end_symbol(run.agents), vocab_size=run.agents[0].vocab_size)


def agent_names(n_agents: int) -> list[str]:
    return ["alice", "bob"] if n_agents == 2 else [f"agent_{index}" for index in range(n_agents)]


def load_run(folder: str | os.PathLike[str]) -> Run:
    """Open a run folder. The agents have the run's best weights, or its latest if it kept no best."""
    folder = Path(folder).expanduser()
    if (kind := config_with_agents(game := game_of(folder))) is None:
        raise InputError(f"{folder} holds a run of the {game} game, which stores no agents; `report` opens it")
    settings: Any = read_config(folder, kind)[0]
    config = settings.completed(settings.defaults())
    if not (folder / CHECKPOINT).is_file():
        raise InputError(f"{folder} has no {CHECKPOINT} yet; train it with --resume")
    stored = read_tensors(folder / CHECKPOINT)
    with reading_checkpoint(folder / CHECKPOINT):
        items = Splits(Items(**stored["items"]), tuple(stored["sizes"]))
        items = dataclasses.replace(items, all=dataclasses.replace(items.all, vectors=items.all.vectors.float()))
        terms = dict(stored.get("terms", {}))
        n_agents = terms.pop("n_agents", None)
        agents = _agents_with(
            final_weights(stored), config.as_reference().changed(**terms), items.train.shape[1], n_agents
        )
    return Run(agents, config, read_json(folder / RESULT) if (folder / RESULT).exists() else {}, items, folder)


def _agents_with(
    weights: Mapping[str, torch.Tensor], config: Resolved, n_features: int, n_agents: int | None
) -> list[DualRoleAgent]:
    """The sizes are compared first, so that an edited `config.json` cannot exhaust the memory."""
    n_agents = n_agents or config.n_agents
    if n_agents * fewest_weights(config, n_features) > sum(values.numel() for values in weights.values()):
        raise ValueError("size mismatch, as they describe more weights than it holds")
    agents = build_agents(config, n_features, n_agents)
    nn.ModuleDict({"agents": nn.ModuleList(agents)}).eval().load_state_dict(weights)
    return agents


def final_weights(stored: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    return stored.get("patience", {}).get("best_weights") or stored["weights"]


@contextmanager
def reading_checkpoint(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        detail = " ".join(str(error).split())[:300]
        raise InputError(f"{path} does not fit these settings ({type(error).__name__}: {detail})") from error


def stored_items(items: Splits) -> dict[str, Any]:
    """The items as a checkpoint holds them: 0/1 features take a byte each."""
    vectors, compact = items.all.vectors, items.all.vectors.to(torch.uint8)
    fields = vars(items.all) | {"vectors": compact if torch.equal(compact.float(), vectors) else vectors}
    return {"items": fields, "sizes": list(items.sizes)}


def read_log(folder: Path) -> list[dict[str, float]]:
    """A row for each epoch that the folder has a record of."""
    path, rows = folder / LOG, []
    for number, line in enumerate(read_utf8(path).splitlines() if path.exists() else [], 1):
        try:
            row = json.loads(line or "{}")
            rows.append({key: float(value) for key, value in row.items() if isinstance(value, int | float)})
        except (ValueError, AttributeError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: this is not a JSON object") from error
    return [row for row in rows if "epoch" in row]


def write_messages(run: Run) -> None:
    said, eos = run.messages(), run.agents[0].eos
    columns = [[" ".join(map(str, until_end(row, eos))) for row in symbols.tolist()] for symbols in said.values()]
    rows = zip(run.items.all.names, run.items.parts, *columns, strict=True)
    write_csv(run.folder / MESSAGES, to_csv(["item", "split", *said], rows))
