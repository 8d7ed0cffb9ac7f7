import ast
import graphlib
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import egg_icc
from egg_icc.games.catalogue import GAMES
from tests.tiny import TINY_FLAGS

PACKAGE = Path(egg_icc.__file__).parent
LAYERS = [
    *("errors", "flags", "architectures", "store", "engine", "data", "agents", "metrics", "play", "callbacks"),
    *("adaptation", "runs", "experiments", "reporting", "games", "api", "plots", "__main__"),
]
RANK = {name: rank for rank, name in enumerate(LAYERS)}
SOURCES = [path for path in sorted(PACKAGE.rglob("*.py")) if path != PACKAGE / "__init__.py"]


def layer(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import, which this test could not follow"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "import_module":
            yield from (arg.value.split(".") for arg in node.args if isinstance(arg, ast.Constant))


def test_each_layer_imports_only_from_those_above_it():
    upward = [
        f"{path.relative_to(PACKAGE)} imports {'.'.join(name)}"
        for path in SOURCES
        for name in imports(path)
        if name[0] == "egg_icc" and name[1] != "__version__" and RANK[name[1]] > RANK[layer(path)]
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_circle():
    modules = {path.relative_to(PACKAGE.parent).with_suffix("").parts: path for path in SOURCES}
    modules = {parts[:-1] if parts[-1] == "__init__" else parts: path for parts, path in modules.items()}
    graph = {
        parts: {tuple(name) if tuple(name) in modules else tuple(name[:-1]) for name in imports(path)} & set(modules)
        for parts, path in modules.items()
    }
    assert ("egg_icc", "agents", "roles") in graph["egg_icc", "agents", "dual_role"]
    graphlib.TopologicalSorter(graph).prepare()  # raises CycleError, and names the circle


def test_play_calls_nothing_private_of_an_agent():
    private = {name for name in vars(egg_icc.DualRoleAgent) if name.startswith("_") and not name.endswith("__")}
    used = {
        node.attr
        for path in (PACKAGE / "play").glob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "super()")
    }
    assert private and not private & used


def test_a_type_has_one_meaning():
    def types(node):
        if isinstance(node, ast.ClassDef):
            return [node.name]
        names = [getattr(target, "id", "") for target in node.targets] if isinstance(node, ast.Assign) else []
        return [name for name in names if name[:1].isupper() and not name.isupper()]

    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in SOURCES]
    counts = Counter(name for tree in trees for node in tree.body for name in types(node) if name[0] != "_")
    assert [name for name, count in counts.items() if count > 1] == []


def test_only_the_engine_imports_egg():
    assert {layer(path) for path in SOURCES for name in imports(path) if name[0] == "egg"} == {"engine"}


@pytest.mark.parametrize("module", ["egg_icc", *(f"egg_icc.games.{name}" for name in GAMES)])
def test_help_does_not_import_torch(module):
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", module, "--help"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and done.stdout.startswith("usage:")
    assert "argparse" in imported and not imported & {"torch", "numpy"}


def test_a_run_imports_no_large_library_that_it_does_not_need(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "egg_icc.games.reference", *TINY_FLAGS, f"--out={tmp_path}"]
    done = subprocess.run(command, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "torch" in imported and not imported & {"pandas", "matplotlib", "sklearn"}


def test_each_game_is_a_folder_of_its_name():
    assert {path.parent.name for path in PACKAGE.glob("games/*/__main__.py")} == set(GAMES)


def test_nothing_outside_the_games_names_one_or_assumes_its_measures():
    """Old formats do, and the games of `play` log the keys that they document."""
    keys = {*GAMES, "acc", "acc_swapped", "val_acc", "swapped"}
    found = {
        (path.relative_to(PACKAGE).as_posix(), node.value)
        for path in SOURCES
        if layer(path) in ("runs", "experiments", "reporting", "callbacks", "api", "plots", "__main__")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and node.value in keys
    }
    assert found == {
        ("callbacks/patience.py", "acc"),
        ("plots.py", "acc"),
    }  # defaults of public arguments, for any game


def test_no_config_inherits_from_one_class_in_two_ways():
    for game in GAMES.values():
        bases = Counter(base for kind in game.config.mro() for base in kind.__bases__ if base is not object)
        assert max(bases.values()) == 1
