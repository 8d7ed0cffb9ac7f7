"""The recipes of docs/contributing.md, followed in a copy of the package."""

import json
import shutil
from pathlib import Path

import egg_icc
from tests.test_changed_presets import TOOL, replace, run_in
from tests.tiny import TINY, TINY_FLAGS


def add_a_game(package):
    copy = shutil.copytree(package / "games" / "reconstruction", package / "games" / "naming")
    for path in [path for path in copy.rglob("*") if path.is_file()]:
        text = path.read_text(encoding="utf-8").replace("reconstruction", "naming").replace("Reconstruction", "Naming")
        path.unlink()
        path.with_name(path.name.replace("reconstruction", "naming")).write_text(text, encoding="utf-8")


def add_a_loss_term(package):
    game = package / "play" / "signalling.py"
    replace(game, "        noise: float = 0.0,\n", "        noise: float = 0.0,\n        toll: float = 0.0,\n")
    replace(game, "        super().__init__()\n", "        super().__init__()\n        self.toll = toll\n")
    replace(game, "return loss.mean(), ", "return loss.mean() + self.toll, ")
    replace(
        package / "games" / "reference" / "config.py",
        "    in_batch: ",
        '    toll: float = flag(0.0, "")\n    in_batch: ',
    )


def add_an_architecture(package):
    (package / "agents" / "mine.py").write_text(
        (package / "agents" / "gru.py").read_text().replace("class GRU", "class Mine")
    )
    replace(package / "architectures.py", '    "gru": ', '    "mine": "egg_icc.agents.mine:Mine",\n    "gru": ')


def test_a_new_game_a_new_loss_term_and_a_new_architecture_work(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(egg_icc.__file__).parent, tmp_path / "site" / "egg_icc", ignore=ignored)
    for recipe in (add_a_game, add_a_loss_term, add_an_architecture):
        recipe(package)
    small = [f"{name}={value}" for name, value in TINY.items()]
    run_in(
        tmp_path,
        package.parent,
        [TOOL, "sweep", "naming", "--out=sweep", "--set", *small, "random_seed=1", "constraint=shared", "arch=gru"],
        ["egg_icc.games.naming", *TINY_FLAGS, "--out=named"],
        [TOOL, "report", "named"],
        ["egg_icc.games.reference", *TINY_FLAGS, "--arch=mine", "--toll=100", "--out=tolled"],
    )
    assert list(tmp_path.glob("sweep/naming_gru_*/result.json"))
    assert "Naming game: named" in (tmp_path / "named" / "report.html").read_text(encoding="utf-8")
    assert json.loads((tmp_path / "tolled" / "log.jsonl").read_text().splitlines()[0])["train_loss"] > 100
