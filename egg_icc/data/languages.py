"""Messages with the attributes of their items. One table may hold many languages, such as one for each generation."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from unicodedata import normalize

import numpy as np
import torch
from torch import Tensor

from egg_icc.data.items import Items, value_codes
from egg_icc.data.readers.cells import PLAIN_NUMBER
from egg_icc.data.readers.tables import column_name
from egg_icc.data.readers.vectors import Typed
from egg_icc.errors import InputError

NUMBERED = r"_?(id|nr|no|num|number)?"
NAMES_A_LANGUAGE = f"(chain|gen|generation|iteration|epoch|seed|participant|subject|speaker|dyad|language){NUMBERED}"
_MAY_NAME_A_LANGUAGE = f"(group|condition|pair|game|run){NUMBERED}"
_FEWEST_ROWS = 3


@dataclass(frozen=True, eq=False)
class Language:
    """What the metrics take: long `[n, A]` attributes, and each speaker's messages as lists of symbols."""

    attributes: Tensor | None
    """None for a corpus, which has only messages."""
    messages: dict[str, list[list[int]]]
    vocabulary: list[str]
    """Each symbol as the table has it."""
    notes: list[str]
    columns: Typed | None = None
    """The attributes with their names and features, if the table has them."""
    is_continuous: bool = False
    """If so, the vocabulary holds real numbers, and a message is a vector of them."""
    labels: dict[str, list[str]] = field(default_factory=dict)
    """The cells of the columns that the user groups by."""
    others: dict[str, list[str]] = field(default_factory=dict)
    """The cells of the columns that the user has said nothing of."""

    def measurable(self) -> dict[str, Any]:
        """Each speaker's messages as the metrics take them."""
        if not self.is_continuous:
            return self.messages
        numbers = np.array(self.vocabulary, dtype=float)
        return {speaker: [numbers[message] for message in said] for speaker, said in self.messages.items()}

    def about(self, items: Items, source: str) -> "Language":
        """With the attributes of a run's items, which the column `item` names."""
        if self.others.get("item") != [name.strip() for name in items.names]:
            raise InputError(f"{source} no longer lists the run's items in order; add attribute columns to a copy")
        unread = [f"{heading}: left out" for heading in self.others if heading != "item"]
        notes = [f"{len(self):,} rows", "item: the run's items", *unread, *self.notes]
        return replace(self, attributes=items.attribute_values(), notes=notes)

    def groups(self) -> Iterator[tuple[dict[str, Any], "Language"]]:
        """Each combination of labels that occurs, in the table's order, with the language of its rows."""
        values = {heading: _as_numbers(cells) for heading, cells in self.labels.items()}
        for rows in _rows_by([*zip(*values.values(), strict=True)] or [()] * len(self)):
            language = replace(
                self,
                attributes=None if self.attributes is None else self.attributes[rows],
                messages={speaker: [said[row] for row in rows] for speaker, said in self.messages.items()},
                columns=None,
                labels={},
                others={name: [cells[row] for row in rows] for name, cells in self.others.items()},
            )
            yield {heading: column[rows[0]] for heading, column in values.items()}, language

    def __len__(self) -> int:
        return len(next(iter(self.messages.values())))

    def refuse_mixture(self, source: object) -> None:
        """Measures of several languages' rows, pooled, describe none of them."""
        encoded = self.columns.attributes if self.columns else []
        attribute_names = [one.attribute.name for one in encoded]
        parts = [language for _, language in self.groups()]
        mixing = [name for name in self.others if any(part._differs_by(name, attribute_names) for part in parts)]
        if mixing:
            by = " ".join(map(_as_argument, [*self.labels, *mixing]))
            raise InputError(
                f"{source} holds several languages: the messages differ by {' and '.join(mixing)}. "
                f"To measure each, give analyse --by {by}. If these are attributes of the items, list them among "
                f"--attributes. To pool the rows, give --columns ignore={','.join(map(_as_argument, mixing))}"
            )

    def _differs_by(self, heading: str, attribute_names: list[str]) -> bool:
        name = column_name(heading)
        is_certain = bool(re.fullmatch(NAMES_A_LANGUAGE, name))
        if not is_certain and not re.fullmatch(_MAY_NAME_A_LANGUAGE, name):
            return False
        groups = _rows_by(self.others[heading])
        if not 1 < len(groups) <= len(self) / _FEWEST_ROWS:
            return False
        meanings = [()] * len(self)
        if self.attributes is not None:
            kept = [place for place, other in enumerate(attribute_names) if other != heading]
            meanings = [*map(tuple, self.attributes[:, kept].tolist())]
        messages = [*zip(*(map(tuple, said) for said in self.messages.values()), strict=True)]
        languages = {frozenset((meanings[row], messages[row]) for row in rows) for rows in groups}
        meanings_recur = sum(len({meanings[row] for row in rows}) for rows in groups) > len({*meanings})
        return len(languages) > 1 and (is_certain or meanings_recur)


def attribute_codes(typed: Typed) -> Tensor:
    """Long `[n, A]`. A quantity becomes its rank or its decile, as in `Items.attribute_values`."""
    codes = []
    for attribute, values in typed.attributes:
        if attribute.kind == "number":
            codes.append(value_codes(torch.from_numpy(values - values.min()).float()[:, None]))
        else:
            codes.append(torch.from_numpy(values).long())
    return torch.stack(codes, dim=1)


def are_real_numbers(symbols: Collection[str]) -> bool:
    return all(map(PLAIN_NUMBER.fullmatch, symbols)) and any(float(symbol) % 1 for symbol in symbols)


def _rows_by(keys: Sequence[Hashable]) -> list[list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return [*rows.values()]


def _as_numbers(cells: list[str]) -> list[Any]:
    """Numbers, if that loses nothing: `007` stays text, and so do `1.1` and `1.10` together."""
    plain = [normalize("NFKC", cell) for cell in cells]
    distinct = {*plain}
    if not all(PLAIN_NUMBER.fullmatch(cell) and not re.match(r"0\d", cell) for cell in distinct):
        return cells
    if len({*map(float, distinct)}) < len(distinct):
        return cells
    return [*map(int if all(cell.lstrip("+-").isdecimal() for cell in distinct) else float, plain)]


def _as_argument(heading: str) -> str:
    return shlex.quote(column_name(heading))
