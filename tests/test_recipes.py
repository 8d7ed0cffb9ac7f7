"""The recipes of docs/contributing.md, followed with the default settings."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import egg_icc
from egg_icc import Config, train
from tests.tiny import TINY, TINY_FLAGS

PAGE = (Path(__file__).parents[1] / "docs" / "contributing.md").read_text(encoding="utf-8")


def test_a_copied_folder_is_a_new_game_and_a_copied_file_a_new_architecture(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(egg_icc.__file__).parent, tmp_path / "egg_icc", ignore=ignored)
    original = package / "games" / "reconstruction"
    for path in filter(Path.is_file, original.rglob("*")):
        copy = package / "games" / "naming" / str(path.relative_to(original)).replace("reconstruction", "naming")
        copy.parent.mkdir(exist_ok=True, parents=True)
        text = path.read_text(encoding="utf-8")
        copy.write_text(text.replace("reconstruction", "naming").replace("Reconstruction", "Naming"), encoding="utf-8")

    gru = (package / "agents" / "gru.py").read_text(encoding="utf-8")
    (package / "agents" / "mine.py").write_text(gru.replace("class GRU(", "class Mine("), encoding="utf-8")
    with (package / "architectures.py").open("a", encoding="utf-8") as file:
        file.write('ARCHITECTURES["mine"] = "egg_icc.agents.mine:Mine"\n')

    small = [f"{name}={value}" for name, value in TINY.items()]
    program = f"""
from egg_icc import load_run
from egg_icc.__main__ import main
from egg_icc.games import naming
naming.main({[*TINY_FLAGS, "--arch=mine", "--out=named"]})
main(["report", "named"])
main({["sweep", "naming", "--out=sweep", "--set", *small, "random_seed=1", "constraint=shared", "arch=gru"]})
run = load_run("named")
assert (type(run.game).__name__, type(run.agents[0].encoder).__name__) == ("NamingGame", "Mine")
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert list(tmp_path.glob("sweep/naming_*/result.json"))
    assert "Naming game: named" in (tmp_path / "named" / "report.html").read_text(encoding="utf-8")


def test_a_loss_term_is_trained_on(tmp_path):
    recipe = {"__name__": __name__}
    exec(re.search(r"## Add a loss term.*?```python\n(.*?)```", PAGE, re.DOTALL)[1], recipe)
    game = recipe["Sparing"]()

    def run(weight):
        return game.run(game.config(**TINY, embedding_cost=weight, out=tmp_path / str(weight)))

    def size(agents):
        return sum(agent.speaking_embeddings.symbols.square().mean().item() for agent in agents)

    plain, free, costly = train(Config(**TINY, out=tmp_path / "plain")), run(0), run(1e4)
    assert costly.config.kernels == "auto" and free.log.equals(plain.log)
    assert costly.log.train_loss[0] > plain.log.train_loss[0] + 10
    assert size(costly.agents) < 0.9 * size(plain.agents)
    assert json.loads((costly.folder / "config.json").read_text())["embedding_cost"] == 1e4


@pytest.mark.parametrize("name", sorted(set(re.findall(r"`((?:\w+/)+\w+\.(?:py|html|json))`", PAGE))))
def test_a_file_that_a_recipe_names_exists(name):
    package = Path(egg_icc.__file__).parent
    assert (package / name).exists() or (package.parent / name).exists()
