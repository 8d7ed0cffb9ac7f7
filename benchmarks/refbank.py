"""The listeners of docs/recorded-games.md: `python -m benchmarks.refbank PART ... --matcher FILE [--out DIR]`.

It needs `egg-icc download refbank`, the file that `egg-icc fit-matcher` made of that, and `tangrams/` under
`EGG_ICC_DATA`. Games that are in `--out` already are not played again.

Games that a study excluded take no part. That leaves 164 of `boyce2024_interaction` and 132 odd ones of
`eliav2023_semantic` to learn from. Four games of the latter are left out, as Refbank lacks one of their pictures.
Each table also has a row for each repetition and partner, and for the trials that people answered in time.
"""

import argparse
import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from tabulate import tabulate

from benchmarks.pretrained import recorded
from egg_icc.adaptation import RepeatedConfig
from egg_icc.adaptation.experience import Experience, Said
from egg_icc.adaptation.models.pretrained import MATCHER
from egg_icc.data.refbank import refbank_folder
from egg_icc.games.repeated.pictured_replay import PicturedReplay
from egg_icc.games.repeated.regressions import bootstrap
from egg_icc.store.files import read_tensors

LISTENERS = {"correct": "adapting", "frozen_correct": "frozen", "bag_of_words_correct": "bag of words"}
LISTENERS |= {"recorded_correct": "people"}
RESPECT, SEMANTIC = (
    refbank_folder() / "harmonized_data" / name for name in ("hawkins2021_respect", "eliav2023_semantic")
)


class Games(PicturedReplay):
    """Forgetting is not measured: a matcher's memory of one picture cannot touch another."""

    def _probe(self, name: str, names: list[str]) -> None:
        return None

    def is_known(self, name: str) -> bool:
        experience = getattr(self._pretrained.model, "experience", None)
        return experience is not None and bool(experience.recognise(self._context([name]))[0])

    def forget_figures(self) -> None:
        """The same weights, but nothing that was said of these games' figures."""
        model, stored = self._pretrained.model, read_tensors(Path(self.config.model))
        figures, said = stored["figures"], Said(**stored["said"])
        nearest = (self._context([*self._paths]) @ figures.T).argmax(dim=1)
        model = dataclasses.replace(model, experience=Experience(figures, said.of(~torch.isin(said.figures, nearest))))
        self._pretrained = dataclasses.replace(self._pretrained, model=model)


def play(path: Path, prepare: Callable[[Games], None] | None = None, **settings: object) -> pd.DataFrame:
    """A row for each trial. In the first repetition the bag of words is drawn to what was named, so it guesses."""
    if not path.exists():
        games, rows = Games(RepeatedConfig(**settings, quiet=True)), []
        print(*games.notes, sep="\n")
        if prepare:
            prepare(games)
        for name in games.games:
            pair, named = games.pairs[name], set()
            for was, trial in zip(pair.trials, games.play(name), strict=True):
                row = {column: getattr(trial, column) for column in (*LISTENERS, "repetition")}
                if trial.repetition == 1:
                    row["bag_of_words_correct"] = 1 / len(was.options or pair.items)
                row |= {"seen": games.is_known(was.target), "new": was.target not in named}
                rows.append({key: value if value is None else float(value) for key, value in row.items()})
                rows[-1] |= {"game": pair.game, "answered": bool(was.message) and None not in was.choices}
                rows[-1] |= {"stage": pair.name.partition(", stage ")[2] or 1}
                named.add(was.target)
        pd.DataFrame(rows).to_csv(path, index=False)
    return pd.read_csv(path)


def show(title: str, trials: pd.DataFrame) -> None:
    def interval(values: pd.Series) -> str:
        mean, low, high = 100 * np.ravel(bootstrap(values.to_numpy(float)[:, None], [*trials["game"][values.index]]))
        return f"{mean:.1f} [{low:.1f}, {high:.1f}]"

    seen, new = trials["seen"] == 1, trials["new"] == 1
    parts = {"all": trials} | {f"repetition {n:.0f}": some for n, some in trials.groupby("repetition")}
    if trials["stage"].nunique() > 1:
        parts |= {f"partner {n}": some for n, some in trials.groupby("stage")}
    if seen.any() and not seen.all():
        parts |= {"seen": trials[seen], "unseen": trials[~seen]}
        parts |= {"seen, first mention": trials[seen & new], "unseen, first mention": trials[~seen & new]}
    parts["answered in time"] = trials[trials["answered"]]
    rows = [
        [name, len(some), *(interval(some[column]) for column in LISTENERS)]
        + [interval(some["correct"] - some["recorded_correct"])]
        for name, some in parts.items()
    ]
    print(f"\n{title}: {trials['game'].nunique()} games, {seen.mean():.0%} of targets seen in other games")
    print(tabulate(rows, ["", "trials", *LISTENERS.values(), "adapting less people"], "github"), flush=True)


def _with_and_without(name: str, out: Path, **settings: object) -> None:
    show(name, play(out / f"{name}.csv", **settings))
    show(f"{name}, as unseen figures", play(out / f"{name}-unseen.csv", Games.forget_figures, **settings))


def choosing(out: Path, matcher: Path) -> None:
    show("tangrams 1 to 10", play(out / "choosing.csv", model=matcher, **recorded("tangrams_1_10", out)))


def tangrams(out: Path, matcher: Path) -> None:
    _with_and_without("tangrams", out, model=matcher, **recorded("tangrams_11_20", out))


def respect(out: Path, matcher: Path) -> None:
    _with_and_without("respect", out, model=matcher, replay=RESPECT)


def semantic(out: Path, matcher: Path) -> None:
    """The replay leaves out the odd games, which the matcher has learnt from."""
    show("semantic", play(out / "semantic.csv", model=matcher, replay=SEMANTIC))


def plain(out: Path, matcher: Path) -> None:
    """SigLIP is slow, so the plain matcher hears only the scored games with the lowest ids, beside the experienced."""
    for source, n_games in ((RESPECT, 4), (SEMANTIC, 8)):
        scored = pd.read_csv(out / f"{source.name.partition('_')[2]}.csv")
        games, folder = sorted({*scored["game"]})[:n_games], out / source.name
        folder.mkdir(exist_ok=True)
        trials = pd.read_csv(source / "trials.csv").query(f"game_id in {games}")
        for name in ("trials", "messages", "choices"):
            rows = pd.read_csv(source / f"{name}.csv")
            rows[rows["trial_id"].isin(trials["trial_id"])].to_csv(folder / f"{name}.csv", index=False)
        settings = {"model": MATCHER, "replay": folder, "images": refbank_folder() / "image_data" / "images"}
        show(f"{source.name}, plain matcher", play(out / f"{source.name}-plain.csv", **settings))
        show(f"{source.name}, experienced matcher", scored[scored["game"].isin(games)])


PARTS = {part.__name__: part for part in (choosing, tangrams, respect, semantic, plain)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--matcher", type=Path, required=True)
    parser.add_argument("--out", type=Path, default=Path("runs/refbank"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    for part in arguments.parts:
        PARTS[part](arguments.out, arguments.matcher)
