"""What a recorded reference game is: pairs, their trials with the options of each, chat lines and choices."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

MAX_REPETITIONS = 100

LEFT_OUT = {
    "excluded_games": "game(s) that the study excluded",
    "excluded_trials": "excluded trial(s) in all",
    "rows_without_target": "row(s) without a target",
    "irrelevant_lines": "line(s) of small talk",
    "listeners_lines": "line(s) that the describer did not write",
}


def counted(number: int, what: str) -> str:
    """`1 game` or `2,000 games`, for `game(s)`."""
    return f"{number:,} {what.replace('(s)', '' if number == 1 else 's')}"


class ChatLine(NamedTuple):
    text: str
    by_describer: bool
    is_relevant: bool


@dataclass(frozen=True, slots=True)
class RecordedTrial:
    number: int
    repetition: int
    target: str
    options: tuple[str, ...]
    """What the listeners chose among. Empty if the record does not say."""
    context: str
    """The record's own words for that: a list, or a label."""
    lines: tuple[ChatLine, ...]
    choices: tuple[str | None, ...]
    """None stands for a listener who ran out of time."""
    outcome: float | None
    """Whether the listener was right, if the record says so itself."""
    measured: dict[str, Any]
    """What else a copy of our own `trials.csv` holds."""

    @property
    def message(self) -> str:
        return " ".join(line.text for line in self.lines if line.by_describer and line.is_relevant)

    @property
    def correct(self) -> float | None:
        """Whether the listener was right, or for a group that disagrees, the share who were."""
        if self.outcome is not None or not self.choices:
            return self.outcome
        share = self.choices.count(self.target) / len(self.choices)
        return bool(share) if share in (0, 1) else round(share, 6)


@dataclass(frozen=True)
class RecordedPair:
    """Two people, or a group, for as long as they play together. A game has several if it has rooms or new partners."""

    name: str
    game: str
    condition: str
    """Pairs of one condition were meant to play for equally long."""
    trials: list[RecordedTrial]

    @property
    def items(self) -> list[str]:
        names = {name for trial in self.trials for name in (trial.target, *trial.options)}
        return sorted(names, key=lambda name: (name.casefold(), name))


@dataclass(frozen=True)
class Recording:
    pairs: list[RecordedPair]
    note: str
    """How it was read."""
    left_out: Counter[str] = field(default_factory=Counter)
    """By the keys of `LEFT_OUT`."""
