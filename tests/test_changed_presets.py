"""Stored work outlives a change of presets. The package is copied and edited, as a later release would be."""

import dataclasses
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import egg_icc.__main__
from egg_icc import Config
from egg_icc.experiments.grids import open_grid
from egg_icc.flags import flag
from egg_icc.games.catalogue import GAMES
from egg_icc.runs.folders import read_config

HALF_DONE = Path(__file__).parent / "fixtures" / "half-done-format-1"
GRID = json.loads((HALF_DONE / "grid.json").read_text())
FLAGS = [f"--{name}" if value is True else f"--{name}={value}" for name, value in GRID.items() if name != "random_seed"]
GAME, TOOL = "egg_icc.games.reference", "egg_icc.__main__"


def run_in(work, site, *commands):
    def plain(words):  # a copy of the package would compile its own kernels
        more = {"sweep": ["--set", "kernels=off"], "search": ["--set", "kernels=off"], "report": []}
        return [*words, *more.get(words[0], ["--kernels=off"])]

    script = "".join(f"import {module}; {module}.main({plain(words)!r})\n" for module, *words in commands)
    env = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run([sys.executable, "-c", script], cwd=work, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def replace(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    """A release with another preset, another default, and a new setting that its recipes turn on."""
    site = tmp_path_factory.mktemp("site")
    package = shutil.copytree(Path(egg_icc.__file__).parent, site / "egg_icc")
    presets = json.loads((path := package / "games" / "reference" / "presets.json").read_text())
    presets["paper"].append({"when": {}, "set": {"item_scale": 7.0, "novelty": 1.0}})
    path.write_text(json.dumps(presets))
    replace(package / "runs" / "settings.py", "context_size: int = _items(5,", "context_size: int = _items(3,")
    replace(path.with_name("config.py"), "    in_batch: ", '    novelty: float = _plus(PRESET, "")\n    in_batch: ')
    replace(package / "store" / "migrations.py", '"reference": {"', '"reference": {"novelty": 0.0, "')
    return site


def configs(folder):
    found = {path.parent.relative_to(folder).as_posix(): path for path in folder.rglob("config.json")}
    assert all(path.with_name("result.json").exists() for path in found.values())
    return {name: json.loads(path.read_text()) for name, path in found.items()}


def test_a_run_a_sweep_and_a_search_of_format_1_finish_as_they_began(later, tmp_path):
    work = shutil.copytree(HALF_DONE, tmp_path / "work")
    said = run_in(
        work,
        later,
        [GAME, *FLAGS, "--resume"],
        [TOOL, "sweep", "grid.json", "--out=sweep"],
        [TOOL, "search", "grid.json", "--out=search", "--draws=3"],
    )
    assert "resuming after epoch 2" in said and "--item_scale 2.0" in said and "sweep keeps the presets" in said
    assert sorted(configs(work)) == json.loads((work / "names.json").read_text())  # as the release finishes them

    run_in(
        work,
        later,
        [TOOL, "sweep", "search/best.json", "--out=winners", "--set", "random_seed=1"],
        [GAME, *FLAGS, "--out=new"],
    )
    found = {name: (c["item_scale"], c["context_size"], c.get("novelty", 0)) for name, c in configs(work).items()}
    assert found.pop("new") == (7, 3, 1) and set(found.values()) == {(2, 5, 0)} and len(found) == 8


def test_so_does_a_sweep_that_begins_today(later, tmp_path):
    sweep = [TOOL, "sweep", str(HALF_DONE / "grid.json"), "--out=sweep", "--set"]
    egg_icc.__main__.main([*sweep[1:3], f"--out={tmp_path / 'sweep'}", "--set", "random_seed=1"])
    run_in(tmp_path, later, [*sweep, "random_seed=1,2"])
    first, second = (config for _, config in sorted(configs(tmp_path).items()))
    assert {name for name in first if first[name] != second[name]} <= {"random_seed", "out", "kernels"}


def test_a_built_in_grid_is_the_one_that_the_sweep_began_with():
    grid, _ = open_grid("paper", {}, HALF_DONE / "sweep", GAMES)
    assert len(grid) == 78 and {settings["random_seed"] for settings in grid} == {1, 2, 3}


@pytest.mark.parametrize(("hidden", "n_heads"), [(None, 8), (64, 8), (100, 4), (50, 2), (9, 1)])
def test_a_presets_heads_suit_any_width(hidden, n_heads):
    assert Config(hidden=hidden).resolved().n_heads == n_heads


def test_a_new_setting_renames_no_run_and_departs_from_the_paper_unless_it_says_otherwise():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Later(Config):
        novelty: float = flag(0.0, "")

    assert Later().folder() == Config().folder() != Later(novelty=1).folder()
    assert Later().resolved().departures() == {} and Later(novelty=1).resolved().departures() == {"novelty": 1}


@pytest.mark.parametrize("game", ["reference", "teaching", "reconstruction"])
def test_a_setting_that_a_preset_fills_has_a_value_in_stored_runs_that_lack_it(game):
    """Else they would take today's preset for it. Say in `migrations.py` what runs did before it."""
    stored = read_config(HALF_DONE.with_name("release-69536ed") / {"reference": "run"}.get(game, game))
    assert GAMES[game].config.defaults().preset_names() <= stored.settings.keys()
