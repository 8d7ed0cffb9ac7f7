"""Newcomers in the place of trained agents."""

from collections.abc import Iterable

import numpy as np
from torch import Tensor, nn
from torch.optim import Adagrad

from egg_icc.agents import DualRoleAgent
from egg_icc.agents.resetting import reset_weights
from egg_icc.engine import Callback
from egg_icc.engine.optimiser_check import storages
from egg_icc.errors import InputError
from egg_icc.play.evaluation import name_items
from egg_icc.play.lessons import learn_to_say, learn_to_understand, seeded


class ResetAgents(Callback):
    """After every `every` epochs, give these agents fresh weights, and make the optimiser forget them.

    An agent is a `DualRoleAgent` or any module of the game, such as one of EGG's receivers. No reset comes after
    epoch `until`. The new weights depend only on `seed` and the epoch, so a resumed run gets the same.
    """

    def __init__(
        self, agents: nn.Module | Iterable[nn.Module], every: int, *, until: int | None = None, seed: int = 0
    ) -> None:
        self.agents = nn.ModuleList([agents] if isinstance(agents, nn.Module) else agents)
        if every < 1 or seed < 0 or not [*self.agents.parameters()]:
            raise InputError(f"need agents with weights, every >= 1 and seed >= 0, not every={every} and seed={seed}")
        self.every, self.until, self.seed = every, until, seed

    def on_epoch_begin(self, epoch: int) -> None:
        done = epoch - 1
        if not set(self.agents.parameters()) <= set(self.trainer.game.parameters()):
            raise InputError("ResetAgents was given an agent that is not in the game, so a reset would change nothing")
        if done and done % self.every == 0 and (self.until is None or done <= self.until):
            with seeded(self.seed, epoch) as rng:
                self._replace(rng)

    def _replace(self, rng: np.random.Generator) -> None:
        fresh, optimiser = storages(reset_weights(self.agents)), self.trainer.optimizer
        for weights in [weights for weights in optimiser.state if storages([weights]) <= fresh]:
            if isinstance(optimiser, Adagrad):  # in torch 2.10 and 2.11, only its constructor makes its state
                optimiser.state[weights]["step"].zero_()
                optimiser.state[weights]["sum"].fill_(optimiser.defaults["initial_accumulator_value"])
            else:
                del optimiser.state[weights]


class IteratedLearning(ResetAgents):
    """Ren et al. (2020): a new speaker first imitates the last, on a `share` of the items that is drawn anew each time.

    If the listener is new too, it then learns from that speaker. Each learns for `n_steps` steps.
    """

    def __init__(
        self,
        agents: list[DualRoleAgent],
        every: int,
        items: Tensor,
        share: float,
        n_steps: int,
        context_size: int,
        *,
        until: int,
        seed: int,
    ) -> None:
        super().__init__(agents, every, until=until, seed=seed)
        self.speaker, *self.listeners = agents
        self.items, self.share, self.n_steps, self.context_size = items, share, n_steps, context_size

    def _replace(self, rng: np.random.Generator) -> None:
        shown = self.items[rng.permutation(len(self.items))[: max(round(self.share * len(self.items)), 1)]]
        inherited = name_items(self.speaker, shown)
        super()._replace(rng)
        learn_to_say(self.speaker, shown, inherited, self.n_steps, rng)
        for listener in self.listeners:
            said = name_items(self.speaker, self.items)
            learn_to_understand(listener, self.items, said, self.n_steps, self.context_size, rng)
