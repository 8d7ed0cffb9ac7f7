"""The measures of a run's language."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from egg_icc.agents import DualRoleAgent
from egg_icc.agents.channel import END
from egg_icc.metrics.summary import language_summary
from egg_icc.runs.run import Run


def end_symbol(agents: Sequence[DualRoleAgent]) -> int | None:
    """The `eos` that the metrics take."""
    return END if agents[0].eos else None


def language_of(run: Run, messages: Mapping[str, Tensor]) -> dict[str, Any]:
    attributes = run.items.all.attribute_values()
    return language_summary(attributes, messages, end_symbol(run.agents), vocab_size=run.agents[0].vocab_size)
