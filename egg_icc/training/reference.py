"""A run of the reference game."""

from collections.abc import Sequence

from torch import Tensor

from egg_icc.callbacks.generations import IteratedLearning, ResetAgents
from egg_icc.engine import Callback
from egg_icc.play import ReferenceGame
from egg_icc.settings.reference import Config, Resolved
from egg_icc.training import assembly
from egg_icc.training.devices import choose_device
from egg_icc.training.procedure import Setup, carry_out
from egg_icc.training.randomness import Stream
from egg_icc.training.run import Run
from egg_icc.training.scoring import score


def train(config: Config | None = None, callbacks: Sequence[Callback] = ()) -> Run:
    """Train a run into its folder. `callbacks` are EGG callbacks, and are called after our own.

    >>> run = train(Config(n_train=50, n_attributes=3, n_values=10, n_epochs=2, quiet=True, out="runs/example"))
    >>> run.result["epochs"], run.messages()["alice"].shape
    (2, torch.Size([65, 10]))
    """
    return carry_out(config or Config(), set_up, callbacks)


def set_up(settings: Config) -> Setup:
    config = settings.resolved()
    device, items, rng = choose_device(config), assembly.load_items(config), Stream.ROUNDS.numpy(config.random_seed)
    agents = assembly.build_agents(config, items.train.shape[1])
    game = ReferenceGame(agents, **assembly.game_options(config, device)).to(device)
    return Setup(
        config=config,
        items=items,
        game=game,
        trained=assembly.trained_parameters(game),
        rng=rng,
        rounds=assembly.training_rounds(config, items, rng),
        validation=assembly.validation_rounds(config, items),
        score=score,
        digest=items.digest(),
        steering=[_generations(config, game, items.train)] if config.reset else [],
    )


def _generations(config: Resolved, game: ReferenceGame, items: Tensor) -> Callback:
    """The last generation lives at least as long as the others."""
    speaker, listener = game.agents
    newcomers = {"speaker": [speaker], "listener": [listener], "both": [speaker, listener]}[str(config.reset)]
    until, seed = config.n_epochs - config.reset_every, Stream.GENERATIONS.seed(config.random_seed)
    if not config.bottleneck:
        return ResetAgents(newcomers, config.reset_every, until=until, seed=seed)
    lessons = config.bottleneck, config.lesson_steps, config.context_size
    return IteratedLearning(
        newcomers, config.reset_every, items, *lessons, until=until, seed=seed, twin_distractors=config.twin_distractors
    )
