"""Every flag has a help text, the manual names only flags that exist, and it names every export."""

import argparse
import re
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pytest

from egg_icc.__main__ import main
from egg_icc.flags import Parser

ROOT = Path(__file__).parents[1]
MODULES = [f"egg_icc{name}" for name in ("", ".data", ".metrics", ".callbacks", ".adaptation", ".engine")]
GAMES = ["reference", "reconstruction", "teaching", "dialogue", "concept", "repeated"]
PAGES = sorted((ROOT / "docs").glob("*.md"))
MANUAL = "".join(page.read_text(encoding="utf-8") for page in PAGES)
OTHER_PROGRAMS = re.compile(r"\b(pip|ruff|pytest|git|ssh|python (-m (egg\.|benchmarks|results)|\S+\.py))\b[^`\n&]*")
OTHER_FLAGS = {"tasks", "no_deps"}  # of EGG's nest, and of pip
DECLARED_FLAG = re.compile(r'(\w+): [^=\n]+ = flag\(|"--(\w+)"')
DEFAULT_ALONE = re.compile(r" *\((default:|needs) .*\)")


def parser_of(command):
    with patch.object(Parser, "parse", autospec=True, side_effect=SystemExit) as parse, pytest.raises(SystemExit):
        command([])
    return parse.call_args.args[0]


@pytest.fixture(scope="module")
def parsers():
    games = {game: parser_of(import_module(f"egg_icc.games.{game}").main) for game in GAMES}
    tools = parser_of(main)
    [commands] = [action.choices for action in tools._actions if isinstance(action, argparse._SubParsersAction)]
    assert {"sweep", "report", "analyse"} <= set(commands)
    return games | commands | {"egg-icc": tools}


def flags_named_in(text):
    ours = OTHER_PROGRAMS.sub("", text)
    return {name.replace("-", "_") for name in re.findall(r"(?<![\w#-])--([a-z][\w-]*)", ours)} - OTHER_FLAGS


def flags_declared_in(code):
    return {field or option for field, option in DECLARED_FLAG.findall(code)}


def test_every_flag_has_a_help_text(parsers):
    unexplained = [
        (name, action.option_strings)
        for name, parser in parsers.items()
        for action in parser._actions
        if action.option_strings and (not action.help or DEFAULT_ALONE.fullmatch(action.help))
    ]
    assert unexplained == []


def test_flags_are_told_from_those_of_other_programs():
    text = "`--n-epochs` or `ruff format --check . && egg-icc table --format csv`, see [this](a.md#b--c)\n|---|"
    assert flags_named_in(text) == {"n_epochs", "format"}


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_every_flag_that_a_page_names_exists(page, parsers):
    text = page.read_text(encoding="utf-8")
    known = {option[2:] for parser in parsers.values() for option in parser._option_string_actions}
    examples = "".join((ROOT / path).read_text(encoding="utf-8") for path in re.findall(r"examples/\w+\.py", text))
    assert flags_named_in(text) - known - flags_declared_in(text + examples) == set()


@pytest.mark.parametrize("module", MODULES)
def test_each_exported_name_loads_and_is_in_the_manual(module):
    imported = import_module(module)
    assert all(hasattr(imported, name) for name in imported.__all__)
    assert [name for name in imported.__all__ if not re.search(rf"\b{name}\b", MANUAL)] == []
