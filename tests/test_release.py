"""The package as a user gets it: built from a git URL into a wheel, and run away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import egg_icc
from egg_icc import Config, InputError, train
from egg_icc.__main__ import main
from tests.tiny import TINY, TINY_FLAGS

ROOT = Path(__file__).parents[1]


def package_files(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}


@pytest.mark.skipif(shutil.which("git") is None, reason="needs git")
def test_installed_from_a_git_url_it_has_all_its_files_and_runs_both_games(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "egg_icc", source / "egg_icc", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md"):
        shutil.copy(ROOT / name, source)
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "copy"]):
        subprocess.run(
            ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *words], cwd=source, check=True
        )

    def python(*words):
        options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "stdout": subprocess.PIPE}
        return subprocess.run([sys.executable, *words], **options, check=True, text=True).stdout

    python(
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        f"--target={site}",
        f"git+{source.as_uri()}",
    )
    assert package_files(site / "egg_icc") == package_files(ROOT / "egg_icc")
    assert python("-c", "import egg_icc; print(egg_icc.__file__)").startswith(str(site))
    assert python(str(site / "bin" / "egg-icc"), "--version").strip() == egg_icc.__version__
    assert f"\nversion: {egg_icc.__version__}\n" in (ROOT / "CITATION.cff").read_text()
    assert "swapped" in python("-m", "egg_icc.games.reference", *TINY_FLAGS)
    assert '"accuracy"' in python("-m", "egg_icc.games.repeated", "--n_games=1", "--pretrain_epochs=1", "--n_steps=1")


@pytest.mark.parametrize(
    ("module", "extra", "words"),
    [("optuna", "search", ["search", "paper"]), ("submitit", "slurm", ["sweep", "paper", "--launcher=slurm"])],
)
def test_a_missing_extra_says_what_to_install(monkeypatch, tmp_path, capsys, module, extra, words):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SystemExit) as stop:
        main([*words, f"--out={tmp_path}"])
    assert stop.value.code == 2 and f'pip install ".[{extra}]"' in capsys.readouterr().err


def test_missing_tensorboard_is_found_before_training(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    with pytest.raises(InputError, match=r"\[tensorboard\]"):
        train(Config(**TINY, tensorboard=True, out=tmp_path))
    assert not any(tmp_path.iterdir())


def test_every_public_name_loads():
    assert [getattr(egg_icc, name).__name__ for name in egg_icc.__all__] == egg_icc.__all__
