"""A run of the reconstruction game."""

from typing import Any

import torch
from torch import Tensor

from egg_icc.agents import DualRoleAgent
from egg_icc.data.frequencies import as_shares
from egg_icc.data.items import Items
from egg_icc.data.splits import Splits
from egg_icc.errors import InputError
from egg_icc.games.reconstruction.brevity import BrevityGame
from egg_icc.games.reconstruction.config import ReconstructionConfig
from egg_icc.games.reconstruction.game import ReconstructionGame
from egg_icc.play.evaluation import N_DRAWS, as_heard, evaluating, name_items, understand
from egg_icc.runs import assembly
from egg_icc.runs.agent_run import Pairing, Run, agent_names
from egg_icc.runs.agent_setup import agent_setup
from egg_icc.runs.dictionary import DictionaryTest
from egg_icc.runs.frequencies import by_frequency
from egg_icc.runs.items import load_items
from egg_icc.runs.memory import Workload
from egg_icc.runs.randomness import Stream
from egg_icc.runs.scores import MOST_ITEMS, at_chance, mean_and_interval
from egg_icc.runs.setup import Setup

MAX_VALUES = 5000
DIRECTIONS = {"trained": (0, 1), "swapped": (1, 0)}


def set_up(config: ReconstructionConfig) -> Setup:
    # The listener sees no context, so rounds have the smallest, of any items.
    workload = Workload(config.vocab_size, config.max_len, context_size=2)
    items = load_items(config, workload)
    agents = assembly.build_agents(config, len(items.all.features), attributes=items.all.attributes)
    rng = Stream.ROUNDS.numpy(config.random_seed)
    game = _game(config, agents, items)
    rounds = assembly.training_rounds(config, workload, items, items.train, rng, recombine=config.recombine)
    return agent_setup(
        config,
        items,
        game,
        rng,
        score,
        train_data=rounds,
        validation_data=assembly.validation_rounds(config, workload, items.val),
        dictionary_play=in_naming,
        parameters=assembly.trained_parameters(game),
    )


def _game(config: ReconstructionConfig, agents: list[DualRoleAgent], items: Splits) -> ReconstructionGame:
    widths, options = _widths(items.all), assembly.game_options(config)
    brevity: dict[str, Any] = {"impatient": config.impatient, "lazy_cost": config.lazy_cost * config.lazy}
    if not (config.balanced or any(brevity.values())):
        return ReconstructionGame(agents, widths, **options)
    if config.balanced:
        shares = as_shares(items.frequencies_in("train"), len(items.train))
        brevity["usual"] = torch.from_numpy(shares).float() @ items.train
    return BrevityGame(agents, widths, **brevity, **options)


def _widths(items: Items) -> list[int]:
    if len(items.features) > MAX_VALUES:
        raise InputError(
            f"a listener can name at most {MAX_VALUES:,} values, and these items have {len(items.features):,}"
        )
    if quantities := items.quantities():
        raise InputError(
            f"a listener names categories and 0/1 features, but {quantities[0]} is a quantity; "
            "put it into classes, or leave it out with --columns"
        )
    return [*items.attributes.values()]


def score(run: Run) -> dict[str, Any]:
    """For each direction, the share of items whose attributes are all named, and the share of `attributes`.

    `guessing` has the same for a listener that always names each attribute's commonest training value.
    """
    game = ReconstructionGame(run.agents, [*run.items.all.attributes.values()])
    usual = torch.nn.functional.pad(run.items.train.mean(0), (0, 1), value=0.5)

    def both_ways(items: Tensor) -> dict[str, Tensor]:
        said = [name_items(agent, items) for agent in run.agents]
        return {name: _right(run, game, items, said[by], to) for name, (by, to) in DIRECTIONS.items()}

    result: dict[str, Any] = {}
    for part in ("val", "test"):
        items = getattr(run.items, part)[:MOST_ITEMS]
        result[part] = {name: _shares(right) for name, right in both_ways(items).items()}
        result[part] |= by_frequency(run, part, lambda some: {way: x.all(2) for way, x in both_ways(some).items()})
        result[part]["guessing"] = _shares(game.right(usual.expand(len(items), -1), items)[None])
    learnt, guessed = (result["val"][name]["attributes"]["mean"] for name in ("trained", "guessing"))
    warning = (
        f"This run is stuck: it names {learnt:.0%} of the attributes of validation items, where guessing gets "
        f"{guessed:.0%}. Try more --n_epochs, another --lr, or a larger --max_len."
    )
    return result | {
        "chance": result["test"]["guessing"]["mean"],
        "warning": warning if at_chance(learnt, guessed) else None,
    }


def pairings(run: Run) -> list[Pairing]:
    """The accuracy is the share of test items whose attributes are all named."""
    game, items = ReconstructionGame(run.agents, [*run.items.all.attributes.values()]), run.items.test[:MOST_ITEMS]
    names, found = agent_names(len(run.agents)), []
    for by, said in enumerate(name_items(agent, items) for agent in run.agents):
        for to, listener in enumerate(names):
            share = _right(run, game, items, said, to).all(2).double().mean().item()
            found.append(Pairing(names[by], listener, share, (by, to) == DIRECTIONS["trained"]))
    return found


def in_naming(test: DictionaryTest) -> dict[str, Any]:
    """What the listener names from the dictionary's messages, and the dictionary from the speaker's."""
    run, values = test.run, test.items.attribute_values()
    game = ReconstructionGame(run.agents, [*test.items.attributes.values()])
    read = [test.words.read(test.heard(test.said, draw)) for draw in range(N_DRAWS if run.config.noise else 1)]
    return {
        "written": _shares(_right(run, game, test.items.vectors, test.written, 1)),
        "read": _shares(torch.stack([torch.from_numpy(one) == values for one in read])),
    }


def _right(run: Run, game: ReconstructionGame, items: Tensor, said: Tensor, to: int) -> Tensor:
    """Bool `[draws of noise, n, A]`."""
    listener, noise = run.agents[to], run.config.noise
    heard = [as_heard(listener, said, noise, draw) for draw in range(N_DRAWS if noise else 1)]
    with evaluating([listener]):
        scores = [listener.score_all(understand(listener, one), game.values, None) for one in heard]
    return torch.stack([game.right(one, items) for one in scores])


def _shares(right: Tensor) -> dict[str, Any]:
    return mean_and_interval(right.all(2)) | {"attributes": mean_and_interval(right.mT)}
