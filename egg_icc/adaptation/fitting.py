"""`egg-icc fit-matcher`: an experienced matcher, from people's recorded games."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from egg_icc.adaptation.experience import Experience, Said
from egg_icc.adaptation.experienced import (
    Cues,
    Experienced,
    ExperiencedMatcher,
    Judge,
    signature,
)
from egg_icc.adaptation.models.pretrained import device_for
from egg_icc.adaptation.models.senses import PICTURE_MODEL, TEXT_MODEL, open_senses
from egg_icc.data.readers.picture_files import named_pictures, picture_folder, pictures_beside
from egg_icc.data.readers.recorded import read_recorded
from egg_icc.data.readers.recorded_games import RecordedPair
from egg_icc.data.refbank import refbank_folder
from egg_icc.errors import InputError
from egg_icc.store.files import write_tensors

N_FOLDS = 5
MAX_FIGURES = 2000  # the Gaussian process takes their number cubed
_TRIALS_TO_WEIGH = 4000  # the first of each source: ample for 123 weights, and no source drowns another
_WEIGHT_DECAY = 2e-4
_N_ITERATIONS = 80


@dataclass(frozen=True)
class _Source:
    name: str
    pairs: list[RecordedPair]
    paths: dict[str, Path]


def _read(name: str, images: str | None, columns: str | None, encoding: str | None, odd_only: bool = False) -> _Source:
    recording = read_recorded(name, columns, encoding)
    print(f"{name}: {recording.note}", file=sys.stderr)
    if not (folder := images or pictures_beside(name)):
        raise InputError(f"{name} comes without pictures; give --images")
    pairs = [pair for pair in recording.pairs if not odd_only or int(pair.game) % 2]
    names = sorted({item for pair in pairs for item in pair.items})
    return _Source(name, pairs, named_pictures(picture_folder(folder), names, name))


def _from_the_download() -> list[_Source]:
    """The other games of Refbank are kept for scoring."""
    groups, figures = (
        refbank_folder() / "harmonized_data" / name for name in ("boyce2024_interaction", "eliav2023_semantic")
    )
    if not all((folder / "trials.csv").is_file() for folder in (groups, figures)):
        raise InputError("run `egg-icc download refbank` first, or name recorded games of your own")
    return [_read(str(groups), None, None, None), _read(str(figures), None, None, None, odd_only=True)]


def fit_matcher(
    games: Sequence[str],
    out: str | Path,
    images: str | None = None,
    picture_model: str | None = None,
    text_model: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
) -> None:
    """Store the matcher in `out`. Its judge is fitted on games that are each heard with the other folds' experience."""
    if (out := Path(out).expanduser()).exists() or not out.parent.is_dir():
        raise InputError(f"cannot write the matcher to {out}; give a new file's name, in a folder that exists")
    if not games and (images or columns or encoding):
        raise InputError("--images, --columns and --encoding are for games that you name; give GAMES, or drop them")
    sources = [_read(name, images, columns, encoding) for name in games] or _from_the_download()
    if len(paths := [*dict.fromkeys(path for source in sources for path in source.paths.values())]) > MAX_FIGURES:
        raise InputError(f"these games have {len(paths):,} pictures, but the limit is {MAX_FIGURES:,}")
    models = {"picture_model": picture_model or PICTURE_MODEL, "text_model": text_model or TEXT_MODEL}
    models = {kind: str(Path(name).resolve()) if Path(name).is_dir() else name for kind, name in models.items()}
    senses = open_senses(**models, device=device_for(no_cuda=False), quiet=False)
    items = senses.encoder.features(paths)
    pairs = [
        (source, pair)
        for source in sources
        for pair in source.pairs
        if all(source.paths[name] in items for name in pair.items) and any(trial.message for trial in pair.trials)
    ]
    numbers = {game: n for n, game in enumerate(dict.fromkeys((source.name, pair.game) for source, pair in pairs))}
    if len(numbers) < N_FOLDS:
        raise InputError(f"this needs {N_FOLDS} games that have messages and all their pictures, not {len(numbers)}")
    n_lacking = sum(len(source.pairs) for source in sources) - len(pairs)
    print(f"learning from {len(pairs):,} pairs; {n_lacking:,} more lack a picture or any message", file=sys.stderr)

    places = {path: place for place, path in enumerate(items)}
    figures = torch.stack([*items.values()])
    rows = [
        (trial.message, places[source.paths[trial.target]], number)
        for number, (source, pair) in enumerate(pairs)
        for trial in pair.trials
        if trial.message
    ]
    messages = [row[0] for row in rows]
    said = Said(messages, senses.read(messages, quiet=False), *torch.tensor([row[1:] for row in rows]).T)
    folds = torch.tensor([numbers[source.name, pair.game] % N_FOLDS for source, pair in pairs])
    without = [
        Experienced(senses, Experience(figures, said.of(folds[said.pairs] != fold)), Judge()) for fold in range(N_FOLDS)
    ]

    def heard(wanted: _Source) -> Iterator[tuple[Cues, int]]:
        for (source, pair), fold in zip(pairs, folds.tolist(), strict=True):
            matcher = ExperiencedMatcher(without[fold])
            for trial in (trial for trial in pair.trials if trial.message) if source is wanted else ():
                options = trial.options or pair.items
                context = torch.stack([items[source.paths[name]] for name in options])
                yield matcher.cues(trial.message, context), options.index(trial.target)
                matcher.update(trial.message, context, options.index(trial.target))

    judge = _fitted([trial for source in sources for trial in islice(heard(source), _TRIALS_TO_WEIGH)])
    learnt = {"figures": figures, "said": said._asdict(), "weights": dict(judge.state_dict())}
    known = {"fingerprint": senses.fingerprint, "learnt_from": [signature(pair) for _, pair in pairs]}
    write_tensors(out, models | learnt | known)


def _fitted(trials: list[tuple[Cues, int]]) -> Judge:
    """By the likelihood of each trial's target among its options."""
    cues, targets = zip(*trials, strict=True)
    batch = Cues(*(pad_sequence([*part], batch_first=True) for part in zip(*cues, strict=True)))
    absent = torch.arange(batch.is_named.shape[1]) >= torch.tensor([len(one.is_named) for one in cues])[:, None]
    judge = Judge()
    optimizer = torch.optim.LBFGS(judge.parameters(), max_iter=_N_ITERATIONS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        decay = _WEIGHT_DECAY * sum(weights.square().sum() for weights in judge.parameters())
        (value := F.cross_entropy(judge(batch).masked_fill(absent, -1e9), torch.tensor(targets)) + decay).backward()
        return value

    optimizer.step(loss)
    return judge
