"""By default, a message of one symbol finds a word for each item."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from egg_icc import DualRoleAgent

ITEMS, LABELS = torch.eye(16).repeat(2, 1), torch.arange(16).repeat(2)


def accuracy(seed, **options):
    torch.manual_seed(seed)
    speaker, listener = pair = nn.ModuleList(
        DualRoleAgent(16, 64, 1, 32, head=nn.Linear(32, 16), **options) for _ in "ab"
    )
    optimiser = torch.optim.Adam(pair.parameters(), 0.005, fused=True)
    for _ in range(600):
        optimiser.zero_grad()
        F.cross_entropy(listener.listen(speaker.speak(ITEMS)), LABELS).backward()
        optimiser.step()
    pair.eval()
    return (listener.listen(speaker.speak(ITEMS)).argmax(1) == LABELS).float().mean().item()


@pytest.mark.parametrize("arch", ["transformer", "rnn", "gru"])
def test_one_symbol_of_64_names_16_items(arch):
    assert sum(accuracy(seed, arch=arch) for seed in range(3)) / 3 > 0.8


def test_only_a_gumbel_message_of_one_symbol_is_relaxed_by_default():
    def is_hard(**options):
        one_hot = DualRoleAgent(16, 8, hidden=8, **options).speak(ITEMS).one_hot
        return torch.equal(one_hot, one_hot.round())

    assert is_hard(max_len=2) and is_hard(max_len=1, straight_through=True)
    assert not is_hard(max_len=1) and not is_hard(max_len=2, straight_through=False)
