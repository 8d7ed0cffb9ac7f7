"""Training, validation and test items."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from egg_icc.data.combinations import HeldOutPairs, with_held_out_pairs
from egg_icc.data.items import Items
from egg_icc.data.rounds import DistinctItems
from egg_icc.data.shapes import as_items, distinct_values
from egg_icc.errors import InputError

PARTS = ("train", "val", "test")
_SHAPES_PER_TRAINING_ITEM = {"val": 0.2, "test": 0.1}  # 1000/200/100 (Table 1)
SHARE_OF_ALL = {"val": 50 / 510, "test": 85 / 510}  # 375/50/85 for CONCEPTS, and in proportion for other items


@dataclass(frozen=True, eq=False)
class Splits:
    """Items in three disjoint parts. `train`, `val` and `test` are float `[n, F]`.

    If the last two sizes are 0, nothing is held out, and all three parts are the training items.
    """

    all: Items
    """The training items, then the validation items, then the test items."""
    sizes: tuple[int, int, int]
    rows: np.ndarray = field(default_factory=lambda: np.arange(0))
    """Where each item stood before `split_items` ordered them."""
    source: str | None = None
    """The `unordered_digest`, if the items have since been scaled or thinned in a way that depends on the split."""

    @property
    def holds_out(self) -> bool:
        return any(self.sizes[1:])

    def rows_of(self, part: str) -> slice:
        place = PARTS.index(part) if self.holds_out else 0
        return slice(sum(self.sizes[:place]), sum(self.sizes[: place + 1]))

    def part(self, name: str, most: int | None = None) -> Items:
        """The items of `train`, `val` or `test`, or the first of them."""
        return self.all.take(self.rows_of(name)).take(slice(most))

    def frequencies_in(self, part: str) -> Tensor | None:
        return None if self.all.frequencies is None else self.all.frequencies[self.rows_of(part)]

    def with_held_out(self) -> "Splits":
        """For what is fitted after training. If nothing is held out, a tenth of the items validate and a tenth test."""
        tenth = len(self.all) // 10
        return self if self.holds_out else replace(self, sizes=(len(self.all) - 2 * tenth, tenth, tenth))

    @property
    def train(self) -> Tensor:
        return self.all.vectors[self.rows_of("train")]

    @property
    def val(self) -> Tensor:
        return self.all.vectors[self.rows_of("val")]

    @property
    def test(self) -> Tensor:
        return self.all.vectors[self.rows_of("test")]

    @property
    def parts(self) -> list[str]:
        """Each item's part."""
        return [part for part, size in zip(PARTS, self.sizes, strict=True) for _ in range(size)]

    def stored(self) -> dict[str, Any]:
        """The entries of a checkpoint that hold them."""
        return {"items": self.all.stored(), "sizes": list(self.sizes)}

    @classmethod
    def from_stored(cls, checkpoint: Mapping[str, Any]) -> "Splits":
        return cls(Items.from_stored(checkpoint["items"]), tuple(checkpoint["sizes"]))

    def digest(self) -> str:
        digest = hashlib.sha256(repr((self.sizes, self.all.widths)).encode())
        digest.update(self.all.vectors.contiguous().numpy().data)
        if self.all.frequencies is not None:
            digest.update(self.all.frequencies.numpy().tobytes())
        return digest.hexdigest()

    def unordered_digest(self) -> str:
        """The same for every split of the same items."""
        return self.source or unordered_digest(self.all.vectors)


def unordered_digest(rows: Tensor) -> str:
    digests = (hashlib.sha256((row + 0.0).tobytes()).digest() for row in rows.numpy())  # + 0.0 makes -0.0 equal to 0.0
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def split_items(items: Items, seed: int, least: int = 0, together: bool = False, distinct: bool = False) -> Splits:
    """Follow the items' own split. A part that it lacks is drawn from the training items, and has `least` or more.

    With `together`, items that have equal vectors are drawn as one, so no test item has a twin in training.
    If that would leave too few to train on, they are drawn singly, and `leak_warning` tells of it.
    With `distinct` too, equal items count once towards `least`, and too few are an error.
    """
    parts, notes = np.array(items.split or ["train"] * len(items), dtype="U5"), list(items.notes)
    sizes = {part: max(round(len(items) * share), least) for part, share in SHARE_OF_ALL.items() if part not in parts}
    order = np.random.default_rng(seed).permutation(len(items)) if sizes else np.arange(len(items))
    left = order[parts[order] == "train"]
    if sizes and len(left) < sum(sizes.values()) + least:
        wanted = " and ".join(f"{size} {part}" for part, size in sizes.items())
        raise InputError(
            f"{len(left)} items are too few to set aside {wanted} items and train on the rest; "
            f"add items, or lower --context_size (no split of them allows more than {len(items) // 3})"
        )
    kinds = _kinds(items.vectors)
    for part, size in reversed(sizes.items()):
        left, drawn = (
            _draw_together(left, size, kinds, least * distinct) if together else np.split(left, [len(left) - size])
        )
        if together and distinct and len(set(kinds[left])) < least:
            raise InputError(
                f"these {len(items):,} items are repeats of {kinds.max() + 1}, too few for a context of {least} "
                "distinct items in each part; add other items, lower --context_size, "
                "or test on known items with --equal_items anywhere"
            )
        if together and len(left) < max(least, 1):
            return split_items(items, seed, least, together=False)
        parts[drawn] = part
        if items.split:
            notes.append(f"the split has no {part} items, so {len(drawn)} were drawn from its training items")
    n_train, n_val, n_test = (int((parts == part).sum()) for part in PARTS)
    order = np.concatenate([order[parts[order] == part] for part in PARTS])
    return Splits(_in_order(items, order, notes), (n_train, n_val, n_test), order)


def unsplit(items: Items, seed: int) -> Splits:
    """All the items train, in an order in which the first few are a fair sample."""
    order = np.random.default_rng(seed).permutation(len(items))
    notes = [*items.notes, *["its own split is not followed, as --split is none"] * bool(items.split)]
    return Splits(_in_order(items, order, notes), (len(items), 0, 0), order)


def with_fewer_training_items(splits: Splits, n_train: int, seed: int, always: ArrayLike = ()) -> Splits:
    """A random `n_train` of the training items, with the same held-out items. More of them include the fewer.

    The rows in `always` are kept before any other.
    """
    if n_train > splits.sizes[0]:
        raise InputError(f"--n_train is {n_train:,}, but these items have only {splits.sizes[0]:,} for training")
    drawn = np.random.default_rng(seed).permutation(splits.sizes[0])
    kept = np.sort(drawn[np.argsort(~np.isin(drawn, always), kind="stable")][:n_train])
    order = np.concatenate([kept, np.arange(splits.sizes[0], len(splits.all))])
    notes = [*splits.all.notes, f"--n_train keeps {n_train:,} of the {splits.sizes[0]:,} training items"]
    sizes = (n_train, splits.sizes[1], splits.sizes[2])
    return Splits(_in_order(splits.all, order, notes), sizes, splits.rows[order], splits.unordered_digest())


def _in_order(items: Items, order: np.ndarray, notes: list[str]) -> Items:
    return replace(items.take(order), notes=notes)


def split_by_combinations(items: Items, seed: int, least: int, sizes: tuple[int, int, int] | None = None) -> Splits:
    """Each held-out item has a pair of values that no training item has. The items' own split must be such a one."""
    shares = {part: max(round(len(items) * share), least) for part, share in SHARE_OF_ALL.items()}
    wanted = dict(zip(PARTS[1:], sizes[1:], strict=True)) if sizes else shares
    parts, notes = np.array(items.split or ["train"] * len(items), dtype="U5"), items.notes
    training = items.vectors[parts == "train"]
    for part in sorted({*parts.tolist()} - {"train"}):
        held_out = items.vectors[parts == part]
        if count := int((~HeldOutPairs(training, held_out).are_in(held_out)).sum()):
            raise InputError(
                f"{count} of the {len(held_out)} {part} items of this file's own split have no pair of values "
                "that training lacks; leave out --split combinations, or remove the file's split"
            )
    if missing := {part: size for part, size in wanted.items() if part not in parts}:
        drawn = with_held_out_pairs(replace(items, vectors=training, names=[], split=None), missing, least, seed)
        parts[parts == "train"], notes = drawn.split, drawn.notes
    return split_items(replace(items, split=parts.tolist(), notes=notes), seed)


def _kinds(vectors: Tensor) -> np.ndarray:
    """A number for each item, equal for equal items."""
    return np.unique(DistinctItems(vectors).first_twin, return_inverse=True)[1]


def _draw_together(left: np.ndarray, size: int, kinds: np.ndarray, least_kinds: int) -> tuple[np.ndarray, np.ndarray]:
    """What remains of `left`, and `size` of its last items. If only whole kinds cannot make that number, a few more."""
    counts, chosen, missing = np.bincount(kinds[left]), list[int](), size
    order = list(dict.fromkeys(kinds[left[::-1]].tolist()))
    for kind in order:
        if counts[kind] <= missing:
            chosen.append(kind)
            missing -= counts[kind]
    others = sorted(set(order) - set(chosen), key=lambda kind: (counts[kind], kind))
    chosen += others[: max(bool(missing), least_kinds - len(chosen))]
    drawn = np.isin(kinds[left], chosen)
    return left[~drawn], left[drawn]


def leak_warning(vectors: Tensor, parts: list[str]) -> str | None:
    """Whether held-out items are training items under another name."""
    kinds, trains = _kinds(vectors), np.array(parts) == "train"
    if count := int(np.isin(kinds[~trains], kinds[trains]).sum()):
        return f"warning: {count:,} of {(~trains).sum():,} validation and test items equal a training item"
    return None


def shapes_sizes(n_train: int, halves: bool) -> tuple[int, int, int]:
    n_val, n_test = (round(n_train * share) for share in _SHAPES_PER_TRAINING_ITEM.values())
    return n_train * (2 if halves else 1), n_val, n_test


def split_shapes(n_train: int, n_attributes: int, n_values: int, seed: int, halves: bool = False) -> Splits:
    """With `halves`, each attribute's values are halved, and each half has `n_train` training items (section 5.2.1).

    The first half's training items come first. Validation and test items are from the first half.
    """
    sizes = shapes_sizes(n_train, halves)
    rng, first = np.random.default_rng(seed), n_values // 2 if halves else n_values
    if first < 2:
        raise InputError("--roles both halves each attribute's values, so --n_values must be at least 4")
    values = distinct_values(n_train + sum(sizes[1:]), n_attributes, first, rng)
    if halves:
        second = first + distinct_values(n_train, n_attributes, n_values - first, rng)
        values = np.concatenate([values[:n_train], second, values[n_train:]])
    return Splits(as_items(values, n_values), sizes)
