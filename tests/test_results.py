import dataclasses

import pytest

from egg_icc import Config
from egg_icc.settings.flags import science
from egg_icc.store.folders import read_config
from egg_icc.training.assembly import load_items
from results.write_page import HERE, PAGE, page
from tests.sweeping import TODAY, configure, read_grid


def test_the_results_page_is_what_the_stored_runs_give():
    assert PAGE.read_text(encoding="utf-8") == page() + "\n", "run: python -m results.write_page"


@pytest.mark.parametrize("grid", TODAY.grids)
def test_the_stored_runs_are_exactly_the_built_in_grid_under_todays_presets(grid):
    planned = {config.folder(): config for config in (configure(settings, HERE / grid) for settings in read_grid(grid))}
    assert {path.parent for path in (HERE / grid).glob("*/result.json")} == set(planned)
    assert all(science(read_config(folder, Config)[0]) == science(config) for folder, config in planned.items())


@pytest.mark.parametrize("cell", ["shapes_baseline_one", "shapes_baseline_both", "concepts_baseline_one"])
def test_the_stored_runs_had_todays_items_and_splits(request, cell):
    (folder,) = (HERE / "paper").glob(f"paper_rnn_{cell}_seed1_*")
    config, digest = read_config(folder, Config)
    data = {"data_path": request.getfixturevalue("shared_data") / "visa"} if "concepts" in cell else {}
    assert load_items(dataclasses.replace(config, **data)).digest() == digest
