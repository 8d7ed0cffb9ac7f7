"""The manual names every flag and every exported name."""

import re
from importlib import import_module
from pathlib import Path

import pytest

from egg_icc.__main__ import main

MODULES = [f"egg_icc{name}" for name in ("", ".data", ".metrics", ".callbacks", ".adaptation", ".engine")]
GAMES = ["reference", "reconstruction", "teaching", "dialogue", "concept", "repeated"]
MANUAL = "".join(page.read_text(encoding="utf-8") for page in (Path(__file__).parents[1] / "docs").glob("*.md"))


def help_of(command, arguments, capsys):
    with pytest.raises(SystemExit):
        command([*arguments, "--help"])
    return capsys.readouterr().out


def flags_missing_from_the_manual(help_text):
    flags = re.findall(r"^  (--\w+)", help_text, re.MULTILINE)
    return [flag for flag in flags if not re.search(rf"{flag}\b", MANUAL)]


@pytest.mark.parametrize("game", GAMES)
def test_the_manual_names_each_flag_of_a_game(game, capsys):
    text = help_of(import_module(f"egg_icc.games.{game}").main, [], capsys)
    assert "--random_seed" in text and flags_missing_from_the_manual(text) == []


def test_the_manual_names_each_flag_of_each_command(capsys):
    commands = re.findall(r"^    ([a-z][\w-]+)(?:  |$)", help_of(main, [], capsys), re.MULTILINE)
    assert {"sweep", "report", "analyse"} <= set(commands)
    for command in commands:
        assert flags_missing_from_the_manual(help_of(main, [command], capsys)) == []


@pytest.mark.parametrize("module", MODULES)
def test_each_exported_name_loads_and_is_in_the_manual(module):
    imported = import_module(module)
    assert all(hasattr(imported, name) for name in imported.__all__)
    assert [name for name in imported.__all__ if not re.search(rf"\b{name}\b", MANUAL)] == []
