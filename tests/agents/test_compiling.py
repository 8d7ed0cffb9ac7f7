"""No fault of the kernels' cache may end a run."""

import io
import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from egg_icc.agents.kernels import compiling, matrices


@pytest.fixture
def start_anew(tmp_path, monkeypatch, capsys):
    """Runs a small kernel as a new process would, and gives what that said."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "numba"))
    monkeypatch.setenv("EGG_ICC_CACHE", str(tmp_path / "cache"))

    def start():
        compiling._folder.cache_clear()
        monkeypatch.setattr(compiling, "_compiled", {})
        monkeypatch.setattr(compiling._Notice, "said", False)
        sums = np.zeros(3, np.float32)
        compiling.run(matrices.add_sum, sums, np.ones((2, 3), np.float32))
        assert sums.tolist() == [2, 2, 2]
        return capsys.readouterr().err

    yield start
    compiling._folder.cache_clear()


def _flip_the_middle(data):
    middle = len(data) // 2
    return data[:middle] + bytes(byte ^ 0xFF for byte in data[middle : middle + 8]) + data[middle + 8 :]


@pytest.mark.parametrize("suffix", ["nbi", "nbc", "sha256"])
@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], _flip_the_middle], ids=["cut", "flipped"])
def test_a_damaged_file_is_compiled_again_once(start_anew, tmp_path, suffix, damage):
    assert "compiling the kernels once" in start_anew()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert "compiling" in start_anew()
    assert start_anew() == ""


def test_a_failed_write_only_costs_the_next_run_a_compilation(start_anew, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", full_disk)
        start_anew()
    assert "compiling" in start_anew()
    assert start_anew() == ""


def test_another_cpu_or_version_has_a_cache_of_its_own(start_anew, monkeypatch, tmp_path):
    start_anew()
    codegen = type(numba.core.registry.cpu_target.target_context.codegen())
    (tmp_path / "kernel.py").touch()
    folders = {compiling._folder()}
    for change in (
        (codegen, "magic_tuple", lambda _: ("another", "cpu", "")),
        (numba, "__version__", "0.0"),
        (compiling, "_HERE", tmp_path),
    ):
        monkeypatch.setattr(*change)
        compiling._folder.cache_clear()
        folders.add(compiling._folder())
    assert len(folders) == 4


def test_a_read_only_install_uses_the_users_cache_or_none(start_anew, monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "")
    monkeypatch.setattr(compiling, "_HERE", tmp_path)
    (tmp_path / "__pycache__").touch()  # no folder can be made there, even by root
    start_anew()
    assert list((tmp_path / "cache").rglob("*.nbc"))
    monkeypatch.setenv("EGG_ICC_CACHE", str(tmp_path / "__pycache__"))
    assert "no cache can be written" in start_anew()


def test_the_notice_needs_no_stderr(start_anew, monkeypatch, tmp_path):
    closed = io.StringIO()
    closed.close()
    for name, stderr in {"closed": closed, "absent": None}.items():
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / name))
        monkeypatch.setattr(sys, "stderr", stderr)
        start_anew()
        assert compiling._Notice.said


def test_of_processes_that_start_together_one_compiles(tmp_path):
    script = (
        "import numpy; from egg_icc.agents.kernels import compiling, matrices; "
        "compiling.run(matrices.add_sum, numpy.zeros(1, 'f'), numpy.ones((1, 1), 'f'))"
    )
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "stderr": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", script], **options) for _ in range(2)]
    said = "".join(process.communicate()[1] for process in processes)
    assert [process.returncode for process in processes] == [0, 0] and said.count("compiling") == 1


def test_without_numbas_compiler_the_plain_equations_train():
    script = (
        "from egg_icc import ReferenceGame; from tests.tiny import agents, batch\n"
        "for arch in ('transformer', 'rnn', 'gru'): ReferenceGame(agents(arch=arch))(*batch())[0].backward()"
    )
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)
