"""What the settings of every game have in common: how they are completed, and how they name a folder."""

import dataclasses
import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from egg_icc.errors import InputError
from egg_icc.settings.defaults import Defaults, Rule, released
from egg_icc.settings.flags import from_mapping, marks, science

AnyConfig = TypeVar("AnyConfig", bound="GameConfig")


class GameConfig:
    """The base of a frozen dataclass whose fields are `flag`s, with at least the fields below."""

    GAME: ClassVar[str]
    """The game's name in `config.json` and in grids."""
    COORDINATES: ClassVar[tuple[str, ...]]
    """The settings that every label of a run shows."""
    FILES: ClassVar[tuple[str, ...]]
    """What a run writes beside `config.json` and `result.json`."""
    __dataclass_fields__: ClassVar[dict[str, Any]]

    random_seed: int
    out: str | None
    resume: bool
    preemptable: bool
    checkpoint_dir: str | None
    distributed_port: int | None
    threads: int
    quiet: bool

    @classmethod
    def rules(cls) -> list[Rule]:
        """Today's presets."""
        return []

    @classmethod
    def defaults(cls) -> Defaults:
        """Today's defaults and presets."""
        today = Defaults({f.name: f.default for f in dataclasses.fields(cls) if f.metadata["science"]}, cls.rules())
        then = released(cls.GAME).values
        new = today.preset_names() - set(then) if then else set()
        if unsaid := sorted(name for name in new if marks(cls, "before")[name] is None):
            raise TypeError(f"a preset sets {unsaid[0]}, so its flag needs before=, the value that runs had without it")
        return today

    def given(self) -> dict[str, Any]:
        """The settings that are not at their default."""
        return {f.name: value for f in dataclasses.fields(self) if (value := getattr(self, f.name)) != f.default}

    def completed(self: AnyConfig, defaults: Defaults) -> AnyConfig:
        """The same settings, with these defaults and presets for whatever was left out."""
        return from_mapping(type(self), defaults.complete(type(self), self.given()))

    def changed(self: AnyConfig, **settings: Any) -> AnyConfig:
        return dataclasses.replace(self, **settings)

    def name_words(self) -> tuple[str, ...]:
        """How the name of this run's folder begins."""
        return self.GAME, *(str(getattr(self, name)) for name in self.COORDINATES)

    def name(self) -> str:
        """A name for completed settings, so that jobs which share a parent folder never meet.

        It ends in a digest of what differs from the release's defaults, so no later setting or default renames a run.
        """
        usual = released(self.GAME).left_out(type(self))
        unusual = {name: value for name, value in science(self).items() if value != usual[name]}
        digest = hashlib.sha256(json.dumps(unusual, sort_keys=True).encode()).hexdigest()[:8]
        words = *self.name_words(), f"seed{self.random_seed}", digest
        return "_".join(re.sub(r"[^A-Za-z0-9.-]+", "-", word)[:40] for word in words)

    def folder(self) -> Path:
        """Where this run is stored. If the release began it under other presets, that is the folder it had then."""
        if self.out is not None:
            return Path(self.out).expanduser()
        parent = Path(self.checkpoint_dir or "runs").expanduser()
        for defaults in (self.defaults(), released(self.GAME)):
            with suppress(InputError):  # the settings may suit only one of the two
                if (found := parent / self.completed(defaults).name()).exists():
                    return found
        return parent / self.completed(self.defaults()).name()
