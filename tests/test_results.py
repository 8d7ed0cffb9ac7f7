import dataclasses
import re
from collections import Counter

import pytest

from egg_icc import Config
from egg_icc.experiments.collecting import PACKED
from egg_icc.experiments.grids import built_in_grids
from egg_icc.flags import flags_of, result_settings
from egg_icc.games.catalogue import GAMES
from egg_icc.games.reference import Reference
from egg_icc.runs.folders import StoredConfig
from egg_icc.runs.settings import CONSTRAINTS
from egg_icc.store.files import read_json
from results import stored
from results.stored import HERE, searched
from results.write_page import PAGE, page
from tests.sweeping import configs_of

GRIDS = sorted(path.name.removesuffix(PACKED) for path in HERE.glob(f"*{PACKED}"))


def stored_configs(grid):
    path = HERE / f"{grid}{PACKED}"
    return [StoredConfig.of(path, run["config"]) for run in read_json(path)["runs"].values()]


def settings_in_effect(config):
    """Without those, such as an LSTM's `position_scale`, whose need is not met."""
    needs = {name: flag.needs for name, flag in flags_of(config).items()}
    settings = result_settings(config).items()
    return frozenset((name, value) for name, value in settings if not needs[name] or needs[name].is_met(config))


def stored_settings(grid):
    return Counter(settings_in_effect(one.parse(GAMES[one.game].config)) for one in stored_configs(grid))


def todays_settings(grid):
    return Counter(map(settings_in_effect, configs_of(grid)))


def test_the_results_page_is_what_the_stored_runs_give():
    assert PAGE.read_text(encoding="utf-8") == page() + "\n", "run: python -m results.write_page"


def test_every_built_in_grid_is_stored():
    assert sorted(built_in_grids(GAMES)) == GRIDS


@pytest.mark.parametrize("grid", GRIDS)
def test_a_stored_grid_has_the_settings_that_its_command_gives_today(grid):
    stored, today = stored_settings(grid), todays_settings(grid)
    assert set().union(*stored) == set().union(*today), "a default, a preset or the grid has changed; run it again"
    assert stored == today


def test_that_comparison_notices_a_default_that_moved(monkeypatch):
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class LaterConfig(Config):
        context_size: int = 6

    monkeypatch.setattr(Reference, "config", LaterConfig)
    assert stored_settings("slots") != todays_settings("slots")


@pytest.mark.parametrize("grid", GRIDS)
def test_no_stored_run_followed_rules_that_no_flag_gives_today(grid):
    assert not any(one.former_rules or one.keeps_its_items for one in stored_configs(grid))
    runs = read_json(HERE / f"{grid}{PACKED}")["runs"].values()
    assert not any(run["config"]["versions"]["egg_icc"].startswith("0.1.") for run in runs)


def test_the_page_reads_no_figure_that_is_measured_otherwise_today(monkeypatch):
    """The migrations give such a figure a name of its own."""
    names = set()
    by_seed = stored.by_seed
    monkeypatch.setattr(stored, "by_seed", lambda runs, name: names.add(name) or by_seed(runs, name))
    page()
    assert "test_near_swapped" in names
    assert [name for name in names if re.search(r"near_centred|constant_step|v0\.1", name)] == []


def test_a_figure_that_a_grid_lacks_is_an_error_and_no_empty_cell():
    with pytest.raises(KeyError, match="test_never_met"):
        stored.percent(stored.condition("slots"), "test", "never_met")


def test_the_figures_of_recorded_games_are_those_of_their_own_page():
    quoted = re.findall(r"\d+\.\d \[[\d.]+, [\d.]+\]", PAGE.read_text(encoding="utf-8"))
    source = PAGE.with_name("recorded-games.md").read_text(encoding="utf-8")
    assert len(quoted) == 4 and [figure for figure in quoted if figure not in source] == []


@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_each_rows_winner_is_the_preset_of_all_its_cells(constraint):
    winners = {name: record.get("winner") for name, record in searched().items()}
    assert any(winners.values())
    for name, winner in winners.items():
        arch, dataset, _, roles = name.split("_")[2:6]
        config = Config(arch=arch, dataset=dataset, roles=roles, constraint=constraint).resolved()
        assert not winner or {setting: getattr(config, setting) for setting in winner} == winner


def test_seeds_with_their_own_splits_of_shapes_are_pooled():
    assert [runs.random_seed.tolist() for runs in stored.stored("slots_constraints")] == [[1, 2, 3, 4, 5]] * 4
