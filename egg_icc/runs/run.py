"""A run of any game, as its folder stores it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from egg_icc.errors import InputError
from egg_icc.runs.checkpoint import final_weights, read_checkpoint, reading_checkpoint
from egg_icc.runs.config import CHECKPOINT, MESSAGES
from egg_icc.runs.folders import read_log
from egg_icc.runs.measures import Measure, figures_in, plain_measures

# Methods import what they need when they are called, so that `--help` does not wait for torch.
if TYPE_CHECKING:
    import pandas as pd
    from torch import Tensor, nn

    from egg_icc.agents import DualRoleAgent
    from egg_icc.data import Items
    from egg_icc.data.readers.options import Columns
    from egg_icc.data.readers.sources import Source
    from egg_icc.data.splits import Splits
    from egg_icc.metrics.lexicon import Lexicon

_MOST_LEXICON_ITEMS = 20_000
_MOST_SHOWN_MEASURES = 8


class Pairing(NamedTuple):
    """A row of a cross-play table."""

    speaker: str
    listener: str
    accuracy: float
    trained: bool
    """Whether they played together in these roles, on items like the test's."""


class GameDefinition(Protocol):
    """What a run needs of its `Game`."""

    measures: Mapping[str, Measure]
    curves: Mapping[str, Measure]
    quantity: str
    watched: str | None

    def set_up(self, config: Any) -> Any: ...

    def rebuild(self, run: "Run") -> "nn.Module": ...

    def messages_about(self, run: "Run", agent: "DualRoleAgent", items: "Items") -> "Tensor": ...

    def message_table(self, run: "Run") -> "pd.DataFrame": ...

    def cross_play_table(self, run: "Run") -> "pd.DataFrame": ...


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """A run's settings and result, with its trained game. The weights are read when they are first needed."""

    definition: GameDefinition
    config: Any
    folder: Path
    result: dict[str, Any] = field(default_factory=dict)
    """The contents of `result.json`; empty while the run is unfinished."""

    @cached_property
    def checkpoint(self) -> dict[str, Any]:
        return read_checkpoint(self.folder / CHECKPOINT)

    @cached_property
    def game(self) -> Any:
        """The EGG game, on the CPU and in evaluation mode. It has the best weights, or the latest if none were kept."""
        game = self.definition.rebuild(self)
        with reading_checkpoint(self.folder / CHECKPOINT):
            game.load_state_dict(final_weights(self.checkpoint))
        return game.eval()

    @property
    def agents(self) -> list["DualRoleAgent"]:
        return list(self.game.agents)

    @property
    def has_items(self) -> bool:
        return "items" in self.checkpoint

    @cached_property
    def items(self) -> "Splits":
        """What the agents talked about, with `.train`, `.val` and `.test`."""
        from egg_icc.data.splits import Splits

        if not self.has_items:
            raise InputError(f"{self.folder} holds a run of the {self.config.GAME} game, which stores no items")
        with reading_checkpoint(self.folder / CHECKPOINT):
            return Splits.from_stored(self.checkpoint)

    @property
    def log(self) -> "pd.DataFrame":
        """`log.jsonl`, with a row for each `epoch`. What an epoch did not measure is NaN."""
        import pandas as pd

        return pd.DataFrame(read_log(self.folder) or {"epoch": []}).astype({"epoch": int})

    def message_table(self) -> "pd.DataFrame":
        """A row for each message, with its `split`, the `message`, and what the game knows of its round."""
        return self.definition.message_table(self)

    def cross_play_table(self) -> "pd.DataFrame":
        """A row for each speaker and listener, with how well they do in the test."""
        return self.definition.cross_play_table(self)

    @property
    def has_messages(self) -> bool:
        """Whether each agent has one message for each item. The methods below need that."""
        return MESSAGES in self.config.FILES

    def agent(self, name: str | None = None) -> "DualRoleAgent":
        """By its name among `messages`; by default, the first."""
        speakers = self._speakers()
        if name is None:
            return self.agents[0]
        if name.lower() not in speakers:
            raise InputError(f"--speaker must be one of {', '.join(speakers)}, not {name!r}")
        return speakers[name.lower()]

    def messages(self, items: "Items | None" = None) -> dict[str, "Tensor"]:
        """Each agent's messages, long `[n, L]`, for these items; by default, for all of the run's own."""
        from egg_icc.data.scales import on_scale_of

        speakers = self._speakers()
        items = self.items.all if items is None else on_scale_of(items, self.items.all)
        return {name: self.messages_about(agent, items) for name, agent in speakers.items()}

    def messages_about(self, agent: "DualRoleAgent", items: "Items") -> "Tensor":
        """One agent's messages, long `[n, L]`, for these items."""
        return self.definition.messages_about(self, agent, items)

    def name(self, path: "Source", *, columns: "Columns" = None, encoding: str | None = None) -> dict[str, "Tensor"]:
        """Each agent's messages, long `[n, L]`, for new items in a file, a folder, a DataFrame or an array."""
        from egg_icc.data import read_items
        from egg_icc.data.pictures import picture_items
        from egg_icc.data.raw_pictures import unlabelled_pictures
        from egg_icc.data.readers.picture_files import MAX_PICTURES, pictures_under

        folder = Path(path).expanduser() if isinstance(path, str | os.PathLike) else None
        if self.items.all.pictures is not None:
            if folder is None or not folder.is_dir():
                raise InputError(f"the agents in {self.folder} look at pixels, so give them a folder of pictures")
            items = unlabelled_pictures(folder, self.config.image_size, self.config.quiet)
            if unreadable := sorted(pictures_under(folder, MAX_PICTURES).keys() - items.names):
                raise InputError(f"{unreadable[0]} in {folder} cannot be read, so it would have no row; remove it")
        elif folder is not None and folder.is_dir():
            items = picture_items(folder, self.config.encoder, self.items.all, quiet=self.config.quiet).items
        else:
            items = read_items(path, like=self.items.all, columns=columns, encoding=encoding)
        return self.messages(items)

    def lexicon(self, speaker: str | None = None) -> "Lexicon":
        """The dictionary of a speaker, such as "bob", or of the first. The training items choose its meanings."""
        from egg_icc.agents.channel import END
        from egg_icc.metrics.lexicon import Lexicon

        agent = self.agent(speaker)
        items = self.items.with_held_out().part("train", _MOST_LEXICON_ITEMS)
        return Lexicon(items, self.messages_about(agent, items), END if agent.eos else None, None, 0)

    def _speakers(self) -> dict[str, "DualRoleAgent"]:
        if not self.has_messages:
            raise InputError(f"{self.folder} holds a run of the {self.config.GAME} game, which stores no messages")
        return dict(zip(agent_names(len(self.agents)), self.agents, strict=True))

    def __repr__(self) -> str:
        figures = self._main_figures()
        width = max(map(len, figures), default=0)
        rows = [f"  {name:{width}}  {text:>6}" for name, text in figures.items()]
        return "\n".join([*self._heading(), *rows])

    def _repr_html_(self) -> str:
        heading = "<br>".join(map(escape, self._heading()))
        rows = [f"<tr><th>{escape(name)}</th><td>{text}</td></tr>" for name, text in self._main_figures().items()]
        return f"<p>{heading}</p><table>{''.join(rows)}</table>"

    def _heading(self) -> list[str]:
        about = [f"{name} {getattr(self.config, name)}" for name in self.config.COORDINATES]
        about.append(f"seed {self.config.random_seed}")
        if not self.result:
            about.append("unfinished")
        elif "epochs" in self.result:
            about.append(f"{self.result['epochs']} epochs")
        return [f"A run of the {self.config.GAME} game, in {self.folder}", ", ".join(about)]

    def _main_figures(self) -> dict[str, str]:
        figures = figures_in(self.result)
        measures = self.definition.measures or plain_measures([figures])
        measured = [measure for measure in measures.values() if figures.get(measure.name) is not None]
        return {measure.name: measure.text(figures[measure.name]) for measure in measured[:_MOST_SHOWN_MEASURES]}


def agent_names(n_agents: int) -> list[str]:
    return ["alice", "bob"] if n_agents == 2 else [f"agent_{index}" for index in range(n_agents)]
