"""The hyperparameters of adaptation. Each is also a flag of the repeated game."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from egg_icc.flags import Need, check_fields, flag

_update = partial(flag, group="adaptation (the defaults are the paper's)")


def _term(term: str) -> Need:
    return Need(f"the {term} term", lambda settings: term in settings.weights())


_LEARNING = Need("a loss term", lambda settings: settings.weights())
SPEAKER = Need("--role speaker", lambda config: config.role == "speaker")


@dataclass(frozen=True, kw_only=True)
class AdapterSettings:
    """How a `PartnerAdapter` learns and speaks. The defaults are those of the supplement's appendices B and D."""

    ablate: Literal["none", "kl", "contrastive", "rehearsal", "augmentation", "adaptation"] = _update(
        "none", "leave out one loss term, the sub-phrases, or all learning"
    )
    lr: float = _update(0.0005, "Adam's learning rate", above=0, at_most=1, needs=_LEARNING)
    n_steps: int = _update(6, "gradient steps after each trial", at_least=1, at_most=1000, needs=_LEARNING)
    batch_size: int = _update(8, "sub-phrases in each step", at_least=1, at_most=1000, needs=_LEARNING)
    utterance_weight: float = _update(1.0, "weight of the message's likelihood", at_least=0, needs=_term("utterance"))
    contrastive_weight: float = _update(
        0.1, "weight of the target's posterior in its context", at_least=0, needs=_term("contrastive")
    )
    kl_weight: float = _update(0.5, "weight of the divergence from the pretrained model", at_least=0, needs=_term("kl"))
    rehearsal_weight: float = _update(
        0.3, "weight of the likelihood of this game's history", at_least=0, needs=_term("rehearsal")
    )
    kl_items: int = _update(
        50, "items of the domain in each step's divergence", at_least=1, at_most=1000, needs=_term("kl")
    )
    rehearsal_size: int = _update(
        16, "pairs from the history in each step", at_least=1, at_most=1000, needs=_term("rehearsal")
    )
    pooling: Literal["phrases", "tokens"] = _update(
        "phrases",
        "what counts equally in the utterance and rehearsal terms; the authors' code pools tokens",
        needs=_LEARNING,
    )
    listen_to: Literal["message", "parts"] | None = _update(
        None,
        "what Bayes' rule weighs: the message, or its sub-phrases too (default: parts in a replay without --model)",
    )
    beam_width: int = _update(50, "messages that the speaker's search keeps", at_least=1, at_most=1000, needs=SPEAKER)
    length_penalty: float = _update(
        0.0, "cost per word when the speaker reranks its best 25 messages", at_least=0, needs=SPEAKER
    )

    def __post_init__(self) -> None:
        check_fields(self)

    def weights(self) -> dict[str, float]:
        """Each loss term that is in use, and its weight."""
        terms = ("utterance", "contrastive", "kl", "rehearsal")
        weights = {term: getattr(self, f"{term}_weight") for term in terms if self.ablate not in (term, "adaptation")}
        return {term: weight for term, weight in weights.items() if weight > 0}
