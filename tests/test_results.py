import pytest

from egg_icc import Config, load_results
from egg_icc.experiments import grids
from egg_icc.experiments.collecting import finished_runs
from egg_icc.flags import result_settings
from egg_icc.games.catalogue import GAMES
from egg_icc.runs.settings import CONSTRAINTS
from egg_icc.store.files import read_json
from results.stored import HERE, searched, stored
from results.write_page import PAGE, page
from tests.sweeping import TODAY, configure, read_grid


def test_the_results_page_is_what_the_stored_runs_give():
    assert PAGE.read_text(encoding="utf-8") == page() + "\n", "run: python -m results.write_page"


@pytest.mark.parametrize("path", sorted(HERE.glob("*.runs.json")), ids=lambda path: path.name)
def test_the_stored_runs_are_exactly_the_built_in_grid_that_they_began_with(path):
    name, edition = path.name.removesuffix(".runs.json"), TODAY.from_record(read_json(path)["edition"], path)
    configs = [grids.configure(one, HERE, edition) for one in grids.combinations(edition.grids[name], {}, name)]
    planned = {config.folder().name: result_settings(config) for config in configs}
    assert {run.name: run.settings for run in finished_runs(path, GAMES)} == planned and name in TODAY.grids
    assert sorted(load_results(path).run) == sorted(planned)


@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_each_rows_winner_is_the_preset_of_all_its_cells(constraint):
    winners = {name: record.get("winner") for name, record in searched().items()}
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
