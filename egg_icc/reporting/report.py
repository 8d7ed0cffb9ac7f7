"""The `report` command: the page for whatever a folder holds."""

import os
from pathlib import Path

from egg_icc.errors import InputError
from egg_icc.experiments.collecting import PACKED
from egg_icc.experiments.plans import SWEEP
from egg_icc.reporting.curves import plain_page
from egg_icc.reporting.page import embedded_plots, save_figure
from egg_icc.reporting.sweep import sweep_page
from egg_icc.runs.config import CONFIG, RESULT
from egg_icc.runs.folders import read_config
from egg_icc.runs.game import Games
from egg_icc.store.files import write_bytes


def write_report(
    folder: str | os.PathLike[str],
    games: Games,
    out: str | os.PathLike[str] | None = None,
    figures: str | os.PathLike[str] | None = None,
    format: str = "pdf",
    **reading: str | None,
) -> Path:
    """Write one self-contained HTML page, by default `report.html` in the folder, and return its path.

    A packed file of results, or a table of recorded games, gets its page beside it.
    With `figures`, each of its plots is also saved in that folder, in the `format`.
    """
    folder = Path(folder).expanduser()
    if not folder.exists():
        raise InputError(
            f"{folder} is not a folder or a file; give the folder that --out named, or a table of recorded games"
        )
    saved = None if figures is None else Path(figures).expanduser()
    if saved and saved.is_file():
        raise InputError(f"--figures names a folder for the plots, and {figures} is a file")
    usual = folder.with_suffix(".html") if folder.is_file() else folder / "report.html"
    path = usual if out is None else Path(out).expanduser()
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write the page to {path}; give a file name in a folder that exists")
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} is not a page, and would be overwritten; give a name that ends in .html")
    with embedded_plots() as plots:
        page = _page_of_a_file(folder, games, reading) if folder.is_file() else _page(folder, games, reading)
    write_bytes(path, page.encode(errors="replace"))
    if saved:
        saved.mkdir(parents=True, exist_ok=True)
        for name, drawn in plots.items():
            save_figure(drawn, saved / f"{name}.{format}")
    return path


def _page_of_a_file(path: Path, games: Games, reading: dict[str, str | None]) -> str:
    if path.name.endswith(PACKED):
        return sweep_page(path, games)
    if _game_in(path.parent, games) and path.with_name(CONFIG).is_file():
        raise InputError(f"{path} is not a folder; give the folder of its run, {path.parent}")
    reader = next(game for game in games.values() if game.reads_tables)
    return reader.page(path, **reading) or ""


def _page(folder: Path, games: Games, reading: dict[str, str | None]) -> str:
    if (name := _game_in(folder, games)) is not None:
        if (game := games.get(name)) is None:
            return plain_page(folder, {}, {})
        return game.page(folder, **reading) or plain_page(folder, game.measures, game.curves)
    found = {_game_in(inner, games) for inner in folder.iterdir() if inner.is_dir()} - {None}
    only = games.get(str(found.pop())) if len(found) == 1 else None
    if only is not None and (page := only.comparison_page(folder, **reading)) is not None:
        return page
    if any(any(folder.rglob(pattern)) for pattern in (SWEEP, RESULT, f"*{PACKED}")):
        return sweep_page(folder, games)
    raise InputError(f"{folder} holds no results of egg_icc; give the folder that --out named")


def _game_in(folder: Path, games: Games) -> str | None:
    """The game that has results in a folder. Its files alone may tell, as with a table of recorded games."""
    if not os.access(folder, os.X_OK):  # such as the ids of someone else's study
        return None
    having = [name for name, game in games.items() if any((folder / file).is_file() for file in game.config.FILES)]
    if (folder / CONFIG).is_file() and having:
        return read_config(folder).game
    return min(having, key=lambda name: sum(not (folder / f).is_file() for f in games[name].config.FILES), default=None)
