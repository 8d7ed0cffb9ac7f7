"""Plots for a paper. Each draws on the matplotlib axes `ax`, or on new ones of a column's width, and returns them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from matplotlib.axes import Axes

from egg_icc.api import Results, comparison_of, groups_of
from egg_icc.errors import InputError
from egg_icc.experiments.comparisons import one_game
from egg_icc.experiments.labels import find_measure, in_order, row_labels
from egg_icc.flags import did_you_mean
from egg_icc.games.catalogue import GameName, known_games
from egg_icc.reporting.curves import draw_mean_curves, log_key, logged_curves, seed_logs
from egg_icc.reporting.page import drawing_on
from egg_icc.reporting.seeds import draw_comparison, draw_seeds, in_blocks
from egg_icc.runs.folders import StoredRun, read_log
from egg_icc.runs.game import Game

if TYPE_CHECKING:
    from egg_icc.runs.agent_run import Run


def plot_comparison(
    results: Results,
    by: str | Sequence[str],
    measure: str | None = None,
    *,
    ax: Axes | None = None,
    game: GameName = None,
) -> Axes:
    """What `compare` compares: a dot for each seed, a line for each pair, and each mean with its 95% interval."""
    comparison = comparison_of(results, by, measure, game)
    with drawing_on(ax) as axes:
        return draw_comparison(axes, comparison)


def plot_seeds(results: Results, measure: str | None = None, *, ax: Axes | None = None, game: GameName = None) -> Axes:
    """A dot for each seed of every condition, and each mean with its 95% interval."""
    played, groups = one_game(*groups_of(results, game))
    words, found = find_measure(played, groups, measure)
    heading, blocks = in_blocks(in_order(groups))
    with drawing_on(ax) as axes:
        return draw_seeds(axes, blocks, heading, found, words)


def plot_curves(
    results: "Results | StoredRun", measure: str | None = None, *, ax: Axes | None = None, game: GameName = None
) -> Axes:
    """A column of the log by epoch: for each condition, the mean over seeds with its 95% interval. Or that of one run.

    `measure` may also be the label of one of the game's curves. By default, it is the first of them.
    """
    if isinstance(results, StoredRun):
        played, logs = known_games(game).get(results.config.GAME, Game()), {"": [read_log(results.folder)]}
    else:
        played, groups = one_game(*groups_of(results, game))
        labels = row_labels(groups := in_order(groups), alone=False)[1] if len(groups) > 1 else [""]
        logs = dict(zip(labels, map(seed_logs, groups), strict=True))
    if not (every := [log for seeds in logs.values() for log in seeds if log]):
        raise InputError("these runs have no log.jsonl; a packed file keeps only their settings and results")
    curves = logged_curves(every, played.curves)
    measure = next(iter(curves), "loss") if measure is None else measure
    if (key := log_key(every, curves[measure].name if measure in curves else measure)) is None:
        known = sorted({name for log in every for row in log for name in row} - {"epoch"})
        advice = did_you_mean(measure, [*known, *curves]) or f"; they have {', '.join(known)}"
        raise InputError(f"no log has {measure!r}{advice}")
    with drawing_on(ax) as axes:
        return draw_mean_curves(axes, logs, played, key)


def plot_cross_play(run: "Run", *, ax: Axes | None = None) -> Axes:
    """The test accuracy of each speaker with each listener. The pairs that trained together are marked."""
    from egg_icc.reporting.maps import draw_cross_play

    table = _with_agents(run).cross_play_table()
    with drawing_on(ax) as axes:
        return draw_cross_play(axes, [*table.itertuples(index=False)])


def plot_positions(run: "Run", speaker: str | None = None, *, ax: Axes | None = None) -> Axes:
    """How much each position of a speaker's messages tells of each attribute. By default, it is the first speaker."""
    from egg_icc.reporting.maps import draw_positions, position_shares
    from egg_icc.runs.agent_run import end_symbol

    place = _with_agents(run).agents.index(run.agent(speaker))
    name, said = [*run.messages().items()][place]
    names, (shares,) = position_shares(run.items.all, {name: said}, end_symbol(run.agents))
    with drawing_on(ax) as axes:
        return draw_positions(axes, name, names, shares, shares.max())


def _with_agents(run: "Run") -> "Run":
    if not hasattr(run, "agents"):
        raise InputError("this plot needs a run with agents and items, as train and load_run give for our games")
    return run
