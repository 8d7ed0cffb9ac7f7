"""Training a captioner, as an EGG game in which only the speaker plays."""

import hashlib
import math
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain

import torch
from torch import Tensor, nn
from tqdm import tqdm

from egg_icc.adaptation.models.captioner import Captioner
from egg_icc.adaptation.models.decoding import END, UNKNOWN, Symbols
from egg_icc.adaptation.models.describer import message_log_probs
from egg_icc.adaptation.words import tokenise
from egg_icc.engine import Callback, Interaction
from egg_icc.engine.fitting import fit_alone
from egg_icc.errors import InputError, RunError
from egg_icc.store.cache import cache_folder
from egg_icc.store.files import to_json
from egg_icc.store.locks import taking_turns

_RECIPE = 1
"""Raise this with any change to the captioner or its training, so that cached models are trained again."""
N_EPOCHS = 5
_FEWEST_STEPS = 500
_MOST_EPOCHS = 100
_BATCH_SIZE = 64
_LEARNING_RATE = 0.004
_WORD_DROPOUT = 0.02
_MAX_VOCABULARY = 10_000
_MAX_CAPTION_WORDS = 50


class _CaptioningGame(nn.Module):
    def __init__(self, captioner: Captioner) -> None:
        super().__init__()
        self.captioner = captioner

    def forward(self, items: Tensor, captions: Tensor, *_: object) -> tuple[Tensor, Interaction]:
        messages = [tuple(row[: row.index(END) + 1]) for row in captions.tolist()]
        log_probs = self.captioner.next_log_probs(messages, self.captioner.encode(items))
        losses = -message_log_probs(log_probs, messages)
        return losses.mean(), Interaction(None, None, None, {}, None, None, None, {"loss": losses.detach()})


class _Batches:
    """Shuffled pairs of item and caption. A few words are hidden, so that the model expects unknown ones anywhere."""

    def __init__(self, features: Tensor, rows: list[int], captions: list[Symbols], generator: torch.Generator) -> None:
        self.features = features
        self.rows = torch.tensor(rows)
        self.generator = generator
        width = max(map(len, captions))
        self.captions = torch.tensor([caption + (END,) * (width - len(caption)) for caption in captions])

    def __len__(self) -> int:
        return math.ceil(len(self.rows) / _BATCH_SIZE)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        for batch in torch.randperm(len(self.rows), generator=self.generator).split(_BATCH_SIZE):
            captions = self.captions[batch]
            hidden = (torch.rand(captions.shape, generator=self.generator) < _WORD_DROPOUT) & (captions != END)
            yield self.features[self.rows[batch]], captions.masked_fill(hidden, UNKNOWN)


class _Schedule(Callback):
    """Lowers the learning rate to zero in a straight line, and shows the progress."""

    def __init__(self, optimizer: torch.optim.Optimizer, n_steps: int, bar: tqdm) -> None:
        self.scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / n_steps)
        self.bar = bar

    def on_batch_end(self, logs: Interaction, loss: Tensor, batch_id: int, is_training: bool = True) -> None:
        if not loss.isfinite():
            raise RunError("the captioner's loss is not finite; check the items' features")
        self.scheduler.step()
        self.bar.update()


def pretrain(
    features: Tensor, captions: Sequence[Sequence[str]], n_epochs: int = N_EPOCHS, engine: str = "auto", seed: int = 0
) -> Captioner:
    """Train a captioner on items `[n, F]` and each item's captions. Its encoder is frozen afterwards."""
    if len(features) != len(captions):
        raise InputError(f"there are {len(features)} items, but captions for {len(captions)}")
    generator = torch.Generator().manual_seed(seed)
    rows = [row for row, texts in enumerate(captions) for _ in texts]
    texts = [tokenise(text)[:_MAX_CAPTION_WORDS] for text in chain.from_iterable(captions)]
    counts = Counter(chain.from_iterable(texts)).most_common(_MAX_VOCABULARY)
    captioner = Captioner([word for word, count in counts if count > 1], features.shape[1], generator=generator)
    if not texts:
        return captioner
    captioner.centre = features.mean(dim=0)
    batches = _Batches(features, rows, [captioner.spell(words) for words in texts], generator)
    captioner.encoder.requires_grad_(True)
    optimizer = torch.optim.Adam(captioner.parameters(), lr=_LEARNING_RATE, fused=True)
    n_steps = n_epochs * len(batches)
    with tqdm(total=n_steps, desc="pretraining the captioner", unit="batch", leave=False, disable=None) as bar:
        schedule = _Schedule(optimizer, n_steps, bar)
        fit_alone(
            _CaptioningGame(captioner), optimizer, batches, n_epochs=n_epochs, callbacks=[schedule], engine=engine
        )
    captioner.encoder.requires_grad_(False)
    return captioner


def default_epochs(captions: Sequence[Sequence[str]]) -> int:
    """A small set needs more passes before the captioner can speak."""
    n_batches = math.ceil(sum(map(len, captions)) / _BATCH_SIZE)
    return min(max(N_EPOCHS, _FEWEST_STEPS // n_batches), _MOST_EPOCHS)


def digest_of(features: Tensor, captions: Sequence[Sequence[str]]) -> str:
    """Tells one set of captioned items from any other."""
    return hashlib.sha256(features.numpy().tobytes() + to_json(captions).encode()).hexdigest()


def cached_captioner(features: Tensor, captions: Sequence[Sequence[str]], n_epochs: int, engine: str) -> Captioner:
    """`pretrain` through the cache. Of two processes that want the same model, one trains and the other waits."""
    path = cache_folder() / "captioners" / f"{digest_of(features, captions)[:16]}-recipe{_RECIPE}-epochs{n_epochs}.pt"
    with taking_turns(path.with_suffix(".lock")):
        with suppress(InputError):  # not there yet, or damaged
            return Captioner.load(path)
        captioner = pretrain(features, captions, n_epochs, engine)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            captioner.save(path)
        except (OSError, RunError):
            advice = "Set EGG_ICC_CACHE to a folder that you can write to."
            print(f"The captioner cannot be kept in {path.parent}, so each run trains it. {advice}", file=sys.stderr)
        captioner.zero_grad()
        return captioner
