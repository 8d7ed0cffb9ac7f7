"""The paper's reference game, as an EGG game."""

from torch import Tensor

from egg_icc.agents import DualRoleAgent
from egg_icc.agents.calling import Aux, tensors_in
from egg_icc.play.losses import pointing_loss
from egg_icc.play.signalling import SignallingGame


class ReferenceGame(SignallingGame):
    """A speaker describes a target, and a listener points to it in a context.

    A batch is `(targets [B, F], places [B], contexts [B, K, F], aux_input)`. If `aux_input` has a `speaker`, only that
    agent speaks to its partners in this batch. The loss adds up:

    - the pointing loss of every pair `(speaker, listener)` in `pairs`;
    - `self_play` times that of every agent with itself;
    - `imitation` times each listener's loss, per symbol, at saying what it heard for the target;
    - `length_cost` for each symbol of a variable-length message, and under REINFORCE an `entropy_bonus`.

    With `pairs_per_step`, a training batch is played by that many of the pairs, drawn at random, and only their agents
    play with themselves. With `in_batch`, the other targets of a training batch are distractors too. `noise` is the
    chance that a symbol is heard as another, in evaluation too; the logged message is the one that was said.

    `aux` has `acc` for the pairs, `acc_self` in self-play training, and `acc_swapped` in evaluation. The `Interaction`
    has the inputs and the first pair's symbols and scores, as far as the logging strategies keep them. Without a
    strategy, training leaves out only inputs that are pictures.

    >>> import torch
    >>> from egg_icc.data import Rounds
    >>> game = ReferenceGame([DualRoleAgent(6, vocab_size=10, max_len=3, hidden=16) for _ in range(2)])
    >>> loss, interaction = game(*next(iter(Rounds(torch.eye(6), context_size=4))))
    >>> loss.shape, interaction.message.shape, interaction.receiver_output.shape
    (torch.Size([]), torch.Size([6, 3]), torch.Size([6, 4]))
    """

    def _respond(self, listener: DualRoleAgent, encoded: Tensor, contexts: Tensor | None, aux_input: Aux) -> Tensor:
        return listener.respond(encoded, contexts, aux_input)

    def _task_loss(self, scores: Tensor, targets: Tensor, places: Tensor) -> Tensor:
        return pointing_loss(scores, places)

    def _answer(self, scores: Tensor, contexts: Tensor | None) -> Tensor:
        """The scores without those of in-batch distractors."""
        return scores[:, : next(tensors_in(contexts)).shape[1]]

    def _won(self, answer: Tensor, targets: Tensor, places: Tensor) -> Tensor:
        return answer.argmax(1) == places
