"""Self-play for any EGG game."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from egg_icc.agents import DualRoleAgent
from egg_icc.agents.roles import Sender
from egg_icc.engine import Interaction
from egg_icc.errors import InputError
from egg_icc.play.pairs import check_alike, check_separate, checked_pairs

Agent = DualRoleAgent | tuple[nn.Module, nn.Module]

_CHANNEL_OF_STOCK_GAME = {
    "SenderReceiverRnnGS": "gumbel",
    "SymbolGameGS": "gumbel",
    "SenderReceiverRnnReinforce": "reinforce",
    "SymbolGameReinforce": "reinforce",
}


class SelfPlayGame(nn.Module):
    """Plays `make_game(sender, receiver)` for each pair, and adds `weight` times each agent's game with itself.

    An agent is a `DualRoleAgent` or a `(sender, receiver)` pair of EGG modules. The `Interaction` is the first pair's,
    with its `aux` averaged over the pairs. Evaluation also plays every other pairing, and logs each under names such
    as `acc_1to0`. Training logs no inputs, messages or outputs unless `log_training` is set, which saves their memory.
    """

    def __init__(
        self,
        make_game: Callable[[nn.Module, nn.Module], nn.Module],
        agents: Sequence[Agent],
        pairs: Iterable[Sequence[int]] = ((0, 1),),
        weight: float = 1.0,
        *,
        log_training: bool = False,
    ) -> None:
        super().__init__()
        if isinstance(make_game, nn.Module) or not callable(make_game):
            raise InputError("expected a function make_game(sender, receiver), since each pairing needs its own game")
        if weight < 0:
            raise InputError(f"weight cannot be negative, but is {weight}")
        roles = [_roles(agent) for agent in agents]
        self.pairs, self.weight, self.log_training = checked_pairs(pairs, len(roles)), weight, log_training
        self.agents = nn.ModuleList(agent if isinstance(agent, nn.Module) else nn.ModuleList(agent) for agent in agents)
        check_separate(list(self.agents))
        _check_channels(roles)

        # The games stay outside the module tree: there, every step over it would visit all N x N of them.
        self._roles = roles
        self._games = {
            (speaker, listener): make_game(sender, receiver)
            for speaker, (sender, _) in enumerate(roles)
            for listener, (_, receiver) in enumerate(roles)
        }
        _check_game_suits(self._games[self.pairs[0]], self.sender)
        self.extras = nn.ModuleList(_extras(self._games.values(), self.agents))
        object.__setattr__(self, "_temperature", getattr(self.sender, "temperature", None))

    # Zoo code reads these three, and assigns the loss.
    @property
    def sender(self) -> Any:
        return self._roles[self.pairs[0][0]][0]

    @property
    def receiver(self) -> Any:
        return self._roles[self.pairs[0][1]][1]

    @property
    def loss(self) -> Any:
        return self._games[self.pairs[0]].loss

    @property
    def temperature(self) -> Any:
        """Setting it reaches every agent. So does setting `game.sender.temperature`, from the next batch."""
        return self.sender.temperature

    def __setattr__(self, name: str, value: Any) -> None:
        # A property's setter would not do: `nn.Module` keeps a value that is a module for itself.
        if name == "loss":
            for game in self._games.values():
                if not isinstance(value, nn.Module):
                    game._modules.pop("loss", None)
                game.loss = value
        elif name == "temperature":
            for sender, _ in self._roles:
                sender.temperature = value
            object.__setattr__(self, "_temperature", value)
        else:
            super().__setattr__(name, value)

    def forward(
        self, sender_input: Any, labels: Any, receiver_input: Any = None, aux_input: dict[str, Tensor] | None = None
    ) -> tuple[Tensor, Interaction]:
        if isinstance(self._temperature, int | float) and self.temperature is not self._temperature:
            self.__setattr__("temperature", self.temperature)
        weights = dict.fromkeys(self.pairs, 1.0)
        if self.weight:
            weights |= {(a, a): weights.get((a, a), 0.0) + self.weight for a in range(len(self.agents))}

        losses, auxes = [], {}
        for pair in weights if self.training else dict.fromkeys([*weights, *self._games]):
            game = self._games[pair]
            _set_mode(game, self.training)
            loss, interaction = game(sender_input, labels, receiver_input, {} if aux_input is None else aux_input)
            if pair in weights:
                losses.append(weights[pair] * loss)
            if pair == self.pairs[0]:
                first = copy.copy(interaction)
            auxes[pair] = {name: _as_log(value, loss) for name, value in interaction.aux.items()}

        first.aux = {name: _mean([auxes[pair][name] for pair in self.pairs]) for name in auxes[self.pairs[0]]}
        if not self.training:
            first.aux |= {f"{name}_{s}to{r}": value for (s, r), aux in auxes.items() for name, value in aux.items()}
        elif not self.log_training:
            first = Interaction(None, None, None, {}, None, None, None, first.aux)
        first.aux_input = first.aux_input or {}  # None breaks `+` and `dump_interactions`
        return torch.stack(losses).sum(0), first


def _roles(agent: Agent) -> tuple[Any, Any]:
    if isinstance(agent, DualRoleAgent):
        return agent.as_sender(), agent.as_receiver()
    if isinstance(agent, Sequence) and len(agent) == 2 and all(isinstance(role, nn.Module) for role in agent):
        return agent[0], agent[1]
    raise InputError(f"expected a DualRoleAgent or a (sender, receiver) pair of modules, not {type(agent).__name__}")


def _vocabulary(role: nn.Module) -> int | None:
    """The vocabulary size of our views and of EGG's recurrent wrappers; None for any other module."""
    if hasattr(role, "vocab_size"):
        return getattr(role, "vocab_size", None)
    if type(role).__name__.startswith("RnnReceiver"):
        embedding = getattr(getattr(role, "encoder", role), "embedding", None)
        return getattr(embedding, "num_embeddings", getattr(embedding, "in_features", None))
    return None


def _check_channels(roles: list[tuple[nn.Module, nn.Module]]) -> None:
    check_alike("vocab_size", (size for pair in roles for role in pair if (size := _vocabulary(role)) is not None))
    ours = [sender.agent for sender, _ in roles if isinstance(sender, Sender)]
    for setting in ("max_len", "channel", "eos"):
        check_alike(setting, (getattr(agent, setting) for agent in ours))


def _check_game_suits(game: nn.Module, sender: nn.Module) -> None:
    needed = _CHANNEL_OF_STOCK_GAME.get(type(game).__name__)
    if isinstance(sender, Sender) and needed not in (None, sender.agent.channel):
        raise InputError(f'{type(game).__name__} expects agents with channel="{needed}", not "{sender.agent.channel}"')


def _extras(games: Iterable[nn.Module], agents: nn.Module) -> list[nn.Module]:
    """The games that hold tensors of their own (a learned loss, say), which must be trained, moved and saved."""

    def tensors(module: nn.Module) -> set[int]:
        return {id(tensor) for tensor in (*module.parameters(), *module.buffers())}

    theirs = tensors(agents)
    return [game for game in games if tensors(game) - theirs]


def _set_mode(game: nn.Module, training: bool) -> None:
    if game.training != training:
        game.train(training)


def _as_log(value: Any, like: Tensor) -> Tensor:
    """What EGG can join and average: a detached float tensor with at least one dimension."""
    return torch.atleast_1d(torch.as_tensor(value, device=like.device).detach().float())


def _mean(values: list[Tensor]) -> Tensor:
    return values[0] if len(values) == 1 else torch.stack(values).mean(0)
