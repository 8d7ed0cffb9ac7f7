"""What the commands of all games between dual-role agents share."""

import sys
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from egg_icc.errors import plain_errors
from egg_icc.experiments.description import Checked, GameDescription
from egg_icc.settings.flags import parse_settings
from egg_icc.settings.game import AnyConfig

if TYPE_CHECKING:
    from egg_icc.training import Run
    from egg_icc.training.procedure import Setup


class GameWithAgents(GameDescription[AnyConfig]):
    """Given its `set_up`, a game gets checkpoints, resuming, both engines, and a folder that `load_run` opens."""

    @abstractmethod
    def set_up(self, config: AnyConfig) -> "Setup": ...

    @abstractmethod
    def summary(self, run: "Run") -> str:
        """What the command prints at its end."""

    def check(self, config: AnyConfig) -> Checked:
        from egg_icc.training.procedure import try_out

        return Checked(*try_out(config, self.set_up))

    def run(self, config: AnyConfig) -> None:
        self._train(config)

    def _train(self, config: AnyConfig) -> "Run":
        from egg_icc.training.procedure import carry_out

        return carry_out(config, self.set_up)

    def command(self, params: Sequence[str], description: str | None) -> None:
        with plain_errors():
            name = f"python -m egg_icc.games.{self.config.GAME}"
            run = self._train(parse_settings(self.config, params, name, description))
            print(self.summary(run))
            for warning in filter(None, map(run.result.get, ("warning", "data_warning"))):
                print(warning, file=sys.stderr)
