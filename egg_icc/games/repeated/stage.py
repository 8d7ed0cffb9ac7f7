"""Games in a world of captioned pictures."""

from collections.abc import Callable

import numpy as np

from egg_icc.adaptation.adapter import PartnerAdapter
from egg_icc.adaptation.models.decoding import UNKNOWN
from egg_icc.adaptation.models.pretraining import cached_captioner, default_epochs, digest_of
from egg_icc.adaptation.worlds.world import World, embedded_world
from egg_icc.errors import InputError
from egg_icc.games.repeated.config import RepeatedConfig
from egg_icc.games.repeated.game import PairGame, Player, Probe, schedule
from egg_icc.games.repeated.partners import Listener, SimulatedListener, SimulatedSpeaker
from egg_icc.games.repeated.picture_sets import picture_world
from egg_icc.games.repeated.trials import Trial

N_PROBES = 100
_DEFAULT_GAMES = 30


def streams(config: RepeatedConfig, game: str) -> list[np.random.Generator]:
    """Generators for a game's set-up, its partner and its unseen contexts. No other game or setting affects them."""
    return np.random.default_rng([config.random_seed, *game.encode()]).spawn(3)


class Stage:
    """A world, and a model that was pretrained on its domain."""

    measures_forgetting = True

    def __init__(self, config: RepeatedConfig, world: World, pretrained: Player, digest: str) -> None:
        self.config = config
        self.world = world
        self.notes = world.notes
        self.pretrained = pretrained
        self.digest = digest
        self.games = [str(number + 1) for number in range(config.n_games or _DEFAULT_GAMES)]

    def set_up(self, name: str) -> tuple[PairGame, list[int], list[int]]:
        """A new game, the world's items in its context, and its targets."""
        setting_up, _, probing = streams(self.config, name)
        items = self.world.draw_context(self.config.contexts, setting_up)
        targets = schedule(len(items), setting_up)
        seed = int(setting_up.integers(2**63))
        names = [self.world.names[item] for item in items]
        context = self.world.features[items]
        probe = self._probe(items, probing) if self.measures_forgetting else None
        return PairGame(name, names, context, self.pretrained, self.config, seed, probe), items, targets

    def _probe(self, items: list[int], generator: np.random.Generator) -> Probe | None:
        contexts = [self.world.draw_context("simple", generator) for _ in range(N_PROBES)]
        unseen = [context for context in contexts if set(context).isdisjoint(items)]
        captions = [self.world.captions[context[0]] for context in unseen]
        messages = [texts[generator.integers(len(texts))] for texts in captions]
        return Probe(messages, self.world.features[np.array(unseen)]) if unseen else None

    def _speaker(self, items: list[int], generator: np.random.Generator) -> Callable[[int, int], str]:
        """What the partner says, given the target and the repetition."""
        captions = [self.world.captions[item] for item in items]
        return SimulatedSpeaker(captions, self.config.private_words, generator).speak

    def _listener(self, items: list[int], generator: np.random.Generator) -> Listener:
        return SimulatedListener([self.world.captions[item] for item in items], generator)

    def play(self, name: str) -> list[Trial]:
        """One game with a simulated partner."""
        game, items, targets = self.set_up(name)
        generator = streams(self.config, name)[1]
        if self.config.role == "listener":
            speak = self._speaker(items, generator)
            for number, target in enumerate(targets):
                message = speak(target, number // len(items) + 1)
                game.learn(game.record(target, message, game.listen(message)))
        else:
            listener = self._listener(items, generator)
            for target in targets:
                message = game.speak(target)
                game.learn(game.record(target, message, listener.listen(message)))
                listener.update(message, target)
        return game.trials


def captioner_stage(config: RepeatedConfig) -> Stage:
    """The embedded world or the user's pictures, with their captioner."""
    world = embedded_world() if config.captions is None else picture_world(config)
    captions = world.captions[: world.n_pretraining]
    captioner = cached_captioner(
        world.domain, captions, config.pretrain_epochs or default_epochs(captions), config.engine
    )
    if config.role == "speaker" and len(captioner.words) <= UNKNOWN + 1:
        raise InputError(f"no word occurs twice in {config.captions}, so the model cannot speak; add captions")
    adapter = PartnerAdapter(captioner, world.domain, **config.adapter_settings())
    return Stage(config, world, adapter, digest_of(world.features, world.captions))
