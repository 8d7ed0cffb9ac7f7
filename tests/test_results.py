import pytest

from egg_icc import Config
from egg_icc.experiments import grids
from egg_icc.games.catalogue import GAMES
from egg_icc.settings.flags import science
from egg_icc.settings.recipes import CONSTRAINTS
from egg_icc.store.files import read_json
from egg_icc.store.folders import read_config
from results.stored import HERE, stored
from results.write_page import PAGE, page
from tests.sweeping import configure, read_grid


def test_the_results_page_is_what_the_stored_runs_give():
    assert PAGE.read_text(encoding="utf-8") == page() + "\n", "run: python -m results.write_page"


@pytest.mark.parametrize("name", sorted(path.parent.name for path in HERE.glob("*/sweep.json")))
def test_the_stored_runs_are_exactly_the_built_in_grid_that_they_began_with(name):
    grid, edition = grids.open_grid(name, {}, HERE / name, GAMES)
    planned = {config.folder(): config for config in (grids.configure(one, HERE / name, edition) for one in grid)}
    assert {path.parent for path in (HERE / name).glob("*/result.json")} == set(planned)
    assert all(science(read_config(folder, type(config))[0]) == science(config) for folder, config in planned.items())


@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_each_rows_winner_is_the_preset_of_all_its_cells(constraint):
    winners = {path.parent.name: read_json(path).get("winner") for path in (HERE / "search").glob("*/draws.json")}
    assert any(winners.values())
    for name, winner in winners.items():
        arch, dataset, _, roles = name.split("_")[2:6]
        config = Config(arch=arch, dataset=dataset, roles=roles, constraint=constraint).resolved()
        assert not winner or {setting: getattr(config, setting) for setting in winner} == winner


def test_seeds_with_their_own_splits_of_shapes_are_pooled():
    assert [sorted(group.results) for group in stored("others")] == [[1, 2, 3]] * 3


def test_the_matched_grid_has_the_width_and_steps_of_plus():
    same = [
        "arch",
        "dataset",
        "roles",
        "constraint",
        "random_seed",
        "data_seed",
        "hidden",
        "batch_size",
        "n_epochs",
        "patience",
    ]

    def runs(grid, recipe):
        configs = [configure(settings, HERE / "none").resolved() for settings in read_grid(grid)]
        assert {config.recipe for config in configs} == {recipe}
        attention = {(c.dataset, c.roles, c.n_heads, c.attention_init) for c in configs if c.arch == "transformer"}
        return {tuple(getattr(config, name) for name in same) for config in configs}, attention

    assert runs("matched", "paper") == runs("plus", "plus")
