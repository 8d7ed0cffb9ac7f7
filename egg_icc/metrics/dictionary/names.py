"""The names of attributes, values and symbols, so that a dictionary is in its user's terms."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import regex

from egg_icc.data.attribute import Attribute
from egg_icc.data.items import Items, value_codes
from egg_icc.errors import InputError
from egg_icc.metrics.arrays import as_array
from egg_icc.metrics.inputs import categories

if TYPE_CHECKING:
    import pandas as pd

MAX_ATTRIBUTES = 200
"""Besides features. Every word of a message meets a value of each."""

_WORD = regex.compile(r"\w+(?:['’-]\w+)*")


def _is_pandas(value: Any, kind: str) -> bool:
    """pandas takes 60 MB, so every run's dictionary does without it."""
    return isinstance(value, getattr(sys.modules.get("pandas"), kind, ()))


def check_width(n_attributes: int) -> None:
    if n_attributes > MAX_ATTRIBUTES:
        raise InputError(
            f"a dictionary takes at most {MAX_ATTRIBUTES} attributes besides sparse 0/1 features, "
            f"and these items have {n_attributes:,}"
        )


class AttributeNames:
    """Turns an array, a `DataFrame` or `Items` into whole numbers `[n, A]`, and those numbers into names."""

    def __init__(self, attributes: Any) -> None:
        self.names: list[str]
        self.categories: np.ndarray | None = None
        """Bool `[A]`: those that are known not to be 0/1 features."""
        self._labels: dict[int, Sequence[Any]] = {}
        self._tops: dict[int, np.ndarray] = {}
        self._columns: pd.Index | None = None
        self._items: Items | None = None
        if isinstance(attributes, Items):
            self._name_items(attributes)
        elif _is_pandas(attributes, "DataFrame"):
            self._name_columns(attributes)
        else:
            self.names = [f"a{index}" for index in range(_numbers(attributes).shape[1])]

    def _name_items(self, items: Items) -> None:
        check_width(len(items.quantities()))
        self._items = items
        self.names = [attribute.name for attribute in items.schema]
        self.categories = np.array([attribute.kind != "flag" for attribute in items.schema])
        for index, (attribute, block) in enumerate(items.blocks()):
            if attribute.kind == "category":
                self._labels[index] = attribute.values
            elif attribute.kind == "number":
                numbers = attribute.decode(block[:, 0].numpy())
                _, bins = np.unique(value_codes(block).numpy(), return_inverse=True)
                ranges = [numbers[bins == one] for one in range(bins.max() + 1)]
                self._labels[index] = [_range_label(attribute, one.min(), one.max()) for one in ranges]
                self._tops[index] = np.array([one.max() for one in ranges[:-1]])

    def _values_of_items(self, items: Items) -> np.ndarray:
        if self._items is not None and not items.has_attributes_of(self._items):
            raise InputError("these items have other features than those that the dictionary was made from")
        values = items.attribute_values().numpy()
        blocks = items.blocks()
        for index, tops in self._tops.items():  # other items' own deciles would differ
            attribute, block = blocks[index]
            values[:, index] = tops.searchsorted(attribute.decode(block[:, 0].numpy()))
        return values

    def _name_columns(self, table: "pd.DataFrame") -> None:
        import pandas as pd

        if not table.columns.is_unique:
            raise InputError(f"two attributes are called {table.columns[table.columns.duplicated()][0]}")
        self._columns = table.columns
        self.names = [str(name) for name in table.columns]
        self.categories = np.array([not pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes], dtype=bool)
        for index in np.flatnonzero(self.categories).tolist():
            self._labels[index] = [*pd.Categorical(table.iloc[:, index]).categories]

    def values(self, attributes: Any) -> np.ndarray:
        """A name that the first items did not have gets a number that none of their values has."""
        if isinstance(attributes, Items):
            return self._values_of_items(attributes)
        if not _is_pandas(attributes, "DataFrame") or self._columns is None:
            return _numbers(attributes)
        import pandas as pd

        if lacking := [str(name) for name in self._columns if name not in attributes.columns]:
            raise InputError(f"these items lack the attribute {lacking[0]}")
        table = attributes[self._columns]
        if (blank := table.isna().any()).any():
            raise InputError(f"some items have no value for {blank.idxmax()}; fill one in, or leave them out")
        columns = [
            pd.Index(self._labels[index]).get_indexer(column) if index in self._labels else column.to_numpy()
            for index, (_, column) in enumerate(table.items())
        ]
        return _numbers(np.column_stack(columns) if columns else np.empty((len(table), 0)))

    def label(self, attribute: int, value: int) -> Any:
        return self._labels[attribute][value] if attribute in self._labels else value

    def as_given(self, values: np.ndarray, is_told: np.ndarray) -> Any:
        """A `DataFrame` if the attributes came as one, with missing values for what is not told."""
        if self._columns is None:
            return values
        import pandas as pd

        table = pd.DataFrame(values).astype("Int64").where(is_told)
        for index, labels in self._labels.items():
            table[index] = table[index].map(dict(enumerate(labels)))
        return table.set_axis(self._columns, axis=1)


def _range_label(attribute: Attribute, lowest: float, highest: float) -> str:
    return attribute.show(lowest) if lowest == highest else f"{attribute.show(lowest)} to {attribute.show(highest)}"


def _numbers(attributes: Any) -> np.ndarray:
    array = as_array(attributes, "attributes")
    if array.size == 0:
        raise InputError("the items have no attributes")
    return categories(array.reshape(len(array), -1))


def as_text(messages: Any) -> list[list[str]] | None:
    """The words of people's messages, which are sentences or lists of words. None if the messages are numbers."""
    if _is_pandas(messages, "Series") or (isinstance(messages, np.ndarray) and messages.dtype.kind in "OU"):
        messages = messages.tolist()
    if not isinstance(messages, list | tuple):
        return None
    rows = [_WORD.findall(message.casefold()) if isinstance(message, str) else message for message in messages]
    if not any(isinstance(row, list | tuple) and row and isinstance(row[0], str) for row in rows):
        return None
    for number, row in enumerate(rows):
        if not isinstance(row, list | tuple) or not all(isinstance(word, str) for word in row):
            raise InputError(f"message {number} is {row!r:.40}, while others are text; give every item a message")
    return [list(row) for row in rows]
