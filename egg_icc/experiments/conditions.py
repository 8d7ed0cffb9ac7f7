"""The results of one game, sorted into conditions: runs that differ only in their seed.

`runs` is always the DataFrame that `by_game` gives. It has a row for each condition and seed, and the further columns
below. Their names start with an underscore, which no flag of a user's game does.
"""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from egg_icc.errors import InputError
from egg_icc.experiments.schema import FORMER_RULES, Schema
from egg_icc.flags import Flag, flags_of
from egg_icc.runs.config import AnyConfig
from egg_icc.runs.game import Games
from egg_icc.runs.measures import OWN_SPLIT

CONDITION = "_condition"
"""Its number. The order is that of a table's rows."""
CHOSEN = "_chosen"
"""The names of the settings that have neither their default nor their preset."""
PRESETS = "_presets"
"""The names of the settings that have the value which the presets give them."""
DATA = "_data"
"""The start of the data's digest, where another condition has the same settings but a file has changed."""
SPLIT = "_split"
"""The run's `data_seed` and the digest of its data. Two runs of a seed are paired if these are equal."""
FOLDERS = "_folders"
"""Several runs share a row if they differ only in what they measured."""


def by_game(results: pd.DataFrame, games: Games, also: Sequence[str] = ()) -> list[tuple[Schema, pd.DataFrame]]:
    """Each game's schema and runs. `results` may have been filtered, joined or added to.

    The columns in `also` count as settings.
    """
    if results.empty:
        raise InputError("the results have no rows")
    if "random_seed" not in results:
        raise InputError("the results need their column random_seed")
    recorded = results.attrs.get("games", {})
    results = results.reset_index(drop=True)
    results.attrs = {}
    names = results["game"] if "game" in results else pd.Series(next(iter(recorded or games)), results.index)

    found = []
    for name in dict.fromkeys([*games, *names]):
        rows = results[names == name]
        if not rows.empty:
            schema = _fitted(Schema.of(name, games, recorded), rows, also)
            found.append((schema, _with_conditions(rows, schema)))
    return found


def by_condition(runs: pd.DataFrame) -> list[pd.DataFrame]:
    return [rows for _, rows in runs.groupby(CONDITION)]


def conditions_of(runs: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """A row for each condition, by its number, with its settings and no figures."""
    return runs.drop_duplicates(CONDITION).set_index(CONDITION)[[*schema.settings, CHOSEN, PRESETS, DATA]]


def setting(rows: pd.DataFrame, name: str) -> Any:
    """A value that all the runs of a condition have."""
    return rows[name].iloc[0]


def by_seed(rows: pd.DataFrame, name: str) -> "pd.Series[float]":
    """One figure of one condition, by seed. A seed may lack it."""
    if name not in rows:
        return pd.Series(dtype=float)
    figures = pd.Series(rows[name].to_numpy(), rows["random_seed"].to_numpy())
    return pd.to_numeric(figures, errors="coerce").dropna().astype(float)


def n_collapsed(rows: pd.DataFrame) -> int:
    """How many of a condition's seeds were stuck at chance."""
    return int(rows["warning"].notna().sum()) if "warning" in rows else 0


def has_own_splits(rows: pd.DataFrame) -> bool:
    return "data_seed" in rows and bool((rows["data_seed"] == OWN_SPLIT).all())


def config_of(rows: pd.DataFrame, kind: type[AnyConfig]) -> AnyConfig:
    """The settings of a condition, without its seeds."""
    return _config(rows.iloc[0].to_dict(), kind)


def _config(settings: Mapping[Any, Any], kind: type[AnyConfig]) -> AnyConfig:
    flags = flags_of(kind)
    names = [name for name in settings if name in flags and flags[name].changes == "result"]
    return kind.restored({name: settings[name] for name in names if settings[name] != OWN_SPLIT})


def _fitted(schema: Schema, rows: pd.DataFrame, also: Sequence[str]) -> Schema:
    """With the settings that these rows have."""
    added = [name for name in (*also, FORMER_RULES) if name in rows and name not in {"game", *schema.flags}]
    added = [name for name in added if name != "random_seed" and rows[name].notna().any()]
    kept = [name for name in dict.fromkeys([*schema.settings, *added]) if name in rows]
    if {*schema.settings} - {*kept} and rows.duplicated([*kept, "random_seed"]).any():
        raise InputError("several rows have the same settings and seed; keep the columns that tell them apart")
    return dataclasses.replace(schema, settings=kept)


def _with_conditions(rows: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    settings = pd.DataFrame(
        {name: _as_stored(rows[name], schema.flags.get(name)) for name in schema.settings}, rows.index
    )
    seeds = rows["random_seed"].astype("int64")
    digests = _column(rows, "data_digest").astype(str)
    splits = pd.Series([*zip(_column(settings, "data_seed"), digests, strict=True)], rows.index)

    own = _own_splits(rows, settings)
    if own.any():
        settings["data_seed"] = settings["data_seed"].mask(own, OWN_SPLIT)
        digests = digests.mask(own, _column(rows, "items_digest").astype(str))
    described = _described(settings, schema)
    alike = _numbered(described[[*schema.settings]])
    has_changed = digests.groupby(alike).transform("nunique", dropna=False) > 1
    described[DATA] = digests.fillna("").str[:8].where(has_changed, "")

    unordered = _numbered(described[[*schema.settings, DATA]])
    order = in_order(described.groupby(unordered).head(1), schema).index
    numbers = unordered.map({unordered[row]: number for number, row in enumerate(order)})
    added = pd.DataFrame({"random_seed": seeds, CONDITION: numbers, SPLIT: splits})
    runs = pd.concat([rows.drop(columns=[*schema.settings, "random_seed"]), described, added], axis=1)
    return _one_row_a_seed(runs)


def _column(rows: pd.DataFrame, name: str) -> "pd.Series[Any]":
    return rows[name] if name in rows else pd.Series([None] * len(rows), rows.index, dtype=object)


def _as_stored(column: "pd.Series[Any]", flag: Flag | None) -> "pd.Series[Any]":
    """pandas turns None into NaN, and whole numbers beside it into floats."""
    is_whole = flag is not None and flag.kind is int
    values = [None if pd.isna(value) else int(value) if is_whole else value for value in column.tolist()]
    return pd.Series(values, column.index, dtype=object)


def _numbered(table: pd.DataFrame) -> "pd.Series[int]":
    """The same number for equal rows."""
    if table.columns.empty:
        return pd.Series(0, table.index)
    return table.groupby([*table], dropna=False, sort=False).ngroup()


def _own_splits(rows: pd.DataFrame, settings: pd.DataFrame) -> "pd.Series[bool]":
    """A run whose seed is also its `data_seed` has its own split, unless other seeds share that split."""
    # Items from a file need their digest to show that they are the same.
    is_known = _column(rows, "items_digest").notna() | _column(settings, "dataset").isin(["shapes", None])
    own = is_known & (_column(settings, "data_seed") == rows["random_seed"])
    own = own.groupby(_numbered(settings)).transform("all")
    return own & (rows["random_seed"][own].nunique() > 1)  # one seed cannot show that its split is its own


def _described(settings: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """With the columns `CHOSEN` and `PRESETS`."""
    numbers = _numbered(settings)
    distinct = settings.groupby(numbers).head(1)
    varying = frozenset(name for name in settings if len({*distinct[name]}) > 1)
    records = {}
    for row, values in distinct.to_dict("index").items():
        # If a game is not known, what all its runs have in common stands for its defaults.
        records[numbers[row]] = _beside_defaults(values, schema) if schema.game else values | {CHOSEN: varying}
    described = [{PRESETS: frozenset(), **records.get(number, {CHOSEN: frozenset()})} for number in numbers]
    return pd.DataFrame(described, settings.index, dtype=object)


def _beside_defaults(settings: dict[Any, Any], schema: Schema) -> dict[str, Any]:
    assert schema.game is not None
    defaults = schema.game.config.defaults()
    preset_names = (defaults.preset_names() & settings.keys()) - {*schema.coordinates}
    usual = defaults.complete(settings) | defaults.usual(settings)
    with suppress(InputError):  # the columns that were kept need not make a config
        settings = settings | {name: usual[name] for name in _without_effect(settings, usual, schema)}
    chosen = {name for name in settings if settings[name] != usual[name]} - {*schema.coordinates}
    presets = {name for name in preset_names if settings[name] == usual[name]} | ({FORMER_RULES} & settings.keys())
    return settings | {CHOSEN: frozenset(chosen), PRESETS: frozenset(presets)}


def _without_effect(settings: Mapping[str, Any], usual: dict[str, Any], schema: Schema) -> list[str]:
    """The unusual numbers that changed nothing, such as an LSTM's `position_scale`. They tell no conditions apart."""
    assert schema.game is not None
    numbers = [name for name, flag in schema.flags.items() if flag.kind in (int, float) and name != "data_seed"]
    unusual = [name for name in numbers if settings.get(name) and settings[name] != usual[name]]
    needs = {name: schema.flags[name].needs for name in unusual}
    if not any(needs.values()):
        return []
    config = _config(usual | dict(settings), schema.game.config)
    return [name for name, need in needs.items() if need and not need.is_met(config)]


def _one_row_a_seed(runs: pd.DataFrame) -> pd.DataFrame:
    keys = [CONDITION, "random_seed"]
    folders = _column(runs, "run_folder").groupby([runs[key] for key in keys])
    paths = [[path for path in some if isinstance(path, str | os.PathLike)] for _, some in folders]
    if runs.duplicated(keys).any():
        runs = runs.groupby(keys).last().copy().reset_index()
    return runs.sort_values(keys, ignore_index=True).copy().assign(**{FOLDERS: pd.Series(paths, dtype=object)})


def named(conditions: pd.DataFrame, schema: Schema) -> list[str]:
    """The settings that a label may show. The others are at their default, or follow from these by a preset."""
    chosen = frozenset().union(*conditions[CHOSEN])
    return [*dict.fromkeys([*schema.coordinates, *(name for name in schema.settings if name in chosen)])]


def varied(conditions: pd.DataFrame, schema: Schema) -> list[str]:
    """What tells the conditions apart."""
    return [name for name in named(conditions, schema) if len({*conditions[name]}) > 1]


def in_order(conditions: pd.DataFrame, schema: Schema, names: Sequence[str] | None = None) -> pd.DataFrame:
    """Sorted by some settings, or by all that vary. A flag's choices keep the order in which its game lists them."""

    def place(name: str, value: Any) -> tuple[int, Any]:
        choices = schema.flags.get(name, Flag()).choices or (*schema.value_names.get(name, ()),)
        if value is None or value is ...:
            return 0, -1
        if value in choices:
            return 0, choices.index(value)
        return (2, value) if isinstance(value, str) else (1, value)

    names = varied(conditions, schema) if names is None else names
    keys = [
        *zip(*([place(name, value) for value in conditions[name]] for name in names), conditions[DATA], strict=True)
    ]
    return conditions.iloc[sorted(range(len(keys)), key=keys.__getitem__)]
