"""Games on the user's own pictures, with a model that comes pretrained."""

import dataclasses
import hashlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from egg_icc.adaptation.adapter import PartnerAdapter
from egg_icc.adaptation.experienced import Experienced, ExperiencedMatcher
from egg_icc.adaptation.matcher import Matcher
from egg_icc.adaptation.models.describer import Describer
from egg_icc.adaptation.models.pretrained import CAPTIONER, MATCHER, Pretrained, open_model
from egg_icc.adaptation.models.vlm import VisionLanguageCaptioner
from egg_icc.adaptation.settings import AdapterSettings
from egg_icc.adaptation.worlds.world import CONTEXT_SIZE
from egg_icc.errors import InputError
from egg_icc.flags import as_flags, result_settings
from egg_icc.games.repeated.config import RepeatedConfig
from egg_icc.games.repeated.game import Player
from egg_icc.games.repeated.partners import Listener, best
from egg_icc.games.repeated.picture_sets import content_of, find_pictures
from egg_icc.games.repeated.stage import Stage
from egg_icc.store.files import to_json


def chosen_model(config: RepeatedConfig) -> Pretrained:
    """The one that `--model` names, if it suits the other settings."""
    pretrained = open_model(str(config.model), "--model", config.no_cuda, config.quiet)
    if not isinstance(pretrained.model, Describer):
        if config.role == "speaker":
            raise InputError(f"--model {config.model} can only listen; to speak, give a captioner such as {CAPTIONER}")
        usual = result_settings(AdapterSettings())
        other = {name: getattr(config, name) for name, value in usual.items() if getattr(config, name) != value}
        if unused := {name: value for name, value in other.items() if value not in ("adaptation", "message")}:
            raise InputError(f"--model {config.model} has a memory and no loss, so {as_flags(unused)} would do nothing")
    return pretrained


def player_of(pretrained: Pretrained, domain: Tensor, **settings: object) -> Player:
    if isinstance(pretrained.model, Describer):
        return PartnerAdapter(pretrained.model, domain, **settings)  # type: ignore[arg-type]
    learns = settings.get("ablate") != "adaptation"
    if isinstance(pretrained.model, Experienced):
        return ExperiencedMatcher(pretrained.model, learns)
    return Matcher(pretrained.model, learns)


def digest_with(paths: Iterable[Path], *more: object) -> str:
    """Of the files and not of their vectors, whose last digits differ between machines."""
    return hashlib.sha256(to_json([[*map(content_of, paths)], *more]).encode()).hexdigest()


class _ModelListener:
    """A second model, which hears the first and adapts to it."""

    def __init__(self, player: Player, context: Tensor, generator: np.random.Generator) -> None:
        self._player = player.fresh(int(generator.integers(2**63)))
        self._context = context
        self._generator = generator

    def listen(self, message: str) -> int:
        return best(self._player.listen(message, self._context).tolist(), self._generator)

    def update(self, message: str, target: int) -> None:
        self._player.update(message, self._context, target)


class Photographs(Stage):
    """A simulated partner works from `--captions`, or from `--partner_model`."""

    measures_forgetting = False  # it takes captions that the model has not seen

    def __init__(self, config: RepeatedConfig) -> None:
        pictures = find_pictures(config)
        pretrained = chosen_model(config)
        partner = _partner(config)
        world = pictures.world(pictures.encode(partial(pretrained.items, quiet=config.quiet), CONTEXT_SIZE))
        player = player_of(pretrained, world.domain, **config.adapter_settings())
        if isinstance(pretrained.model, VisionLanguageCaptioner):
            world = dataclasses.replace(world, looks=pretrained.model.mean_states(world.features))
        self._partner: tuple[Player, Tensor] | None = None
        paths = [pictures.paths[name] for name in world.names]
        digest = digest_with(paths, world.names, world.captions, pretrained.digest, partner and partner.digest)
        if partner is not None:
            items = torch.stack([*partner.items(paths, config.quiet).values()])
            if isinstance(model := partner.model, Describer) and config.role == "listener":
                with torch.no_grad():
                    captions = [[model.write(caption[:-1])] for caption in model.greedy(model.encode(items))]
                world = dataclasses.replace(world, captions=captions)
            else:
                self._partner = player_of(partner, items), items
        super().__init__(config, world, player, digest)

    def _listener(self, items: list[int], generator: np.random.Generator) -> Listener:
        if self._partner is None:
            return super()._listener(items, generator)
        return _ModelListener(self._partner[0], self._partner[1][items], generator)


def _partner(config: RepeatedConfig) -> Pretrained | None:
    if config.partner == "human" or (config.captions is not None and config.partner_model is None):
        return None
    name = config.partner_model or (CAPTIONER if config.role == "listener" else MATCHER)
    partner = open_model(name, "--partner_model", config.no_cuda, config.quiet)
    if config.role == "listener" and not isinstance(partner.model, Describer):
        raise InputError(f"--partner_model {name} can only listen; to speak, give a captioner such as {CAPTIONER}")
    return partner
