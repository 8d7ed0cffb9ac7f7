"""The `report` command: the page for whatever a folder holds."""

import os
from pathlib import Path

from egg_icc.errors import InputError
from egg_icc.folders import CHECKPOINT, LOG, RESULT, SWEEP, TRIALS
from egg_icc.storage import write_bytes


def write_report(folder: str | os.PathLike[str], out: str | os.PathLike[str] | None = None) -> Path:
    """Write one self-contained HTML page, by default `report.html` in the folder, and return its path."""
    folder = Path(folder).expanduser()
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give the one that --out named")
    path = folder / "report.html" if out is None else Path(out).expanduser()
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write the page to {path}; give a file name in a folder that exists")
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} is not a page, and would be overwritten; give a name that ends in .html")
    write_bytes(path, _page(folder).encode(errors="replace"))
    return path


def _page(folder: Path) -> str:
    """Each kind of page imports what it needs, so none pays for another's."""
    if (folder / CHECKPOINT).is_file() or (folder / LOG).is_file():
        from egg_icc.reporting.reference import run_page

        return run_page(folder)
    # A sweep that mixes the two games gets the sweep's page, which shows both.
    mixed = any(not result.with_name(TRIALS).exists() for result in folder.glob(f"*/{RESULT}"))
    if (folder / TRIALS).is_file() or (any(folder.glob(f"*/{TRIALS}")) and not mixed):
        from egg_icc.reporting.repeated import repeated_page

        return repeated_page(folder)
    if (folder / SWEEP).is_file() or any(folder.glob(f"*/{RESULT}")):
        from egg_icc.reporting.sweep import sweep_page

        return sweep_page(folder)
    raise InputError(f"{folder} holds no results of egg_icc; give the folder that --out named")
