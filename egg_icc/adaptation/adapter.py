"""A model that learns one partner's language."""

import copy
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from egg_icc.adaptation.models.decoding import Symbols
from egg_icc.adaptation.models.describer import Describer
from egg_icc.adaptation.models.symbolic import SymbolicDescriber
from egg_icc.adaptation.objectives import AdaptationBatch, adaptation_loss
from egg_icc.adaptation.prior import Prior
from egg_icc.adaptation.settings import AdapterSettings
from egg_icc.adaptation.words import tokenise
from egg_icc.agents import DualRoleAgent
from egg_icc.errors import InputError, RunError
from egg_icc.flags import from_mapping
from egg_icc.store import migrations
from egg_icc.store.files import read_tensors, write_tensors

MAX_WORDS = 2000  # people write up to a few hundred
MAX_SYMBOLS = 200  # of an agent's message, whose parts grow as its square


class PartnerAdapter:
    """Continual adaptation (Hawkins et al., 2020) of a copy of `model`: a `Describer` or a trained `DualRoleAgent`.

    `domain` `[n, F]` holds the items on which it should go on speaking as `model` does. `settings` are the fields of
    `AdapterSettings`. Messages are text for a captioner, and sequences of symbols for an agent.

    >>> from egg_icc.adaptation import pretrain
    >>> items = torch.eye(4)
    >>> model = pretrain(items, [["a cat"], ["a dog"], ["a hen"], ["a fox"]])
    >>> adapter = PartnerAdapter(model, items, lr=0.01)
    >>> for _ in range(3):
    ...     adapter.update("blicket", items, target=2)
    >>> int(adapter.listen("blicket", items).argmax())
    2
    """

    def __init__(self, model: nn.Module, domain: Tensor, *, seed: int = 0, **settings: Any) -> None:
        self.settings = from_mapping(AdapterSettings, settings)
        self._seed = seed
        self._model = _as_describer(copy.deepcopy(model).cpu().eval())
        self._prior = Prior(self._model, self._checked(domain, "the domain", ndim=2))
        self.reset()

    def reset(self) -> None:
        """Forget the partner."""
        self._model = copy.deepcopy(self._prior.model)
        self._codes: list[Tensor] = []
        self._items: list[Tensor] = []
        self._history: list[tuple[list[Symbols], int]] = []

    def fresh(self, seed: int) -> "PartnerAdapter":
        """An adapter for another partner. It is quick to make, since it shares all that never changes."""
        other = copy.copy(self)
        other._seed = seed
        other.reset()
        return other

    def listen(self, message: Any, context: Tensor) -> Tensor:
        """P(item | message) `[K]` for a context `[K, F]`, by Bayes' rule with a uniform prior."""
        return self.listen_to_many([message], self._checked(context, "a context", ndim=2)[None])[0]

    @torch.no_grad()
    def listen_to_many(self, messages: Sequence[Any], contexts: Tensor) -> Tensor:
        """`listen` for B messages and contexts `[B, K, F]` at once: `[B, K]`."""
        contexts = self._checked(contexts, "the contexts", ndim=3)
        if len(messages) != len(contexts):
            raise InputError(f"there are {len(messages)} messages for {len(contexts)} contexts")
        heard = [self._parts(one) if self.settings.listen_to == "parts" else [self._read(one)] for one in messages]
        rounds = torch.tensor([number for number, parts in enumerate(heard) for _ in parts])
        repeated = [part for parts in heard for part in parts for _ in range(contexts.shape[1])]
        codes = self._model.encode(contexts.flatten(0, 1)).unflatten(0, contexts.shape[:2])
        likelihoods = self._model.evidence(repeated, codes[rounds].flatten(0, 1)).view(len(rounds), -1)
        return torch.zeros(contexts.shape[:2]).index_add(0, rounds, likelihoods).softmax(dim=1)

    @torch.no_grad()
    def speak(self, item: Tensor) -> Any:
        """The message for an item `[F]`."""
        code = self._model.encode(self._checked(item, "an item", ndim=1)[None])[0]
        return self._model.say(code, self.settings)

    def update(self, message: Any, context: Tensor, target: int) -> None:
        """Learn that `message` meant the item at place `target` of the context `[K, F]`."""
        context = self._checked(context, "a context", ndim=2)
        if not 0 <= target < len(context):
            raise InputError(f"the target must be from 0 to {len(context) - 1}, not {target}")
        self._read(message)
        weights = self.settings.weights()
        if not weights:
            return
        self._model.add_words(self._model.new_words(message))
        parts = self._parts(message)
        known = len(self._history)
        rows = self._meet(context)
        with torch.no_grad():
            own = [caption for captions, _ in self._history[known:] for caption in captions]
            self._model.prepare(parts, torch.stack(self._codes)[rows], own)
        generator = np.random.default_rng([self._seed, len(self._history)])
        adapting = [weight for weight in self._model.parameters() if weight.requires_grad]
        if not adapting:
            raise InputError("the model has no parameter that requires a gradient, so nothing can adapt")
        optimizer = torch.optim.Adam(adapting, lr=self.settings.lr, fused=True)
        for _ in range(self.settings.n_steps):
            with torch.enable_grad():
                batch = self._draw(parts, rows, rows[target], generator)
                loss = adaptation_loss(self._model, batch, weights, self.settings.pooling)
            if not loss.isfinite():
                raise RunError("the adaptation loss is not finite; lower the learning rate or the terms' weights")
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        self._history.append((parts, rows[target]))

    def _draw(
        self, parts: list[Symbols], context: list[int], target: int, generator: np.random.Generator
    ) -> AdaptationBatch:
        def sample(options: Sequence[Any], n: int) -> list[Any]:
            return [options[index] for index in generator.integers(len(options), size=n)]

        settings = self.settings
        weights = self.settings.weights()
        phrases = sample(parts, settings.batch_size)
        earlier = sample(self._history, settings.rehearsal_size) if "rehearsal" in weights else []
        rehearsed = [(sample(their_parts, 1)[0], item) for their_parts, item in earlier]
        anchors = self._prior.anchors(settings.kl_items, generator) if "kl" in weights else None
        return AdaptationBatch(torch.stack(self._codes), context, target, phrases, rehearsed, anchors)

    @torch.no_grad()
    def _meet(self, context: Tensor) -> list[int]:
        """Each item's place among those seen so far. A new item enters the history with the model's own caption."""
        rows = []
        for item in context:
            code = self._model.encode(item[None])[0]
            row = next((row for row, seen in enumerate(self._codes) if seen.allclose(code, atol=1e-5)), None)
            if row is None:
                row = len(self._codes)
                self._codes.append(code.clone())
                self._items.append(item.clone())
                self._history.append((self._prior.model.greedy(code[None]), row))
            rows.append(row)
        return rows

    def _read(self, message: Any) -> Symbols:
        symbols = self._model.read(message)
        n_words, most = (
            (len(tokenise(message)), MAX_WORDS) if isinstance(message, str) else (len(symbols) - 1, MAX_SYMBOLS)
        )
        if n_words > most:
            raise InputError(f"a message may have {most:,} words, but this one has {n_words:,}")
        return symbols

    def _parts(self, message: Any) -> list[Symbols]:
        whole = self._read(message)
        return [whole] if self.settings.ablate == "augmentation" else self._model.parts(message)

    def _checked(self, items: Any, what: str, ndim: int) -> Tensor:
        items = torch.as_tensor(items).detach().to("cpu", torch.float32)
        if items.ndim != ndim or items.shape[-1] != self._model.n_features or items.numel() == 0:
            wanted = ", ".join([*["B", "n"][3 - ndim :], str(self._model.n_features)])
            raise InputError(f"{what} must have the shape [{wanted}], not {list(items.shape)}")
        if not items.isfinite().all():
            raise InputError(f"there is a NaN or an infinity in {what}")
        return items

    def save(self, path: str | Path) -> None:
        """Store all that has been learnt about this partner."""
        content = {
            "pretrained": self._prior.digest,
            "settings": dataclasses.asdict(self.settings),
            "seed": self._seed,
            "new_words": list(self._model.words[len(self._prior.model.words) :]),
            "weights": dict(self._model.state_dict()),
            "codes": self._codes,
            "items": self._items,
            "history": self._history,
        }
        write_tensors(Path(path), content)

    def restore(self, path: str | Path) -> None:
        """Go on from what `save` stored, with its settings. The pretrained model must be the same."""
        stored = migrations.adapter(read_tensors(Path(path)))
        if stored.get("pretrained", self._prior.digest) != self._prior.digest:
            raise InputError(
                f"{path} was adapted from another pretrained model; restore it into an adapter of that one"
            )
        model = copy.deepcopy(self._prior.model)
        try:
            model.add_words(stored["new_words"])
            model.load_state_dict(stored["weights"])
            rest = from_mapping(AdapterSettings, stored["settings"]), stored["seed"], stored["history"]
            codes = stored["codes"]
            items = stored["items"]
            if len(items) == len(codes):  # a model may number its items, so its codes need not outlast a process
                codes = [model.encode(item[None])[0].detach() for item in items]
        except (KeyError, RuntimeError, TypeError) as error:
            raise InputError(f"{path} does not hold an adapter") from error
        self._model = model
        self._codes = codes
        self._items = items
        self.settings, self._seed, self._history = rest


def _as_describer(model: nn.Module) -> Describer:
    if isinstance(model, Describer):
        return model
    if isinstance(model, DualRoleAgent):
        return SymbolicDescriber(model)
    raise InputError(
        f"a PartnerAdapter takes a Describer, such as a Captioner, or a DualRoleAgent, not {type(model).__name__}"
    )
