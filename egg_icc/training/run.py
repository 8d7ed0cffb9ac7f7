"""A run, and the folder that stores it."""

import dataclasses
import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import nn

from egg_icc import __version__
from egg_icc.agents import DualRoleAgent
from egg_icc.config import Config
from egg_icc.data import Items, read_items
from egg_icc.data.splits import Splits
from egg_icc.errors import InputError
from egg_icc.flags import from_mapping
from egg_icc.play.evaluation import name_items
from egg_icc.storage import read_json, read_tensors, write_csv, write_json
from egg_icc.training.assembly import build_agents

CONFIG, LOG, CHECKPOINT, MESSAGES, RESULT = "config.json", "log.jsonl", "checkpoint.pt", "messages.csv", "result.json"


@dataclass(frozen=True, eq=False)
class Run:
    """Trained agents, on the CPU and in evaluation mode, with what they were trained on and how well they did."""

    agents: list[DualRoleAgent]
    config: Config
    result: dict[str, Any]
    """The contents of `result.json`; empty while the run is unfinished."""
    items: Splits
    folder: Path

    def name(self, path: str | os.PathLike[str]) -> dict[str, torch.Tensor]:
        """Each agent's messages, long `[n, L]`, for the new items in a file with the columns of the training file."""
        return self.messages(read_items(path, like=self.items.all))

    def messages(self, items: Items | None = None) -> dict[str, torch.Tensor]:
        """Each agent's messages, long `[n, L]`, for these items; by default, for all of the run's own."""
        vectors = (self.items.all if items is None else items).vectors
        names = agent_names(len(self.agents))
        return {name: name_items(agent, vectors) for name, agent in zip(names, self.agents, strict=True)}


def agent_names(n_agents: int) -> list[str]:
    return ["alice", "bob"] if n_agents == 2 else [f"agent_{index}" for index in range(n_agents)]


def load_run(folder: str | os.PathLike[str]) -> Run:
    """Open a run folder. The agents have the run's best weights, or its latest if it kept no best."""
    folder = Path(folder).expanduser()
    if not (folder / CONFIG).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG}")
    config = read_config(folder)[0]
    if not (folder / CHECKPOINT).is_file():
        raise InputError(f"{folder} has no {CHECKPOINT} yet; train it with --resume")
    stored = read_tensors(folder / CHECKPOINT)
    with reading_checkpoint(folder / CHECKPOINT):
        items = Splits(Items(**stored["items"]), tuple(stored["sizes"]))
        items = dataclasses.replace(items, all=dataclasses.replace(items.all, vectors=items.all.vectors.float()))
        agents = build_agents(config, items.all.vectors.shape[1])
        nn.ModuleDict({"agents": nn.ModuleList(agents)}).eval().load_state_dict(final_weights(stored))
    return Run(agents, config, read_json(folder / RESULT) if (folder / RESULT).exists() else {}, items, folder)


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


def versions() -> dict[str, str]:
    """What either game's `config.json` records of the software that ran it."""
    packages = {package: version(package) for package in ("torch", "numpy")}
    return {"egg_icc": __version__, "python": platform.python_version(), **packages}


def write_config(folder: Path, config: Config, items: Splits) -> None:
    write_json(folder / CONFIG, {**dataclasses.asdict(config), "versions": versions(), "data_digest": items.digest()})


def read_config(folder: Path) -> tuple[Config, str]:
    """The settings, and the digest of the data."""
    stored = read_json(folder / CONFIG)
    settings = {name: value for name, value in stored.items() if name not in ("format", "versions", "data_digest")}
    try:
        return from_mapping(Config, settings).resolved(), stored.get("data_digest", "")
    except InputError as error:
        raise InputError(f"{folder / CONFIG} does not describe a run of the reference game: {error}") from error


def write_messages(run: Run) -> None:
    said = run.messages()
    columns = [[" ".join(map(str, _cut(row, run.config.eos))) for row in symbols.tolist()] for symbols in said.values()]
    write_csv(
        run.folder / MESSAGES,
        ["item", "split", *said],
        zip(run.items.all.names, run.items.parts, *columns, strict=True),
    )


def _cut(symbols: list[int], eos: bool) -> list[int]:
    return symbols[: symbols.index(0) + 1] if eos and 0 in symbols else symbols
