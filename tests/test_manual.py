"""The README and the manual, followed as a new user would: each page's commands in order, at a small size."""

import json
import pkgutil
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

from egg_icc.engine import stock
from tests.sweeping import read_grid
from tests.tiny import TINY, TINY_FLAGS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_ONE_CELL = ["random_seed=1", "arch=rnn", "constraint=symmetric", "dataset=shapes", "roles=one", "metrics=false"]
_TINY_GRID = [f"{name}={value}" for name, value in TINY.items()]
_SMALL_GRID = ["--set", *_ONE_CELL, *_TINY_GRID]
SMALL = {
    "egg_icc.games.reference": TINY_FLAGS,
    "egg_icc.games.repeated": ["--n_games=1", "--pretrain_epochs=1", "--n_steps=1"],
    "egg_icc.games.teaching": ["--n_epochs=2", "--hidden=8", "--quiet"],
    "egg_icc.games.reconstruction": TINY_FLAGS,
    "egg_icc.games.dialogue": ["--n_epochs=1", "--hidden=8", "--batch_size=16", "--quiet"],
    "egg_icc.games.concept": ["--n_epochs=1", "--epoch_rounds=64", "--quiet"],
    "sweep concept": ["--set", "random_seed=1", "zero_shot=generic", "n_attributes=2", "n_values=3", "n_epochs=1"],
    "sweep teaching": ["--set", "random_seed=1", "budget=4,8", "constraint=symmetric", "n_epochs=1", "imitation=1"],
    "sweep --out": ["--set", "random_seed=1,2", *_TINY_GRID],
    "sweep": _SMALL_GRID,
    "search": [*_SMALL_GRID, "--draws=2"],
}
# These need a network, a person or a cluster, or are placeholders. Tests of their own use local stand-ins.
ELSEWHERE = re.compile(
    r"download|--dataset concepts|--partner human|--launcher slurm|sweep plus|nest_local|benchmarks|pytest|results\."
    r"|--game own_game|FILE|FOLDER|--images|--dataset photos|--dataset digits|--captions|report runs/respect"
)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def commands(code):
    code = code.replace("egg-icc ", "python -m egg_icc ")
    return [command for line in code.splitlines() for command in line.split(" && ") if command.startswith("python -m ")]


def main_of(module):
    return import_module(f"{module}.__main__" if module == "egg_icc" else module).main


def runnable(page):
    return [
        (language, part)
        for language, code in blocks(page)
        for part in ([code] if language == "python" else [c for c in commands(code) if not ELSEWHERE.search(c)])
    ]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(
            page, id=page.name, marks=[pytest.mark.egg] if "from egg import" in page.read_text("utf-8") else []
        )
        for page in PAGES
        if runnable(page)
    ],
)
def test_the_commands_and_code_of_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if stock.core is not None:
        monkeypatch.setattr(stock.core.util, "common_opts", None)
    for language, code in runnable(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), {"__name__": "__main__"})
            continue
        module, *words = shlex.split(code.partition(" > ")[0])[2:]
        small = SMALL.get(" ".join(words[:2]), SMALL.get(words[0], [])) if module == "egg_icc" else SMALL[module]
        if "scenes" in words:
            small = ["--n_epochs=1", "--min_batches=1", "--n_train=50", "--image_size=16", "--quiet"]
        main_of(module)(words + small)
        if "--out" in words:
            assert any(Path(words[words.index("--out") + 1]).iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_extras_and_json_of_a_page_exist(page):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    project = (ROOT / "pyproject.toml").read_text()
    assert all(f"\n{extra} = [" in project for extra in re.findall(r'"\.\[(\w+)\]"', text))
    assert all(json.loads(code) for language, code in blocks(page) if language == "json")


_PAPERS = (ROOT / "docs" / "papers.md").read_text(encoding="utf-8").replace("egg-icc ", "python -m egg_icc ")
IN_THE_PAPERS = re.findall(r"\| `(.*)` \|$", _PAPERS, re.MULTILINE)


@pytest.mark.parametrize("name", sorted({name for name in IN_THE_PAPERS if not name.startswith("python")}))
def test_a_function_that_a_paper_is_mapped_to_exists(name):
    assert callable(pkgutil.resolve_name(name))


@pytest.mark.parametrize("command", [name for name in IN_THE_PAPERS if name.startswith("python")])
def test_a_command_that_a_paper_is_mapped_to_exists(command, capsys):
    module, *words = command.split()[2:]
    with pytest.raises(SystemExit) as stopped:  # a wrong choice or command is met before --help, and exits with 2
        main_of(module)([*words, "--help"])
    known = capsys.readouterr().out.split()
    assert stopped.value.code == 0 and all(word in known for word in words if word.startswith("--"))
    assert words[:1] not in (["sweep"], ["search"]) or read_grid(words[1])
