"""The sub-commands of `egg-icc`. Each imports what it needs when it runs, so `--help` is quick."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from egg_icc import __version__
from egg_icc.errors import InputError, plain_errors
from egg_icc.experiments.launchers import Launcher, Local, Slurm
from egg_icc.flags import PAIRS, Parser, as_pairs
from egg_icc.games.catalogue import known_games, load_run
from egg_icc.runs.game import Games
from egg_icc.store.process import cpu_threads

if TYPE_CHECKING:
    from egg_icc.experiments.grids import Grid


def _reading(args: argparse.Namespace) -> dict[str, Any]:
    return {"columns": as_pairs(args.columns), "encoding": args.encoding}


def _download(args: argparse.Namespace) -> None:
    from egg_icc.data import download, human_games, refbank

    fetch, credit = {
        "concepts": (download.download_concepts, ""),
        "human-games": (human_games.download_human_games, human_games.CREDIT),
        "refbank": (refbank.download_refbank, refbank.CREDIT),
    }[args.dataset]
    print(fetch(args.url))
    print(credit, end="", file=sys.stderr)


def _fit_matcher(args: argparse.Namespace) -> None:
    from egg_icc.adaptation.fitting import fit_matcher

    fit_matcher(args.games, args.out, args.images, args.picture_model, args.text_model, **_reading(args))
    print(args.out)


def _analyse(args: argparse.Namespace) -> None:
    from egg_icc.reporting.analysis import print_analysis

    measuring = {"by": args.by, "message_distance": args.message_distance, "constant_step": args.constant_step}
    print_analysis(args.file, load_run, args.format, args.figure, args.measure, **measuring, **_language(args))


def _lexicon(args: argparse.Namespace) -> None:
    from egg_icc.reporting.word_list import print_lexicon

    with cpu_threads(1):
        print_lexicon(args.source, load_run, args.speaker, args.format, **_language(args))


def _language(args: argparse.Namespace) -> dict[str, Any]:
    names = ("messages", "attributes", "symbols", "eos", "missing", "widths")
    rows = "all" if args.meaning_rows == ["all"] else args.meaning_rows
    return {name: getattr(args, name) for name in names} | {"meaning_rows": rows} | _reading(args)


def _report(args: argparse.Namespace) -> None:
    from egg_icc.reporting.report import write_report

    games = known_games(args.game)
    options = _reading(args) | {"images": args.images}
    with cpu_threads(1):  # on a busy machine, more threads mostly wait for each other
        print(write_report(args.folder, games, args.out, args.figures, args.format, **options))


def _export(args: argparse.Namespace) -> None:
    from egg_icc.reporting.export import export

    print(export(load_run(args.run), args.out, args.speaker))


def _work(args: argparse.Namespace) -> tuple["Grid", Games, Path, Launcher]:
    from egg_icc.experiments.grids import open_grid, parse_overrides

    if args.grid is None and not args.set:
        raise InputError("give a GRID, or the values to try as --set FLAG=A,B (see --help)")
    overrides = parse_overrides(args.set) | {
        k: v for k, v in {"data_path": args.data_path, **_reading(args)}.items() if v
    }
    folder = Path(args.out).expanduser()
    games = known_games(args.game)
    grid = open_grid({} if args.grid is None else args.grid, overrides, folder, games)
    wishes = {name: getattr(args, name) for name in ("partition", "minutes", "gpus", "memory", "account", "qos")}
    launcher = Slurm(args.jobs, **wishes) if args.launcher == "slurm" else Local(args.jobs)
    return grid, games, folder, launcher


def _sweep(args: argparse.Namespace) -> None:
    work = _work(args)
    from egg_icc.experiments.sweep import run_sweep

    run_sweep(*work)
    _table(argparse.Namespace(folder=args.out, format="text", game=args.game, measure=()))


def _search(args: argparse.Namespace) -> None:
    work = _work(args)
    from egg_icc.experiments.search import run_search

    print(run_search(*work, args.draws, args.prune, args.seed, args.rows))


def _table(args: argparse.Namespace) -> None:
    from egg_icc.reporting.tables import render_tables

    print(render_tables(Path(args.folder).expanduser(), args.format, known_games(args.game), args.measure))


def _compare(args: argparse.Namespace) -> None:
    from egg_icc.experiments.grids import parse_overrides
    from egg_icc.reporting.comparison import print_comparison

    by = [name.replace("-", "_") for names in args.by for name in names.split(",")]
    where = {name.replace("-", "_"): values for name, values in parse_overrides(args.where, "--where").items()}
    folder = Path(args.folder).expanduser()
    games = known_games(args.game)
    print_comparison(folder, games, by, args.measure, where, args.format, args.figure)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)


def _row(text: str) -> int | str:
    if text != "all" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a row's number, counted from 0, or all, not {text!r}")
    return text if text == "all" else int(text)


def _size(text: str) -> str:
    if not (size := re.fullmatch(r"([1-9][0-9]*) ?(?:([MGT])I?B?)?", text.strip().upper())):
        raise argparse.ArgumentTypeError(f"must be a size such as 4G or 500M, not {text!r}")
    return size[1] + (size[2] or "G")


def _add_grid_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("grid", metavar="GRID", nargs="?", help="a JSON file that maps flags to lists, or a built-in grid's name")
    add("--out", metavar="DIR", required=True, help="the folder for all runs; what is finished there is kept")
    add("--jobs", metavar="N", type=_positive, default=1, help="how many run at once (default: 1)")
    add("--set", metavar="FLAG=A,B", nargs="+", action="extend", default=[], help="flags' values, over any in GRID")
    add("--data_path", metavar="DIR", help="the folder of VisA files (default: the downloaded copy)")
    add("--launcher", choices=["local", "slurm"], default="local", help="where they run (default: local)")
    add("--partition", metavar="NAME", help="Slurm's partition")
    add(
        "--minutes", metavar="N", type=_positive, default=60, help="Slurm's time limit; a job that meets it is requeued"
    )
    add("--gpus", metavar="N", type=_positive, default=0, help="GPUs for each Slurm job (default: none)")
    add(
        "--memory",
        metavar="SIZE",
        type=_size,
        help="memory for each Slurm job, such as 4G or 500M; a plain number is GB",
    )
    add("--account", metavar="NAME", help="the Slurm account to charge")
    add("--qos", metavar="NAME", help="Slurm's quality of service")


def _add_language_flags(command: argparse.ArgumentParser) -> None:
    columns = {"messages": "those with `message` in their name", "attributes": "all others, except names and ids"}
    for name, default in columns.items():
        command.add_argument(f"--{name}", nargs="+", default=(), metavar="COLUMN", help=f"default: {default}")
    command.add_argument("--symbols", choices=["words", "characters"], help="what one symbol of a message is")
    command.add_argument("--eos", metavar="SYMBOL", help="the symbol that ends a message (default: none)")
    add = command.add_argument
    add("--missing", metavar="SPELLING", nargs="*", help="what means no value, in place of NA, null and so on")
    add("--widths", metavar="N", nargs="+", type=_positive, default=(), help="the blocks of an Interaction's input")
    add("--meaning_rows", metavar="N", nargs="+", type=_row, help="of an input [B, K, F]: the targets' rows, or all")


def _parser() -> Parser:
    parser = Parser(prog="egg-icc", description="Tools around the games. To run one, use python -m egg_icc.games.NAME.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    sweep = commands.add_parser("sweep", help="train every combination in a grid")
    _add_grid_flags(sweep)
    sweep.set_defaults(command=_sweep)

    search = commands.add_parser("search", help="search for the hyperparameters of each combination in a grid")
    _add_grid_flags(search)
    search.add_argument("--draws", metavar="N", type=_positive, default=25, help="draws for each (default: 25)")
    way = search.add_mutually_exclusive_group()
    way.add_argument("--rows", action="store_true", help="one search by successive halving for all conditions of a row")
    way.add_argument("--prune", action="store_true", help="stop a draw that falls below the median of earlier ones")
    search.add_argument(
        "--seed",
        metavar="N",
        type=int,
        default=100,
        help="the seed that tunes (default: 100); --rows adds the next two",
    )
    search.set_defaults(command=_search)

    table = commands.add_parser("table", help="print a sweep's tables, beside the paper's figures")
    table.add_argument("folder", metavar="DIR", help="the folder that --out named")
    table.add_argument("--measure", metavar="KEY", nargs="+", default=(), help="only these figures, in one table")
    table.set_defaults(command=_table)

    compare = commands.add_parser("compare", help="test whether a setting makes a difference, over a sweep's seeds")
    add = compare.add_argument
    add("folder", metavar="DIR", help="the folder that --out named")
    add("--by", metavar="FLAG", nargs="+", required=True, help="the setting whose values are compared")
    add("--measure", metavar="KEY", help="a figure or its label (default: the game's first)")
    add("--where", metavar="FLAG=A,B", nargs="+", action="extend", default=[], help="keep only these runs")
    add("--figure", metavar="FILE", help="also plot it, to a .pdf, .svg or .png file")
    compare.set_defaults(command=_compare)

    for command in (table, compare):
        formats = ["text", "markdown", "latex", "csv"]
        command.add_argument("--format", choices=formats, default="text", help="default: text")

    analyse = commands.add_parser("analyse", help="measure the language in a table of attributes and messages")
    analyse.add_argument("file", metavar="FILE", help="a table with one row per item, or a run's messages.csv")
    _add_language_flags(analyse)
    add = analyse.add_argument
    add("--by", metavar="COLUMN", nargs="+", default=(), help="measure one language for each group of rows")
    add("--format", choices=["json", "csv"], default="json", help="csv has a row for each language (default: json)")
    add("--figure", metavar="FILE", help="also plot a measure against the last of --by, to a .pdf, .svg or .png file")
    add("--measure", metavar="KEY", help="the one that --figure plots (default: topsim)")
    add(
        "--message_distance",
        choices=["edit", "edit_over_longer", "hamming", "euclidean", "cosine"],
        help="that of topsim (default: edit, over the mean length; euclidean for continuous messages)",
    )
    add("--constant_step", action="store_true", help="in place of tre, give the authors' fit as tre_constant_step")
    analyse.set_defaults(command=_analyse)

    lexicon = commands.add_parser("lexicon", help="print what each word of a language means")
    lexicon.add_argument("source", metavar="RUN|FILE", help="a run's folder, or a table of attributes and messages")
    lexicon.add_argument("--speaker", metavar="NAME", help="whose words, such as bob (default: the first speaker's)")
    lexicon.add_argument("--format", choices=["text", "csv"], default="text", help="default: text")
    _add_language_flags(lexicon)
    lexicon.set_defaults(command=_lexicon)

    report = commands.add_parser("report", help="write one self-contained HTML page for a folder of results")
    report.add_argument("folder", metavar="DIR", help="the folder that --out named, or a table of recorded games")
    report.add_argument("--out", metavar="FILE", help="where to write the page (default: DIR/report.html)")
    report.add_argument("--images", metavar="DIR", help="a repeated game's pictures, if they are not where it had them")
    report.add_argument("--figures", metavar="DIR", help="also save each plot there, at the width of a paper's column")
    report.add_argument(
        "--format", choices=["pdf", "svg", "png"], default="pdf", help="that of --figures (default: pdf)"
    )
    report.set_defaults(command=_report)

    export = commands.add_parser("export", help="write a run's messages as a corpus: one JSON list of symbols a line")
    export.add_argument("run", metavar="RUN", help="a run's folder")
    export.add_argument("--out", metavar="FILE", help="where to write it (default: RUN/corpus.jsonl)")
    export.add_argument("--speaker", metavar="NAME", help="whose messages, such as bob (default: the first agent's)")
    export.set_defaults(command=_export)

    fit = commands.add_parser("fit-matcher", help="make a listener for --model from people's recorded games")
    fit.add_argument("games", metavar="GAMES", nargs="*", help="tables or folders (default: a part of Refbank's)")
    fit.add_argument("--out", metavar="FILE", required=True, help="where to store it")
    fit.add_argument("--images", metavar="DIR", help="the games' pictures (default: those that come with a folder)")
    fit.add_argument("--picture_model", metavar="NAME", help="a DINOv2, as a hub id or a folder (default: the small)")
    fit.add_argument("--text_model", metavar="NAME", help="a BERT for sentences (default: all-MiniLM-L6-v2)")
    fit.set_defaults(command=_fit_matcher)

    for command in (sweep, search, table, compare, report):
        command.add_argument("--game", metavar="MODULE", help="your own game: its script, or its module's name")

    for command in (sweep, search, analyse, lexicon, report, fit):
        command.add_argument("--columns", help="which columns of your table have which role", **PAIRS)
        command.add_argument("--encoding", metavar="NAME", help="if it is not UTF-8, UTF-16, UTF-32 or Windows-1252")

    download = commands.add_parser("download", help="fetch a data set, check it and cache it")
    download.add_argument(
        "dataset",
        choices=["concepts", "human-games", "refbank"],
        help="the VisA concepts, the games and photographs of Hawkins et al. (2020), or three of Refbank's data sets",
    )
    download.add_argument("--url", help="a mirror that holds the files side by side, or for refbank in its own layout")
    download.set_defaults(command=_download)

    return parser


def main(params: Sequence[str] | None = None) -> None:
    with plain_errors():
        args = _parser().parse(sys.argv[1:] if params is None else params)
        args.command(args)


if __name__ == "__main__":
    main()
