"""When a training step of the reference game runs as one `Exchange` of the kernels, and keeping those ready."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from egg_icc.agents import DualRoleAgent, Message
from egg_icc.agents.kernels.choice import SPARSE_SHARE, can_exchange, suit
from egg_icc.agents.network import is_stock
from egg_icc.play.pairs import Pair

_MOST_KEPT = 4  # a whole batch and an epoch's last, for either speaker
_MOST_NUMBERS = 2**23  # an exchange keeps its memory, and a larger step loses little between the kernels
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


class _Prepared:
    """A game's exchanges. They hold until anything in an agent is replaced, added or moved."""

    def __init__(self, agents: nn.Module) -> None:
        modules = list(agents.modules())
        self.agents, self.exchanges = agents, dict[Any, Any]()
        self._settings = [
            *map(vars, modules),
            *(getattr(one, name) for one in modules for name in ("_modules", *_HOOKS)),
        ]
        self._weights = [module._parameters for module in modules if module._parameters]
        self._settings_then, self._weights_then = [one.copy() for one in self._settings], self._whereabouts()
        self._alive = [(x, x.detach()) for x in agents.parameters()]  # so that no id or address comes up again

    def _whereabouts(self) -> list[tuple[int, int]]:
        return [(id(x), x.data_ptr()) for one in self._weights for x in one.values() if x is not None]

    def holds_for(self, agents: nn.Module) -> bool:
        with suppress(RuntimeError, ValueError):  # an array that was replaced does not compare
            return (agents, self._settings, self._whereabouts()) == (
                self.agents,
                self._settings_then,
                self._weights_then,
            )
        return False


_PREPARED: WeakKeyDictionary[nn.Module, _Prepared] = WeakKeyDictionary()


def step_on_kernels(
    game: Any, pairs: list[Pair], self_play: list[Pair], targets: Any, places: Any, contexts: Any
) -> tuple[Tensor, Message, dict[Pair, Tensor]] | None:
    """What `SignallingGame._step` gives, or None if the game or the batch needs more than an exchange does."""
    beyond = game.imitation or game.in_batch or game.noise or game.length_cost or game.pairs_per_step
    if beyond or not (game.training and torch.is_grad_enabled() and _is_ordinary(targets, places, contexts)):
        return None
    agents = game.agents
    if type(game.self_play) not in (int, float) or not all(map(_is_plain, agents)):
        return None
    weights: dict[Pair, float] = dict.fromkeys(pairs, 1.0)
    weights |= {pair: weights.get(pair, 0) + game.self_play for pair in self_play}
    prepared = _PREPARED.pop(game, None)  # and so no two threads have it
    if prepared is None or not prepared.holds_for(agents):
        prepared = _Prepared(agents)
    try:
        if (key := (*weights, contexts.shape)) not in prepared.exchanges:
            prepared.exchanges = dict([*prepared.exchanges.items()][1 - _MOST_KEPT :])
            prepared.exchanges[key] = _exchange(agents, [*weights], contexts)
        if (exchange := prepared.exchanges[key]) is None:
            return None
        batch = targets.contiguous(), places.contiguous(), contexts.contiguous()
        loss, symbols, scores = exchange(weights, *batch, game.generator)
    finally:
        _PREPARED[game] = prepared
    return loss, Message(symbols, targets.new_full(symbols.shape[:1], symbols.shape[1])), scores


def _is_plain(agent: Any) -> bool:
    if not is_stock(agent, DualRoleAgent) or agent.kernels != "auto":
        return False
    factors = agent.temperature, agent.item_scale, agent.logit_scale, agent.score_scale
    homes = {getattr(method, "__module__", None) for method in (agent.speak, agent.encode, agent.respond)}
    return homes == {DualRoleAgent.__module__} and all(type(x) in (int, float) and x > 0 for x in factors)


def _is_ordinary(targets: Any, places: Any, contexts: Any) -> bool:
    """For any other batch, the plain step has its ways and its errors."""
    if not (type(targets) is type(places) is type(contexts) is Tensor and contexts.dim() == 3):
        return False
    if targets.shape != contexts.shape[::2] or places.shape != contexts.shape[:1] or places.dtype is not torch.long:
        return False
    if targets.requires_grad or contexts.requires_grad or not (places.is_cpu and suit(targets, contexts)):
        return False
    listed = places.tolist()
    return min(listed) >= 0 and max(listed) < contexts.shape[1]


def _exchange(agents: Sequence[DualRoleAgent], pairs: list[Pair], contexts: Tensor) -> Any:
    batch, context_size, n_features = contexts.shape
    a_round = (
        max(agent.max_len * (agent.vocab_size + 12 * agent.hidden) for agent in agents) + context_size * n_features
    )
    if len(pairs) * batch * a_round > _MOST_NUMBERS or contexts.count_nonzero() > SPARSE_SHARE * contexts.numel():
        return None
    if len({(agent.vocab_size, agent.max_len) for agent in agents}) > 1:
        return None
    if not all(can_exchange(agent, n_features) for agent in agents):
        return None
    from egg_icc.agents.kernels.exchange import Exchange

    return Exchange(agents, pairs, (batch, context_size))
