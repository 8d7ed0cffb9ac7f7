import pytest
import torch

from egg_icc.adaptation import Captioner

WORDS = ["a", "red", "blue", "star", "moon", "near"]


@pytest.fixture
def tiny():
    """A captioner with six words and large random weights, so that its preferences are sharp and uneven."""
    generator = torch.Generator().manual_seed(0)
    model = Captioner(WORDS, n_features=5, code=8, embedding=4, hidden=6, generator=generator)
    for weights in model.parameters():
        weights.data = 0.6 * torch.randn(weights.shape, generator=generator)
    return model


@pytest.fixture
def items():
    return torch.randn(64, 5, generator=torch.Generator().manual_seed(1))
