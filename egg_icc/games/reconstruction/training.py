"""The items, agents, game and rounds of a run of the reconstruction game."""

import torch
from torch import Tensor

from egg_icc.data.frequencies import as_shares, even_values
from egg_icc.data.items import Items
from egg_icc.data.splits import Splits
from egg_icc.errors import InputError
from egg_icc.games.reconstruction.config import ReconstructionConfig
from egg_icc.games.reconstruction.game import ReconstructionGame
from egg_icc.games.reconstruction.scoring import in_naming, score
from egg_icc.runs.agents import (
    build_agents,
    channel_schedules,
    check_stored_size,
    language_logs,
    noise_generator,
    signalling_arguments,
    trained_parameters,
)
from egg_icc.runs.item_figures import item_figures
from egg_icc.runs.items import load_items
from egg_icc.runs.memory import Workload
from egg_icc.runs.randomness import RandomState, Stream
from egg_icc.runs.rounds import training_rounds, validation_rounds
from egg_icc.runs.run import Run
from egg_icc.runs.setup import Setup

MAX_VALUES = 5000
_CONTEXT_SIZE = 2
"""The listener sees no context, so rounds have the smallest."""


def set_up(config: ReconstructionConfig) -> Setup:
    workload = Workload(config.vocab_size, config.max_len, _CONTEXT_SIZE)
    items = load_items(config, workload, frequencies=config.frequencies)
    _check_nameable(items.all)
    game = _new_game(config, items, noise_generator(config))
    rng = Stream.ROUNDS.numpy(config.random_seed)
    weights = even_values(items.train) if config.even_values else None
    rounds = training_rounds(
        config, items, items.train, rng, context_size=_CONTEXT_SIZE, recombine=config.recombine, weights=weights
    )
    return Setup(
        game,
        rounds,
        validation_rounds(items.val, _CONTEXT_SIZE, config.random_seed),
        items=items,
        callbacks=[*channel_schedules(config), *language_logs(config, game.agents, items)],
        score_run=lambda run: score(run) | item_figures(run, items, in_naming),
        parameters=trained_parameters(game),
        state={"random": RandomState(rounds=rng, noise=game.generator)},
    )


def rebuild(run: Run) -> ReconstructionGame:
    check_stored_size(run, n_agents=2, vocab_size=run.config.vocab_size)
    return _new_game(run.config, run.items, generator=None)


def _new_game(config: ReconstructionConfig, items: Splits, generator: torch.Generator | None) -> ReconstructionGame:
    agents = build_agents(
        config,
        n_agents=2,
        n_features=len(items.all.features),
        attributes=items.all.widths,
        vocab_size=config.vocab_size,
        max_len=config.max_len,
        eos=config.eos,
    )
    return ReconstructionGame(
        agents,
        items.all.widths,
        impatient=config.impatient,
        lazy_cost=config.lazy_cost if config.lazy else 0.0,
        mean_target=_mean_target(items) if config.balanced else None,
        **signalling_arguments(config, generator),
    )


def _mean_target(items: Splits) -> Tensor:
    shares = as_shares(items.frequencies_in("train"), len(items.train))
    return torch.from_numpy(shares).float() @ items.train


def _check_nameable(items: Items) -> None:
    if len(items.features) > MAX_VALUES:
        raise InputError(
            f"a listener can name at most {MAX_VALUES:,} values, and these items have {len(items.features):,}"
        )
    if items.quantities():
        raise InputError(
            f"a listener names categories and 0/1 features, but {items.quantities()[0]} is a quantity; "
            "put it into classes, or leave it out with --columns"
        )
