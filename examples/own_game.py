"""A game of your own, with flags, a run folder, resuming, sweeps and reports.

One agent sees two numbers, and the other must say their sum. With self-play, they can also swap roles.

    python own_game.py --out runs/sums
    egg-icc sweep grid.json --game own_game --out runs/sweep
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import nn
from torch.nn.functional import cross_entropy, one_hot
from torch.utils.data import DataLoader, TensorDataset

from egg_icc import DualRoleAgent, Game, Measure, SelfPlayGame, Setup, TrainingConfig, flag
from egg_icc.engine import Interaction


@dataclass(frozen=True)
class SumsConfig(TrainingConfig):
    GAME = "own_game"

    n_numbers: int = flag(5, "each number is below this", at_least=4, at_most=100)
    hidden: int = flag(64, "size of the agents' states", at_least=2)
    self_play: float = flag(1.0, "weight of each agent's game with itself", at_least=0)
    # Flags that every game has, with other defaults. Without decay, an agent keeps private words for itself.
    optimizer: Literal["adamw", "adam", "rmsprop", "sgd"] = "adamw"
    weight_decay: float = 1.5
    lr: float = 0.003
    batch_size: int = 25
    n_epochs: int = 500


class Adding(nn.Module):
    """An ordinary EGG game. With EGG installed, core.SenderReceiverRnnGS would do as well."""

    def __init__(self, sender, receiver):
        super().__init__()
        self.sender = sender
        self.receiver = receiver

    def forward(self, numbers, sums, receiver_input=None, aux_input=None):
        message = self.sender(numbers, aux_input)
        scores = self.receiver(message, None, aux_input)[:, -1]
        aux = {"acc": (scores.argmax(1) == sums).float(), "error": (scores.argmax(1) - sums).abs().float()}
        return cross_entropy(scores, sums), Interaction(numbers, None, sums, {}, message.detach(), None, None, aux)


class Sums(Game):
    config = SumsConfig
    measures = {
        "trained": Measure("test_acc_0to1"),
        "swapped": Measure("test_acc_1to0"),
        "distance from the sum": Measure("test_error", percent=False),
    }
    curves = {"trained": Measure("acc"), "swapped": Measure("acc_1to0")}

    def set_up(self, config):
        n = config.n_numbers
        hidden = config.hidden
        numbers = torch.cartesian_prod(torch.arange(n), torch.arange(n))
        pairs = TensorDataset(one_hot(numbers).flatten(1).float(), numbers.sum(1))
        options = {"vocab_size": 20, "max_len": 4, "logit_scale": 1.0}
        agents = [DualRoleAgent(2 * n, hidden=hidden, head=nn.Linear(hidden, 2 * n - 1), **options) for _ in range(2)]
        game = SelfPlayGame(Adding, agents, weight=config.self_play)
        every_pair = DataLoader(pairs, 100)  # no pair is held out: what is new in the test is the swapped roles
        return Setup(game, DataLoader(pairs, config.batch_size, shuffle=True), every_pair, every_pair)


main = Sums().main

if __name__ == "__main__":
    main()
