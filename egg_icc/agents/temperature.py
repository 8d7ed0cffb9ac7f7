"""One temperature for everything that holds agents."""

from collections.abc import Sequence
from typing import Any

from torch import nn


class SharesTemperature(nn.Module):
    """Reads `temperature` from its first speaker, and sets it on all: a number, or an `nn.Parameter` that trains."""

    _temperature_for_all: tuple[Any, ...] = ()
    """The temperature that was last set for all, if any, which a newcomer takes too."""

    def speakers(self) -> Sequence[Any]:
        raise NotImplementedError

    @property
    def temperature(self) -> Any:
        return self.speakers()[0].temperature

    def __setattr__(self, name: str, value: Any) -> None:
        # A property's setter would not do: `nn.Module` keeps a value that is a parameter for itself.
        if name != "temperature":
            super().__setattr__(name, value)
            return
        self._temperature_for_all = (value,)
        for speaker in self.speakers():
            speaker.temperature = value
