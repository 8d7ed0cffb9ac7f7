"""What the games between dual-role agents share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from egg_icc.errors import InputError
from egg_icc.runs.folders import read_run
from egg_icc.runs.game import Game

if TYPE_CHECKING:
    from egg_icc.runs.agent_run import Pairing, Run


class AgentGame(Game[Any]):
    """Its config has the `AgentSettings`, and its `set_up` ends in `agent_setup`. `load_run` then opens its runs."""

    quantity = "accuracy"

    def open(self, folder: str | os.PathLike[str]) -> "Run":
        from egg_icc.runs.agent_run import open_agent_run

        return open_agent_run(read_run(Path(folder).expanduser(), self.config, self.measures), self.cross_play)

    def cross_play(self, run: "Run") -> list["Pairing"]:
        """How each speaker does with each listener on the test items."""
        raise InputError(f"the {self.config.GAME} game has no table of speakers against listeners")
