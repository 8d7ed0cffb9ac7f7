"""The repeated reference game: a captioner adapts to one partner over six repetitions of four items."""

import sys
from collections.abc import Sequence

from egg_icc.errors import plain_errors
from egg_icc.flags import parse_settings
from egg_icc.repeated_config import RepeatedConfig
from egg_icc.storage import to_json


def main(params: Sequence[str]) -> None:
    with plain_errors():
        config = parse_settings(RepeatedConfig, params, "python -m egg_icc.games.repeated", __doc__)
        if config.partner == "human":
            from egg_icc.live.server import serve

            serve(config)
            return
        from egg_icc.adaptation import play_repeated

        print(to_json(play_repeated(config)))
        print(f"The trials are in {config.folder()}", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
