"""The experienced matcher: it knows what people called figures in other games, and remembers what its partner did.

Like the plain matcher, it cannot rule out the targets that a repetition has used. In the first repetition, its memory
may speak for a picture that was named, but never against one.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from egg_icc.adaptation.experience import Experience, Said
from egg_icc.adaptation.matcher import coverage, is_first_repetition, shared_letters
from egg_icc.adaptation.models.senses import Senses, open_senses
from egg_icc.adaptation.seeding import fixed_seed
from egg_icc.adaptation.words import tokenise
from egg_icc.data.readers.recorded_games import RecordedPair
from egg_icc.errors import InputError
from egg_icc.store.files import read_tensors

_N_EXPECTED = 4
_N_REMEMBERED = 3
_HIDDEN = 8


class Cues(NamedTuple):
    """For K pictures, perhaps in a batch. None says how often a picture was named, which would tell what is due."""

    expected: Tensor
    """`Experience.cues`, and the log of the message's length."""
    remembered: Tensor
    """The letters, the words and the nearest meaning that it shares with this partner's names for the picture."""
    is_named: Tensor
    is_first_repetition: Tensor


class Judge(nn.Module):
    """Two small networks weigh a picture's cues. The second adds what memory says, if the picture has been named."""

    def __init__(self) -> None:
        super().__init__()
        with fixed_seed():
            self.expectation, self.memory = (
                nn.Sequential(nn.Linear(n_cues, _HIDDEN), nn.Tanh(), nn.Linear(_HIDDEN, 1))
                for n_cues in (_N_EXPECTED, _N_REMEMBERED + _N_EXPECTED)
            )
        self.at_first = nn.Parameter(torch.zeros(()))

    def forward(self, cues: Cues) -> Tensor:
        """Logits `[..., K]`."""
        remembered = self.memory(torch.cat([cues.remembered, cues.expected], dim=-1))[..., 0]
        remembered = torch.where(cues.is_first_repetition, (remembered + self.at_first).relu(), remembered)
        return self.expectation(cues.expected)[..., 0] + cues.is_named * remembered


@dataclass(frozen=True, eq=False)
class Experienced:
    """What `egg-icc fit-matcher` stores. It is frozen, so all games share it."""

    senses: Senses
    experience: Experience
    judge: Judge
    learnt_from: frozenset[str] = frozenset()
    """The `signature` of each pair."""

    @classmethod
    def load(cls, path: Path, device: str, quiet: bool) -> "Experienced":
        if "learnt_from" not in (stored := read_tensors(path)):
            raise InputError(f"{path} is a file, but not a matcher that `egg-icc fit-matcher` made")
        senses = open_senses(stored["picture_model"], stored["text_model"], device, quiet)
        if not torch.equal(senses.fingerprint, stored["fingerprint"]):
            raise InputError(f"{stored['picture_model']} or {stored['text_model']} has changed; fit {path} again")
        experience = Experience(stored["figures"], Said(**stored["said"]))
        judge = Judge().requires_grad_(False)
        judge.load_state_dict(stored["weights"])
        return cls(senses, experience, judge, frozenset(stored["learnt_from"]))


def signature(pair: RecordedPair) -> str:
    """Of what was said, so that a game is known under any name and in any file."""
    return hashlib.sha256(repr([tokenise(trial.message) for trial in pair.trials]).encode()).hexdigest()


class ExperiencedMatcher:
    """It listens as a `PartnerAdapter` does, to contexts `[K, F]` from `Senses.look`. It cannot speak."""

    def __init__(self, model: Experienced, learns: bool = True) -> None:
        self._model = model
        self._learns = learns
        self._heard: dict[bytes, list[tuple[list[str], Tensor]]] = defaultdict(list)

    def fresh(self, seed: int) -> "ExperiencedMatcher":
        return ExperiencedMatcher(self._model, self._learns)

    def update(self, message: str, context: Tensor, target: int) -> None:
        if self._learns:
            self._heard[context[target].numpy().tobytes()].append((tokenise(message), self._meaning(message)))

    def listen(self, message: str, context: Tensor) -> Tensor:
        logits = self._model.judge(self.cues(message, context)) if message else torch.zeros(len(context))
        return logits.softmax(dim=0)

    def listen_to_many(self, messages: Sequence[str], contexts: Tensor) -> Tensor:
        return torch.stack([*map(self.listen, messages, contexts)])

    def _meaning(self, message: str) -> Tensor:
        return self._model.experience.meanings(self._model.senses.read([message])[0])

    def cues(self, message: str, context: Tensor) -> Cues:
        meaning = self._meaning(message)
        heard = [self._heard.get(item.numpy().tobytes(), []) for item in context]
        words, earlier = tokenise(message), [[words for words, _ in some] for some in heard]
        nearest = [max((float(vector @ meaning) for _, vector in some), default=0.0) for some in heard]
        length = torch.full((len(context), 1), math.log(max(len(words), 1)))
        return Cues(
            torch.cat([self._model.experience.cues(message, meaning, context), length], dim=1),
            torch.tensor([shared_letters(words, earlier), coverage(words, earlier), nearest]).T,
            torch.tensor([*map(bool, heard)]),
            torch.tensor([is_first_repetition(earlier)]),
        )
