import pytest

from egg_icc import Config, load_results
from egg_icc.experiments.grids import built_in_grids, combinations
from egg_icc.games.catalogue import GAMES
from egg_icc.runs.settings import CONSTRAINTS
from egg_icc.store.files import read_json
from results.stored import HERE, searched, stored
from results.write_page import PAGE, page
from tests.sweeping import configs_of


def test_the_results_page_is_what_the_stored_runs_give():
    assert PAGE.read_text(encoding="utf-8") == page() + "\n", "run: python -m results.write_page"


@pytest.mark.parametrize("path", sorted(HERE.glob("*.runs.json")), ids=lambda path: path.name)
def test_the_stored_runs_are_exactly_the_built_in_grid_that_they_began_with(path):
    name = path.name.removesuffix(".runs.json")
    stored = read_json(path)
    grid = stored.get("grid") or stored["edition"]["grids"][name]
    runs = load_results(path).to_dict("records")
    for flags in combinations(grid, {}, name):
        if flags.get("data_seed") == "random_seed":
            flags["data_seed"] = flags["random_seed"]
        assert any(all(run.get(flag, value) == value for flag, value in flags.items()) for run in runs), flags
    assert len(runs) == len(combinations(grid, {}, name)) and name in built_in_grids(GAMES)


@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_each_rows_winner_is_the_preset_of_all_its_cells(constraint):
    winners = {name: record.get("winner") for name, record in searched().items()}
    assert any(winners.values())
    for name, winner in winners.items():
        arch, dataset, _, roles = name.split("_")[2:6]
        config = Config(arch=arch, dataset=dataset, roles=roles, constraint=constraint).resolved()
        assert not winner or {setting: getattr(config, setting) for setting in winner} == winner


def test_seeds_with_their_own_splits_of_shapes_are_pooled():
    assert [runs.random_seed.tolist() for runs in stored("others")] == [[1, 2, 3]] * 3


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
        configs = configs_of(grid)
        assert {config.recipe for config in configs} == {recipe}
        attention = {(c.dataset, c.roles, c.n_heads, c.attention_init) for c in configs if c.arch == "transformer"}
        return {tuple(getattr(config, name) for name in same) for config in configs}, attention

    assert runs("matched", "paper") == runs("plus", "plus")
