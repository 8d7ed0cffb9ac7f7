"""The attributes and messages in the tensors that an EGG game logs, which come with no names and no layout."""

from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor

from egg_icc.data.items import value_codes
from egg_icc.errors import InputError

MeaningRows = Sequence[int] | str | None
"""Of an input `[B, K, F]`: some of its K rows, counted from 0, or `"all"`."""

_MIN_EXPECTED_OVERLAPS = 5  # independent flags then never meet in under 1% of samples


class UnknownLayout(InputError):
    """The input can be read in several ways. The `answer` settles it, if the user gives it as `option`."""

    def __init__(self, question: str, option: str, answer: list[int]) -> None:
        super().__init__(f"{question} Say it to analyse, as in --{option} {' '.join(map(str, answer))}")
        self.question = question
        self.option = option
        self.answer = answer


def meaning_vectors(inputs: Tensor, rows: MeaningRows = None) -> tuple[Tensor, str]:
    """`[n, F]`: what each message is about, without distractors and copies of the target. And a note on it."""
    is_pictures = inputs.dim() == 4 and not _is_binary(inputs).all()
    if inputs.dim() < 3 or (is_pictures and rows is None):
        if rows not in (None, "all"):
            raise InputError(f"sender_input has the shape {[*inputs.shape]}, so there are no rows to choose from")
        return inputs.reshape(len(inputs), -1), ""
    n_rows = inputs.shape[1]
    chosen = range(n_rows) if rows is None or rows == "all" else rows
    if not chosen or not all(isinstance(row, int) and -n_rows <= row < n_rows for row in chosen):
        raise InputError(f"the meaning's rows must be 'all' or numbers from 0 to {n_rows - 1}, not {rows}")
    meaning = inputs[:, [*chosen]].flatten(2)
    if len(chosen) > 1 and (meaning == meaning[:, :1]).all():
        return meaning[:, 0], f"one of {len(chosen)} equal rows, "
    if rows is None and n_rows > 1:
        question = f"sender_input has {n_rows} rows a round, and some may be distractors: which are the meaning?"
        raise UnknownLayout(question, "meaning_rows", [0])
    return meaning.flatten(1), f"{len(chosen)} of {n_rows} rows, "


def read_layout(inputs: Tensor, widths: Sequence[int] | None, rows: MeaningRows = None) -> tuple[list[Tensor], str]:
    """Each attribute's values `[n]`, and a note on how they were read. `widths` are those of the attributes' blocks.

    >>> inputs = torch.tensor([[1, 0, 0, 1], [0, 1, 0, 1], [0, 0, 1, 0], [1, 0, 0, 0]])
    >>> read_layout(inputs, None)[1]
    '1 one-hot block of 3, then 1 flag'
    """
    if widths and rows is None and sum(widths) == inputs[0].numel():
        rows = "all"
    vectors, note = meaning_vectors(inputs, rows)
    if not widths or sum(widths) != vectors.shape[1]:
        n_copies = _count_copies(vectors)
        vectors = vectors[:, : vectors.shape[1] // n_copies]
        note += f"one of {n_copies} equal parts, " if n_copies > 1 else ""
    if widths and (min(widths) < 1 or sum(widths) != vectors.shape[1]):
        found = f"add up to {sum(widths)}, but sender_input has {vectors.shape[1]}"
        raise InputError(f"the attributes' widths {found if min(widths) > 0 else 'must be at least 1'}")
    blocks = vectors.split([*(widths or _find_widths(vectors))], dim=1)
    if widths:
        return [_given_values(block) for block in blocks], note + _describe(blocks)
    return [block[:, 0] if block.shape[1] == 1 else _given_values(block) for block in blocks], note + _describe(blocks)


def logged_messages(message: Tensor, lengths: object) -> tuple[list[list[float]], bool]:
    """Each round's symbols up to its logged length, or its vector if continuous. And whether 0 ends a message."""
    if message.is_floating_point() and message.dim() > 1 and message.shape[-1] > 1 and message.min() > -1e-4:
        totals = message.float().sum(dim=-1)
        is_masked = (totals == 0) & (message.dim() > 2)
        if (((totals - 1).abs() < 0.01) | is_masked).all():
            message = message.argmax(dim=-1)
    message = message.reshape(len(message), -1)
    if (message.double() % 1).any():
        return message.tolist(), False
    said = message.long().tolist()
    # A relaxed speaker has only expected lengths, which are not whole.
    if not isinstance(lengths, Tensor) or lengths.shape != (len(said),) or (lengths % 1).any():
        return said, lengths is not None
    said = [symbols[: int(length)] for symbols, length in zip(said, lengths.tolist(), strict=True)]
    return said, not any(0 in symbols[:-1] for symbols in said) and max(map(len, said)) > 1


def _given_values(block: Tensor) -> Tensor:
    if block.shape[1] == 1 or not _is_binary(block).all():
        return value_codes(block.float())
    if block.sum(dim=1).max() > 1:
        raise InputError(f"a block of {block.shape[1]} holds several ones; give each flag a width of 1")
    return torch.where(block.any(dim=1).bool(), block.float().argmax(dim=1), block.shape[1])  # blank is a value too


def _count_copies(vectors: Tensor) -> int:
    """How many times every row repeats one vector, as a flattened set of equal targets does."""
    width = vectors.shape[1]
    for size in range(2, width // 2 + 1):
        if width % size == 0 and torch.equal(vectors[:, size:], vectors[:, :-size]):
            return width // size
    return 1


def _find_widths(vectors: Tensor) -> list[int]:
    """A one-hot block is a run of 0/1 columns with exactly one 1 in every row. Any other column stands alone."""
    is_binary = _is_binary(vectors).all(dim=0).tolist()
    widths: list[int] = []
    start = 0
    while start < vectors.shape[1]:
        end, filled = _exclusive_run(vectors, is_binary, start)
        if not filled.all() and _is_no_accident(vectors[:, start:end]):
            question = (
                f"columns {start} to {end - 1} of sender_input never hold two ones, but sometimes none: "
                "are they flags, or one attribute that may be blank?"
            )
            raise UnknownLayout(question, "widths", _exclusive_widths(vectors, is_binary))
        widths.append(end - start if filled.all() else 1)
        start += widths[-1]
    return widths


def _exclusive_run(vectors: Tensor, is_binary: list[bool], start: int) -> tuple[int, Tensor]:
    """Where the 0/1 columns from `start` on stop excluding each other, and which rows have a 1 among them."""
    filled = torch.zeros(len(vectors), dtype=torch.bool)
    end = start
    while end < len(is_binary) and is_binary[end] and not (filled & (vectors[:, end] == 1)).any():
        filled |= vectors[:, end] == 1
        end += 1
    return end, filled


def _exclusive_widths(vectors: Tensor, is_binary: list[bool]) -> list[int]:
    widths: list[int] = []
    while sum(widths) < len(is_binary):
        start = sum(widths)
        widths.append(max(_exclusive_run(vectors, is_binary, start)[0] - start, 1))
    return widths


def _is_no_accident(run: Tensor) -> bool:
    """Whether columns that exclude each other are too often 1 to be sparse features, or independent flags."""
    shares = run.double().mean(dim=0)
    expected_overlaps = len(run) * (shares.sum() ** 2 - (shares**2).sum()) / 2
    return bool(shares.sum() >= 0.5 and expected_overlaps >= _MIN_EXPECTED_OVERLAPS)


def _describe(blocks: Sequence[Tensor]) -> str:
    def kind(block: Tensor) -> tuple[str, str]:
        if block.shape[1] > 1:
            return "one-hot block", f" of {block.shape[1]}"
        return "flag" if _is_binary(block).all() else "number", ""

    parts = []
    for (noun, size), alike in groupby(blocks, kind):
        count = len([*alike])
        parts.append(f"{count:,} {noun}{'s' if count > 1 else ''}{size}")
    return ", then ".join(parts[:8]) + (", and so on" if len(parts) > 8 else "")


def _is_binary(values: Tensor) -> Tensor:
    return (values == 0) | (values == 1)
