"""The sub-commands of `python -m egg_icc`. Each imports what it needs when it runs, so `--help` is quick."""

import argparse
import sys
from collections.abc import Sequence

from egg_icc import __version__
from egg_icc.flags import Parser, plain_errors


def _download(args: argparse.Namespace) -> None:
    from egg_icc.data.download import download_concepts

    print(download_concepts(args.url))


def _analyse(args: argparse.Namespace) -> None:
    from egg_icc.reporting.analysis import analyse

    analyse(args.file, messages=args.messages, attributes=args.attributes, symbols=args.symbols, eos=args.eos)


def _report(args: argparse.Namespace) -> None:
    from egg_icc.reporting.report import write_report

    print(write_report(args.folder, args.out))


def _parser() -> Parser:
    parser = Parser(
        prog="python -m egg_icc",
        description="Tools around the games, which are egg_icc.games.reference and egg_icc.games.repeated.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    analyse = commands.add_parser("analyse", help="measure the language in a table of attributes and messages")
    analyse.add_argument("file", metavar="FILE", help="a CSV or TSV table with one row per item, or a run's messages.csv")
    columns = {"messages": "those with `message` in their name", "attributes": "all others, except names and ids"}
    for name, default in columns.items():
        analyse.add_argument(f"--{name}", nargs="+", default=(), metavar="COLUMN", help=f"default: {default}")
    analyse.add_argument("--symbols", choices=["words", "characters"], help="what one symbol of a message is")
    analyse.add_argument("--eos", metavar="SYMBOL", help="the symbol that ends a message (default: none)")
    analyse.set_defaults(command=_analyse)

    report = commands.add_parser("report", help="write one self-contained HTML page for a folder of results")
    report.add_argument("folder", metavar="DIR", help="the folder that --out named")
    report.add_argument("--out", metavar="FILE", help="where to write the page (default: DIR/report.html)")
    report.set_defaults(command=_report)

    download = commands.add_parser("download", help="fetch a data set, check it and cache it")
    download.add_argument("dataset", choices=["concepts"], help="the VisA concepts of Silberer et al. (2013)")
    download.add_argument("--url", help="a mirror of the folder of XML files (default: the pinned copy on GitHub)")
    download.set_defaults(command=_download)

    return parser


def main(params: Sequence[str]) -> None:
    with plain_errors():
        args = _parser().parse(params)
        args.command(args)


if __name__ == "__main__":
    main(sys.argv[1:])
