"""How well agents understand each other, with greedy messages of which only the symbols reach the listener."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from egg_icc.agents import DualRoleAgent, Message
from egg_icc.agents.channel import with_noise
from egg_icc.data.rounds import DistinctItems, with_any_target
from egg_icc.data.variants import Variants
from egg_icc.errors import InputError
from egg_icc.play.context import sees_context, with_context
from egg_icc.play.pairs import Pair
from egg_icc.play.signalling import check_pointing_agents
from egg_icc.store.progress import with_progress

N_DRAWS = 5
"""As in the paper, each item is the target among five draws of distractors."""
ITEMS_AT_ONCE = 256
"""How many an agent names, or hears about, in one pass."""
_VALUES_AT_ONCE = 2**21  # bounds the memory that contexts take

RoundBatches = Iterable[tuple[Tensor, Tensor, Tensor]]
"""Batches of: which items are the targets `[B]`, their contexts `[B, K, ...]`, and their places `[B]`."""
Show = Callable[[Tensor], Tensor]
"""Gives what an agent gets for each of some items, such as a new picture of it."""


@contextmanager
def evaluating(agents: Sequence[nn.Module]) -> Iterator[None]:
    modes = [(module, module.training) for agent in agents for module in agent.modules()]
    try:
        for agent in agents:
            agent.eval()
        with torch.no_grad():
            yield
    finally:
        for module, training in modes:
            module.training = training


def _device(agent: nn.Module) -> torch.device:
    return next(agent.parameters()).device


def name_items(agent: DualRoleAgent, items: Tensor, contexts: Tensor | None = None) -> Tensor:
    """The agent's greedy message for each item: long `[n, L]`. Only a `ContextAgent` looks at the `contexts`."""
    device = _device(agent)
    messages = []
    with evaluating([agent]):
        for start in range(0, len(items), ITEMS_AT_ONCE):
            rows = slice(start, start + ITEMS_AT_ONCE)
            aux_input = None if contexts is None else with_context([agent], contexts[rows].to(device))
            messages.append(agent.speak(items[rows].to(device), aux_input).symbols.cpu())
    return torch.cat(messages)


def _batches(items: Tensor, context_size: int) -> tuple[Tensor, ...]:
    return torch.arange(len(items)).split(max(_VALUES_AT_ONCE // (context_size * items[0].numel()), 1))


def random_rounds(items: Tensor, context_size: int, rng: np.random.Generator) -> RoundBatches:
    distinct = DistinctItems(items)
    distinct.check_context(context_size)
    for targets in _batches(items, context_size):
        contexts, places = distinct.draw_contexts(targets.numpy(), context_size, rng)
        yield targets, items.index_select(0, contexts.flatten()).unflatten(0, contexts.shape), places


def shown(rounds: RoundBatches, show: Show) -> RoundBatches:
    """The same rounds, with each context as the listener gets it."""
    for rows, contexts, places in rounds:
        yield rows, show(contexts.flatten(0, 1)).unflatten(0, contexts.shape[:2]), places


def understand(listener: DualRoleAgent, symbols: Tensor) -> Tensor:
    """What the listener makes of each message: long `[n, L]` -> `[n, D]`."""
    with evaluating([listener]):
        return torch.cat([listener.encode(some.to(_device(listener))) for some in symbols.split(ITEMS_AT_ONCE)])


def as_heard(listener: DualRoleAgent, symbols: Tensor, noise: float, seed: int) -> Tensor:
    """The symbols after a noisy channel."""
    said = Message(symbols, symbols.new_zeros(len(symbols)))
    generator = torch.Generator().manual_seed(seed)
    return with_noise(said, noise, listener.vocab_size, listener.eos, generator).symbols


def rounds_won(
    agents: Sequence[DualRoleAgent],
    pairs: Sequence[Pair],
    items: Tensor,
    draws: Iterable[RoundBatches],
    noise: float = 0.0,
    said: Mapping[int, Tensor] | None = None,
    first_draw: int = 0,
) -> Tensor:
    """Bool `[draws, pairs, items]`. All pairs play the same rounds, in the same noise.

    `said` has messages `[n, L]` to send in place of each speaker's own. Each draw's number seeds its noise.
    """
    if not said and sees_context(agents[speaker] for speaker, _ in pairs):
        numbered = enumerate(draws, first_draw)
        return torch.stack([_won_in_context(agents, pairs, items, rounds, noise, draw) for draw, rounds in numbered])
    said = said or {speaker: name_items(agents[speaker], items) for speaker in {speaker for speaker, _ in pairs}}
    pairs_of_listener: dict[int, list[int]] = defaultdict(list)
    for index, (_, listener) in enumerate(pairs):
        pairs_of_listener[listener].append(index)

    def understand_all(listener: int, draw: int) -> Tensor:
        """`[n, speakers, D]`."""
        agent = agents[listener]
        speakers = [pairs[index][0] for index in pairs_of_listener[listener]]
        return torch.stack([understand(agent, as_heard(agent, said[one], noise, draw)) for one in speakers], 1)

    rows = []
    encoded: dict[int, Tensor] = {}
    with evaluating(agents):
        for draw, rounds in enumerate(with_progress(draws, "testing", "draw"), first_draw):
            if noise or not encoded:  # what a listener makes of a message does not depend on the context
                encoded = {listener: understand_all(listener, draw) for listener in pairs_of_listener}
            wins = torch.zeros(len(pairs), len(items), dtype=torch.bool)
            for targets, contexts, places in rounds:
                for listener, indices in pairs_of_listener.items():  # it embeds a context once for all its speakers
                    messages = encoded[listener][targets]
                    scores = agents[listener].respond(messages, contexts.to(messages.device), None)
                    wins[torch.tensor(indices).unsqueeze(1), targets] = scores.argmax(2).T.cpu() == places
            rows.append(wins)
    return torch.stack(rows)


def _won_in_context(
    agents: Sequence[DualRoleAgent], pairs: Sequence[Pair], items: Tensor, rounds: RoundBatches, noise: float, draw: int
) -> Tensor:
    """Bool `[pairs, items]`. A speaker that sees the context names an item anew in each round."""
    speakers = {speaker for speaker, _ in pairs}
    wins = torch.zeros(len(pairs), len(items), dtype=torch.bool)
    for rows, contexts, places in rounds:
        targets = items[rows]
        said = {speaker: name_items(agents[speaker], targets, contexts) for speaker in speakers}
        these_rounds = [(torch.arange(len(rows)), contexts, places)]
        wins[:, rows] = rounds_won(agents, pairs, targets, [these_rounds], noise, said, draw)[0]
    return wins


def near_rounds(variants: Variants, context_size: int, rng: np.random.Generator) -> RoundBatches:
    """A context of similar items around each item of the pool. Any of its members may be the target."""
    for rows in _batches(variants.pool, context_size):
        items = variants.pool[rows]
        members = torch.cat([items.unsqueeze(1), variants.near(items, context_size - 1, rng)], dim=1)
        _, places, contexts = with_any_target(members, rng)
        yield rows, contexts, places


def near_rounds_won(
    play: Callable[[Tensor, RoundBatches, int], Tensor], variants: Variants, context_size: int, rng: np.random.Generator
) -> Tensor:
    """Bool `[draws, pairs, items]`, in contexts of similar items that are built around each item of the pool.

    Any member of a context may be its target, so each draw has targets of its own. `play` gets some of those targets
    `[n, F]`, their rounds and the draw's number, and returns which rounds were won: `[1, pairs, n]`.
    """
    draws = []
    for draw in range(N_DRAWS):
        wins = []
        for _, contexts, places in near_rounds(variants, context_size, rng):
            rows = torch.arange(len(places))
            wins.append(play(contexts[rows, places], [(rows, contexts, places)], draw))
        draws.append(torch.cat(wins, dim=-1))
    return torch.cat(draws)


def cross_play(
    agents: Sequence[DualRoleAgent], items: Tensor, context_size: int = 5, n_draws: int = N_DRAWS, seed: int = 0
) -> Tensor:
    """The accuracy of every speaker (row) with every listener (column): `[n_agents, n_agents]`.

    Each of the items `[n, F]` is the target `n_draws` times.

    >>> cross_play([DualRoleAgent(6, hidden=16) for _ in range(3)], torch.eye(6)).shape
    torch.Size([3, 3])
    """
    check_pointing_agents(agents)
    if not isinstance(items, Tensor):
        raise InputError("cross_play needs the items as one tensor; evaluate a ReferenceGame on others")
    if n_draws < 1:
        raise InputError(f"n_draws must be at least 1, not {n_draws}")
    DistinctItems(items).check_context(context_size)
    rng = np.random.default_rng(seed)
    everyone = range(len(agents))
    draws = (random_rounds(items, context_size, rng) for _ in range(n_draws))
    pairs = [(speaker, listener) for speaker in everyone for listener in everyone]
    return rounds_won(agents, pairs, items, draws).double().mean((0, 2)).view(len(agents), -1).float()
