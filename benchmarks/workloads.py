"""Games of the sizes that EGG's users play, in stock EGG and through both of our interfaces.

Each has a linear item encoder, a linear head and cross-entropy, and its messages end at symbol 0.
"""

import random
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import egg_icc
from egg_icc.engine import stock


class Workload(NamedTuple):
    cell: str
    channel: str
    hidden: int
    embedding: int
    batch: int
    symbols: int
    length: int
    features: int


TYPICAL = [
    Workload("gru", "gumbel", 128, 64, 32, 20, 5, 20),
    Workload("gru", "gumbel", 256, 128, 32, 16, 4, 20),
    Workload("gru", "reinforce", 500, 5, 512, 100, 3, 200),
    Workload("lstm", "reinforce", 250, 10, 256, 40, 30, 1000),
    Workload("lstm", "gumbel", 50, 10, 32, 100, 5, 20),
    Workload("lstm", "reinforce", 64, 32, 128, 20, 10, 50),
]
"""The fast path was tuned on these."""


def drawn_at_random(n: int, seed: int = 0) -> list[Workload]:
    """Cells and channels are as common as in 25 public code bases that use EGG, and sizes span their range."""
    generator = random.Random(seed)

    def size(smallest: int, largest: int) -> int:
        return round(smallest * (largest / smallest) ** generator.random())

    return [
        Workload(
            cell=generator.choices(["gru", "lstm"], [11, 4])[0],
            channel=generator.choices(["gumbel", "reinforce"], [12, 8])[0],
            hidden=size(16, 512),
            embedding=size(5, 100),
            batch=generator.choice([32, 32, 32, 64, 128, 256, 512]),
            symbols=size(5, 100),
            length=size(2, 30),
            features=size(10, 1000),
        )
        for _ in range(n)
    ]


class Linear(nn.Linear):
    """An item encoder or a head, which takes EGG's further arguments."""

    def forward(self, x: Tensor, *_: Any) -> Tensor:
        return super().forward(x)


def loss(_items: Tensor, _message: Tensor, _input: Any, scores: Tensor, labels: Tensor, _aux: Any) -> Any:
    return F.cross_entropy(scores, labels, reduction="none"), {"acc": (scores.argmax(1) == labels).float()}


def batch(workload: Workload) -> tuple[Tensor, Tensor]:
    """One-hot items, and their numbers as labels."""
    labels = torch.randint(workload.features, (workload.batch,))
    return F.one_hot(labels, workload.features).float(), labels


def game_around(workload: Workload, sender: nn.Module, receiver: nn.Module) -> nn.Module:
    if workload.channel == "gumbel":
        return stock.core.SenderReceiverRnnGS(sender, receiver, loss)
    return stock.core.SenderReceiverRnnReinforce(sender, receiver, loss, sender_entropy_coeff=0.1)


def stock_game(workload: Workload) -> nn.Module:
    encoder = Linear(workload.features, workload.hidden)
    head = Linear(workload.hidden, workload.features)
    sizes = (workload.symbols, workload.embedding, workload.hidden)
    if workload.channel == "gumbel":
        sender = stock.core.RnnSenderGS(encoder, *sizes, workload.length, temperature=1.0, cell=workload.cell)
        receiver = stock.core.RnnReceiverGS(head, *sizes, cell=workload.cell)
    else:
        sender = stock.core.RnnSenderReinforce(encoder, *sizes, workload.length, cell=workload.cell)
        receiver = stock.core.RnnReceiverDeterministic(head, *sizes, cell=workload.cell)
    return game_around(workload, sender, receiver)


def stock_discrimination_game(n_features: int, symbols: int, hidden: int, length: int) -> nn.Module:
    """That of EGG's `basic_games`, with LSTMs and hard symbols. It is the nearest to the paper's baseline."""
    from egg.zoo.basic_games.architectures import DiscriReceiver, Sender

    sizes = (symbols, hidden, hidden)
    sender = stock.core.RnnSenderGS(Sender(hidden, n_features), *sizes, length, 1.0, "lstm", straight_through=True)
    receiver = stock.core.RnnReceiverGS(DiscriReceiver(n_features, hidden), *sizes, "lstm")
    return stock.core.SenderReceiverRnnGS(sender, receiver, loss)


def wrapped_game(workload: Workload, self_play: bool) -> nn.Module:
    """The stock game under `with_dual_roles`. No weights are tied, so self-play has twice as many to train."""
    return egg_icc.with_dual_roles(lambda: stock_game(workload), constraint="self-play" if self_play else "baseline")


def agents_game(workload: Workload, self_play: bool) -> nn.Module:
    """Two `DualRoleAgent`s in EGG's game. Their Gumbel symbols are relaxed, like the stock sender's."""
    agents = [
        egg_icc.DualRoleAgent(
            workload.features,
            workload.symbols,
            workload.length,
            workload.hidden,
            arch="rnn" if workload.cell == "lstm" else "gru",
            sharing="none",
            channel=workload.channel,
            eos=True,
            head=nn.Linear(workload.hidden, workload.features),
            embed_dim=workload.embedding,
            straight_through=workload.channel != "gumbel",
        )
        for _ in range(2)
    ]
    return egg_icc.SelfPlayGame(lambda *roles: game_around(workload, *roles), agents, weight=float(self_play))
