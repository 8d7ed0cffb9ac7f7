import dataclasses

import pytest

from egg_icc.experiments.grids import BUILT_IN, configure, read_grid
from egg_icc.flags import science
from egg_icc.folders import read_config
from egg_icc.training.assembly import load_items
from results.write_page import HERE, PAGE, page


def test_the_results_page_is_what_the_stored_runs_give():
    assert PAGE.read_text(encoding="utf-8") == page() + "\n", "run: python -m results.write_page"


@pytest.mark.parametrize("grid", BUILT_IN)
def test_the_stored_runs_are_exactly_the_built_in_grid_under_todays_presets(grid):
    planned = {config.folder(): config for config in (configure(settings, HERE / grid) for settings in read_grid(grid))}
    assert {path.parent for path in (HERE / grid).glob("*/result.json")} == set(planned)
    assert all(science(read_config(folder).config) == science(config) for folder, config in planned.items())


@pytest.mark.parametrize("cell", ["shapes_baseline_one", "shapes_baseline_both", "concepts_baseline_one"])
def test_the_stored_runs_had_todays_items_and_splits(request, cell):
    (folder,) = (HERE / "paper").glob(f"paper_rnn_{cell}_seed1_*")
    _, config, digest = read_config(folder)
    data = {"data_path": request.getfixturevalue("shared_data") / "visa"} if "concepts" in cell else {}
    assert load_items(dataclasses.replace(config, **data)).digest() == digest
