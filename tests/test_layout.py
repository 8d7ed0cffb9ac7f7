import ast
import subprocess
import sys
from pathlib import Path

import pytest

import egg_icc

PACKAGE = Path(egg_icc.__file__).parent
LAYERS = [
    {"__init__", "errors", "flags", "storage", "process", "naming", "recipes", "config", "repeated_config"},
    {"folders"},
    *({name} for name in ("engine", "data", "agents", "metrics", "play", "callbacks", "training", "adaptation")),
    *({name} for name in ("experiments", "reporting", "live", "games", "__main__")),
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}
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


def test_only_the_engine_imports_egg():
    assert {layer(path) for path in SOURCES for name in imports(path) if name[0] == "egg"} == {"engine"}


@pytest.mark.parametrize("module", ["egg_icc", "egg_icc.games.reference", "egg_icc.games.repeated"])
def test_help_does_not_import_torch(module):
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", module, "--help"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and done.stdout.startswith("usage:")
    assert "argparse" in imported and not imported & {"torch", "numpy"}
