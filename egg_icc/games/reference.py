"""Train agents on the internal-consistency paper's reference game, and test them in both directions."""

import sys
from collections.abc import Sequence

from egg_icc.config import Config
from egg_icc.errors import plain_errors
from egg_icc.flags import parse_settings


def main(params: Sequence[str]) -> None:
    with plain_errors():
        config = parse_settings(Config, params, "python -m egg_icc.games.reference", __doc__).resolved()

        # Only now, so that --help and a mistyped flag do not wait for torch.
        from egg_icc.reporting.closing import closing_table
        from egg_icc.training import train

        run = train(config)
        print(closing_table(run))
        if run.result["warning"]:
            print(run.result["warning"], file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
