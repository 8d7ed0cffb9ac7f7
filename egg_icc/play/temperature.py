"""One Gumbel temperature for all the senders of a game."""

from collections.abc import Sequence
from typing import Any

from torch import nn


def temperature_holder(sender: nn.Module) -> Any:
    """The outermost part of a sender that has a temperature, or else the sender."""
    return next((part for part in sender.modules() if hasattr(part, "temperature")), sender)


class CommonTemperature:
    """EGG's `TemperatureUpdater` anneals one sender. This passes what it sets on to the others."""

    def __init__(self) -> None:
        self._holders: list[Any] = []
        self._for_all: Any = None
        self._leaders: dict[Any, Any] = {}
        """The modules whose changes count for all, each with its temperature at the last look."""

    def seat(self, senders: Sequence[nn.Module], leader: int) -> None:
        """A leader that has left the game still counts, since an updater may hold it."""
        self._holders = [temperature_holder(sender) for sender in senders]
        first_leader = next(iter(self._leaders), self._holders[leader])
        self._leaders = {one: getattr(one, "temperature", None) for one in (first_leader, self._holders[leader])}
        if self._for_all is not None:
            self.set(self._for_all)

    def set(self, temperature: Any) -> None:
        self._for_all = temperature
        for holder in self._holders:
            holder.temperature = temperature
        self._leaders = {leader: getattr(leader, "temperature", None) for leader in self._leaders}

    def follow_leader(self) -> None:
        for leader, last_seen in self._leaders.items():
            if isinstance(last_seen, int | float) and leader.temperature != last_seen:
                self.set(leader.temperature)
                return
