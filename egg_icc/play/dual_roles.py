"""Dual roles for a user's whole EGG game, with the user's own modules."""

import copy
import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import torch
from torch import nn

from egg_icc.agents.checks import differing_settings
from egg_icc.agents.resetting import reset_weights
from egg_icc.engine import Interaction
from egg_icc.errors import InputError
from egg_icc.play.lessons import seeded
from egg_icc.play.pairs import Pair
from egg_icc.play.self_play import GameInputs, Outcome, SelfPlayGame
from egg_icc.play.tying import tie_cells, tie_embeddings

Constraint = Literal["baseline", "self-play", "shared", "symmetric"]
_CONSTRAINTS = ("baseline", "self-play", "shared", "symmetric")


def with_dual_roles(
    make_game: Callable[[], nn.Module],
    constraint: Constraint = "self-play",
    imitation: float = 0.0,
    kernels: Literal["auto", "off"] = "auto",
    *,
    tie: Mapping[str, str] | None = None,
    pairs: Iterable[Sequence[int]] = ((0, 1),),
    n_agents: int = 2,
) -> "DualRoleGame":
    """Your EGG game, played by agents that each have both of your modules. Agent 0 speaks to agent 1.

    `make_game()` builds your whole game, with a new `.sender` and `.receiver`. Its first calls give the agents, in
    order. For a game that is already built, pass `fresh_copies(game)`.

    - `constraint` is one of the paper's. `baseline` adds nothing, and `self-play` lets each agent also play with
      itself. `shared` also ties the symbol embeddings of EGG's wrappers, and `symmetric` also their recurrent cells.
    - `tie` names more modules for those two, by their paths in the sender and the receiver: `{"agent.fc": "agent.fc"}`.
    - `imitation` weighs a listener's loss, per symbol, at saying what it heard with its own sender.
    - `kernels="auto"` runs EGG's recurrent wrappers on a quicker path with the same values, and `"off"` as they are.
    - `pairs` says who speaks to whom, among `n_agents`.

    The game logs just what yours does. `game.cross_play(batches)` gives the figures in swapped roles.
    """
    if isinstance(make_game, nn.Module) or not callable(make_game):
        raise InputError("expected a function that builds your game; for one that is built, pass fresh_copies(game)")
    if constraint not in _CONSTRAINTS:
        raise InputError(f"constraint must be one of {', '.join(_CONSTRAINTS)}, not {constraint!r}")

    agents = [_roles_of(make_game()) for _ in range(n_agents)]
    for sender, receiver in agents:
        if constraint in ("shared", "symmetric"):
            tie_embeddings(sender, receiver, tie or {})
        if constraint == "symmetric":
            tie_cells(sender, receiver)

    common_parts: dict[str, Any] = {}

    def make_pairing(sender: nn.Module, receiver: nn.Module) -> nn.Module:
        with torch.random.fork_rng(devices=[]):  # these weights are dropped, so drawing them should change nothing
            game = make_game()
        for name, part in _common_parts(game).items():
            setattr(game, name, common_parts.setdefault(name, part))
        return _with_roles(game, sender, receiver)

    weight = 0.0 if constraint == "baseline" else 1.0
    return DualRoleGame(make_pairing, agents, pairs, weight, imitation=imitation, kernels=kernels)


def fresh_copies(game: nn.Module) -> Callable[[], nn.Module]:
    """The `make_game` for a game that is already built. Its own sender and receiver become the first pair.

    The other modules are copies whose trainable weights start anew, through each layer's `reset_parameters`. If your
    modules start in another way, as from pretrained weights that go on training, write `make_game` yourself.
    """
    sender, receiver = _roles_of(game)
    with torch.random.fork_rng(devices=[]):
        seed = int(torch.randint(2**62, ()))
    calls = itertools.count()

    def make_game() -> nn.Module:
        call = next(calls)
        new = copy.deepcopy(game, memo={id(part): part for part in _common_parts(game).values()})
        with seeded(seed, call):
            reset_weights(nn.ModuleList(_roles_of(new)))
        if call == 0:
            new.sender = sender
        if call == 1:
            new.receiver = receiver
        return new

    return make_game


class DualRoleGame(SelfPlayGame):
    """A `SelfPlayGame` that looks like the stock game to a script: it evaluates and logs the pairs alone."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._weight = self.weight
        del self.weight, self.train_logging_strategy, self.test_logging_strategy  # so that these reach the user's game

    def _self_play_weight(self) -> float:
        return self._weight if self.training else 0.0

    def _pairings_to_play(self) -> list[Pair]:
        return super()._pairings_to_play() if self.training else self.pairs

    def _log(self, outcomes: dict[Pair, Outcome], batch: GameInputs) -> Interaction:
        interaction = outcomes[self.pairs[0]].interaction
        interaction.aux = self._aux_of_the_pairs(outcomes)
        return interaction

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        """Refuse weights that differ where this game ties them."""
        errors: list[str] = rest[-1]
        errors += differing_settings(self.state_dict(prefix=prefix, keep_vars=True), state)
        super()._load_from_state_dict(state, prefix, *rest)


def _roles_of(game: Any) -> tuple[nn.Module, nn.Module]:
    sender = getattr(game, "sender", None)
    receiver = getattr(game, "receiver", None)
    if not (isinstance(sender, nn.Module) and isinstance(receiver, nn.Module)):
        raise InputError(f"expected a game with the modules .sender and .receiver, but got {type(game).__name__}")
    heard_with = set(receiver.parameters())
    for name, weights in sender.named_parameters():
        if weights.requires_grad and weights in heard_with:
            raise InputError(
                f"your sender and receiver both train {name}, which could belong to each agent or to all. For each "
                'agent, build it twice and name it in tie=, with constraint="shared". For all, freeze it, or let the '
                "game hold it outside both roles"
            )
    return sender, receiver


def _common_parts(game: nn.Module) -> dict[str, Any]:
    """The game's loss, and all that it trains besides its roles. All pairings share them, so none is untrained."""
    of_roles = set(nn.ModuleList(_roles_of(game)).parameters())
    parts: dict[str, Any] = dict(game.named_parameters(recurse=False))
    for name, module in game.named_children():
        weights = set(module.parameters())
        if (weights or name == "loss") and name not in ("sender", "receiver") and not weights & of_roles:
            parts[name] = module
    if "loss" in vars(game) and not inspect.ismethod(game.loss):
        parts["loss"] = game.loss
    return parts


def _refuse_gradient(_gradient: torch.Tensor) -> None:
    raise InputError(
        "the loss uses a sender or receiver that make_game built, as through a closure, and not the one that plays; "
        "add that term in a game class of your own, through self.sender and self.receiver"
    )


def _with_roles(game: nn.Module, sender: nn.Module, receiver: nn.Module) -> nn.Module:
    dropped = set(nn.ModuleList(_roles_of(game)).parameters())
    game.sender = sender
    game.receiver = receiver
    dropped -= {*sender.parameters(), *receiver.parameters()}
    for name, weights in game.named_parameters():
        if weights in dropped and weights.requires_grad:
            raise InputError(
                f"the game also holds its sender's or receiver's weights as {name}, so its roles cannot be exchanged; "
                "reach them through self.sender and self.receiver, or build a SelfPlayGame"
            )
    for weights in dropped:
        if weights.requires_grad:
            weights.register_hook(_refuse_gradient)
    return game
