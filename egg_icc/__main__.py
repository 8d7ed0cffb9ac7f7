"""The sub-commands of `python -m egg_icc`. Each imports what it needs when it runs, so `--help` is quick."""

import argparse
import sys
from collections.abc import Sequence

from egg_icc import __version__
from egg_icc.flags import Parser, plain_errors


def _download(args: argparse.Namespace) -> None:
    from egg_icc.data.download import download_concepts

    print(download_concepts(args.url))


def _parser() -> Parser:
    parser = Parser(
        prog="python -m egg_icc",
        description="Tools around the games, which are egg_icc.games.reference and egg_icc.games.repeated.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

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
