"""`public_surface.json` is what releases promise. It may grow, and what it holds never changes."""

import inspect
import json
import re
from importlib import import_module
from pathlib import Path

import pytest

from egg_icc.__main__ import main

PROMISED = json.loads(Path(__file__).with_name("public_surface.json").read_text())
MODULES = [f"egg_icc{name}" for name in ("", ".data", ".metrics", ".callbacks", ".adaptation", ".engine")]
MANUAL = "".join(page.read_text(encoding="utf-8") for page in (Path(__file__).parents[1] / "docs").glob("*.md"))


def find(path):
    module, _, name = path.partition(":")
    found = import_module(module)
    for part in name.split("."):
        found = getattr(found, part)
    return found


def arguments(function):
    """Each as `name` or `name=default`. Those that may be given by position come before a `*`."""
    listed = []
    for name, one in inspect.signature(function).parameters.items():
        if one.kind in (one.KEYWORD_ONLY, one.VAR_KEYWORD) and "*" not in listed:
            listed.append("*")
        if name != "self":
            listed.append(f"{name}={one.default!r}" if one.default is not one.empty else name)
    return listed


@pytest.mark.parametrize("path", PROMISED["calls"])
def test_a_promised_call_takes_what_it_took(path):
    promised, now = PROMISED["calls"][path], arguments(find(path))
    by_position = promised[: promised.index("*")] if "*" in promised else promised
    assert now[: len(by_position)] == by_position and set(promised) <= set(now)


@pytest.mark.parametrize("command", PROMISED["flags"])
def test_a_command_has_its_promised_flags_and_the_manual_names_them(command, capsys):
    with pytest.raises(SystemExit):
        import_module(command).main(["--help"]) if "." in command else main([command, "--help"])
    flags = set(re.findall(r"^  (--\w+)", capsys.readouterr().out, re.MULTILINE))
    assert flags == set(PROMISED["flags"][command].split())
    assert [flag for flag in flags if not re.search(rf"{flag}\b", MANUAL)] == []


def test_what_is_exported_is_promised_and_in_the_manual():
    exported = {f"{module}:{name}" for module in MODULES for name in import_module(module).__all__}
    promised = {re.sub(r"(:\w+)\..*", r"\1", path) for path in [*PROMISED["calls"], *PROMISED["classes"]]}
    assert exported == promised
    assert [path for path in exported if not re.search(rf"\b{path.partition(':')[2]}\b", MANUAL)] == []
