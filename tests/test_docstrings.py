"""Every public name says what it is, and every example in a docstring runs."""

import doctest
import inspect
from importlib import import_module
from pathlib import Path

import pytest

import egg_icc
from tests.test_public_surface import MODULES

PACKAGE = Path(egg_icc.__file__).parent
WITH_EXAMPLES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_of_a_module_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(module))
    assert attempted and not failed


def test_each_public_name_of_ours_has_a_docstring():
    modules = [import_module(module) for module in MODULES]
    named = {f"{module.__name__}:{name}": getattr(module, name) for module in modules for name in module.__all__}
    ours = {name: one for name, one in named.items() if one.__module__.startswith("egg_icc")}
    # A dataclass without a docstring gets its signature for one.
    texts = {name: one.__doc__ if inspect.isclass(one) else inspect.getdoc(one) for name, one in ours.items()}
    assert [name for name, text in texts.items() if not text or text.startswith(f"{ours[name].__name__}(")] == []
