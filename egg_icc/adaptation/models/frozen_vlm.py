"""The frozen part of a vision-language model of the Idefics3 kind, such as SmolVLM.

Its weights never change, so the state that follows a picture and some words is computed once, and serves every
gradient step, every game and every player.
"""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
from cachetools import LRUCache
from PIL import Image
from torch import Tensor, nn

from egg_icc.adaptation.models.decoding import Symbols
from egg_icc.adaptation.words import is_content
from egg_icc.data.encoders.hub import Checkpoint, fingerprint, pixels, placed
from egg_icc.errors import import_extra

_BEFORE = "<|im_start|>User:<fake_token_around_image><global-img>"
_AFTER = "<fake_token_around_image>Describe this picture in one short sentence.<end_of_utterance>\nAssistant: It shows"
_KEPT_STATES, _KEPT_PROMPTS = 120_000, 132  # for SmolVLM-256M, 300 MB and 500 MB: the pictures of 33 open games
_MOST_ROWS = 512  # in one pass; this bounds its memory

Layers = list[tuple[Tensor, Tensor]]
"""Each layer's keys and values."""


class Picture:
    """A picture as the embeddings `[n, H]` that stand for it in the prompt. The caches know it by identity."""

    def __init__(self, embeddings: Tensor, caption: Symbols = (), states: Tensor | None = None) -> None:
        self.embeddings = embeddings
        self.caption = caption
        self.own = {} if states is None else {caption[:length]: states[length] for length in range(len(caption))}
        """The states along its own caption, which every KL term needs."""


class FrozenVLM:
    """A *state* is `[H + 1]`: the last hidden layer, then the log of the softmax's denominator over all tokens."""

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        network = checkpoint.network("Idefics3ForConditionalGeneration")
        self.tokenizer = checkpoint.tokenizer()
        self.device = device
        self.fingerprint = fingerprint(network)
        self.side = network.config.vision_config.image_size
        self.n_embeddings = network.model.image_seq_len
        self.word_vectors: Tensor = network.lm_head.weight.data
        self._head = placed(nn.Sequential(network.lm_head), device)
        self._model = placed(network.model, device)
        self._before, self._after = map(self.tokens, (_BEFORE, _AFTER))
        self._states: LRUCache[tuple[Picture, Symbols], Tensor] = LRUCache(_KEPT_STATES)
        self._prompts: LRUCache[Picture, Layers] = LRUCache(_KEPT_PROMPTS)
        self._tree: _Tree | None = None
        self._lock = threading.RLock()
        self._numbering = threading.Lock()
        self._numbers: dict[bytes, int] = {}
        self.pictures: list[Picture] = []

    def __deepcopy__(self, memo: Any) -> "FrozenVLM":
        return self

    def number(self, key: bytes, picture: Callable[[], Picture]) -> int:
        """The place of a picture in `pictures`. It is made only if its key is new."""
        with self._numbering:
            if key not in self._numbers:
                self._numbers[key] = len(self.pictures)
                self.pictures.append(picture())
            return self._numbers[key]

    def tokens(self, text: str) -> Symbols:
        return tuple(self.tokenizer.encode(text, add_special_tokens=False))

    @cached_property
    def spellings(self) -> list[str]:
        """The text of each token."""
        return self.tokenizer.batch_decode([[token] for token in range(len(self.word_vectors))])

    @cached_property
    def is_plain(self) -> Tensor:
        """Whether each token is a word in lower case, or a piece of one."""
        return torch.tensor([re.fullmatch(" ?[a-z]+", text) is not None for text in self.spellings])

    @cached_property
    def begins_word(self) -> Tensor:
        return self.is_plain & torch.tensor([text.startswith(" ") for text in self.spellings])

    @cached_property
    def is_content(self) -> list[bool]:
        """Whether each token can say something about a picture."""
        return [text != "." and (text[:1] != " " or is_content(text[1:])) for text in self.spellings]

    def see(self, picture: Image.Image) -> Picture:
        """The whole picture as one tile."""
        seen = self._model.vision_model(pixels([picture]).to(self.device)).last_hidden_state
        return Picture(self._model.connector(seen)[0].cpu())

    def logits(self, hidden: Tensor) -> Tensor:
        return self._head(hidden.to(self.device).contiguous()).cpu()

    def run(self, embeddings: Tensor, cache: Any, mask: Tensor | None = None, places: Tensor | None = None) -> Tensor:
        # By position, since versions of transformers differ in the cache's name.
        return self._model.text_model(None, mask, places, cache, embeddings, use_cache=True).last_hidden_state

    def embed(self, tokens: Sequence[int]) -> Tensor:
        return self._model.text_model.embed_tokens(torch.tensor(tokens, device=self.device))

    @torch.no_grad()
    def read_prompt(self, picture: Picture) -> Tensor:
        """Run all of the prompt but its last token, and return the mean hidden state over the picture `[H]`."""
        parts = [self.embed(self._before), picture.embeddings.to(self.device), self.embed(self._after[:-1])]
        cache = import_extra("transformers", "images").DynamicCache()
        hidden = self.run(torch.cat(parts)[None], cache)[0]
        with self._lock:
            self._prompts[picture] = [(layer.keys, layer.values) for layer in cache.layers]
        return hidden[len(self._before) :][: self.n_embeddings].mean(dim=0).cpu()

    def _prompt(self, picture: Picture) -> Layers:
        if picture not in self._prompts:
            self.read_prompt(picture)
        return self._prompts[picture]

    @torch.no_grad()
    def states(self, pairs: Sequence[tuple[Picture, Symbols]]) -> Tensor:
        """The state after each picture and prefix: `[T, H + 1]`."""
        with self._lock:
            found = {pair: pair[0].own.get(pair[1], self._states.get(pair)) for pair in pairs}
            missing = defaultdict(list)
            alike = defaultdict(list)
            for picture, prefix in (pair for pair, state in found.items() if state is None):
                missing[picture].append(prefix)
            for picture, prefixes in missing.items():  # pictures that lack the same prefixes share a pass
                alike[tuple(prefixes)].append(picture)
            for lacked, pictures in alike.items():
                size = max(_MOST_ROWS // len(lacked), 1)
                for some in (pictures[start : start + size] for start in range(0, len(pictures), size)):
                    for picture, states in zip(some, self._compute(some, lacked), strict=True):
                        new = {(picture, one): state.clone() for one, state in zip(lacked, states, strict=True)}
                        self._states.update(new)
                        found |= new
            return torch.stack([found[pair] for pair in pairs])  # type: ignore[misc]

    def _compute(self, pictures: list[Picture], prefixes: Sequence[Symbols]) -> Tensor:
        """A search asks for one more word at a time, so the last tree goes on growing while it is of use."""
        tree, self._tree = self._tree, None  # a pass that fails leaves its tree half grown
        if tree is None or not tree.leads_to(pictures, prefixes):
            tree = _Tree(self, pictures, [*map(self._prompt, pictures)], self._after[-1])
        hidden = tree.grow(prefixes).cpu()
        self._tree = tree
        return torch.cat([hidden, self.logits(hidden).logsumexp(dim=2, keepdim=True)], dim=2)


class _Tree:
    """Prefixes that share one row of the language model for each picture. A mask lets each see only its ancestors."""

    def __init__(self, body: FrozenVLM, pictures: list[Picture], prompts: list[Layers], root: int) -> None:
        self._body = body
        self._pictures = pictures
        self._root = root
        self._cache = import_extra("transformers", "images").DynamicCache()
        for number, layer in enumerate(zip(*prompts, strict=True)):
            self._cache.update(*(torch.cat(halves) for halves in zip(*layer, strict=True)), number)
        self._start = self._cache.get_seq_length()
        self._lines: dict[Symbols, list[int]] = {}
        """The places of each prefix's ancestors, and last its own."""

    def leads_to(self, pictures: list[Picture], prefixes: Sequence[Symbols]) -> bool:
        fits = pictures == self._pictures and len(self._lines) * len(pictures) < _MOST_ROWS
        return fits and self._lines.keys().isdisjoint(prefixes)

    def grow(self, prefixes: Sequence[Symbols]) -> Tensor:
        """The last hidden layer `[pictures, prefixes, H]`."""
        first = self._start + len(self._lines)
        new = list[Symbols]()
        for prefix in prefixes:
            known = next((n for n in range(len(prefix), -1, -1) if prefix[:n] in self._lines), -1)
            for node in (prefix[:length] for length in range(known + 1, len(prefix) + 1)):
                self._lines[node] = [*(self._lines[node[:-1]] if node else ()), first + len(new)]
                new.append(node)
        mask = torch.full((len(new), first + len(new)), torch.finfo(torch.float32).min)
        mask[:, : self._start] = 0
        for row, node in zip(mask, new, strict=True):
            row[self._lines[node]] = 0
        n = len(self._pictures)
        device = self._body.device
        embeddings = self._body.embed([node[-1] if node else self._root for node in new]).expand(n, -1, -1)
        depths = torch.tensor([[self._start + len(node) for node in new]], device=device)
        hidden = self._body.run(embeddings, self._cache, mask.to(device).expand(n, 1, -1, -1), depths)
        return hidden[:, [self._lines[prefix][-1] - first for prefix in prefixes]]
