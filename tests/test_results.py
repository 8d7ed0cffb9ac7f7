import pytest

from egg_icc.experiments.grids import BUILT_IN, configure, read_grid
from egg_icc.flags import science
from egg_icc.folders import read_config
from results.write_page import HERE, PAGE, page


def test_the_results_page_is_what_the_stored_runs_give():
    assert PAGE.read_text(encoding="utf-8") == page() + "\n", "run: python -m results.write_page"


@pytest.mark.parametrize("grid", BUILT_IN)
def test_the_stored_runs_are_exactly_the_built_in_grid_under_todays_presets(grid):
    planned = {config.folder(): config for config in (configure(settings, HERE / grid) for settings in read_grid(grid))}
    assert {path.parent for path in (HERE / grid).glob("*/result.json")} == set(planned)
    assert all(science(read_config(folder).config) == science(config) for folder, config in planned.items())
