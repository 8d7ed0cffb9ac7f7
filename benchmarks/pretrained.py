"""The pretrained models of docs/recorded-games.md and docs/adaptation.md.

    python -m benchmarks.pretrained PART ... [--out DIR]

`EGG_ICC_DATA` names a folder with two others:

- `human_games/` has 72 photographs in `coco/`. `pictured_humans.csv` and `pictured_model_listens.csv` hold those games
  of Hawkins, Kwon, Sadigh and Goodman (2020) whose pictures are all among them.
- `tangrams/` has `games.csv`, with the games of Hawkins, Frank and Goodman (2020), beside their twelve pictures.

`pictured_humans` and tangram games 1 to 10 chose the settings, and the other games are for testing. Games that are in
`--out` already are not played again. Run `listening_speed` and `speaking_speed` each in a process of its own.
"""

import argparse
import os
import resource
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F

from benchmarks.adaptation import interval, play
from egg_icc.adaptation import RepeatedConfig
from egg_icc.adaptation.matcher import WEIGHTS, Matcher
from egg_icc.adaptation.models.pretrained import CAPTIONER, MATCHER, open_model
from egg_icc.data.readers.picture_files import named_pictures
from egg_icc.games.repeated.game import PairGame
from egg_icc.games.repeated.pictured_replay import PicturedReplay
from egg_icc.games.repeated.regressions import ablation_regression
from egg_icc.games.repeated.replay import targets_of
from egg_icc.games.repeated.trials import by_game, read_trials, recorded_trials

N_SPEAKER_GAMES = 10


def recorded(name: str, out: Path) -> dict[str, Path]:
    """The settings that replay a table of `human_games/`, or tangram games such as `tangrams_1_10`."""
    data = Path(os.environ["EGG_ICC_DATA"])
    if not name.startswith("tangrams"):
        return {"replay": data / "human_games" / f"{name}.csv", "images": data / "human_games" / "coco"}
    games = pd.read_csv(data / "tangrams" / "games.csv", keep_default_na=False)
    out.mkdir(parents=True, exist_ok=True)
    games[games["game"].between(*map(int, name.split("_")[1:]))].to_csv(out / f"{name}.csv", index=False)
    return {"replay": out / f"{name}.csv", "images": data / "tangrams"}


def weights(out: Path) -> None:
    """Fit the matcher's weights on the games that are kept for choosing settings."""
    pretrained, heard = open_model(MATCHER), []
    for name in ("pictured_humans", "tangrams_1_10"):
        files = recorded(name, out)
        for number, trials in enumerate(by_game(recorded_trials(files["replay"])[0]).values()):
            paths = named_pictures(files["images"], names := targets_of(trials), name)
            matcher, context = (
                Matcher(pretrained.model),
                torch.stack([*pretrained.items([*paths.values()], True).values()]),
            )
            for trial in (trial for trial in trials if trial.message):
                heard.append((name, number % 3, matcher.cues(trial.message, context), names.index(trial.target)))
                matcher.update(trial.message, context, names.index(trial.target))

    def fit(rows: list[tuple]) -> torch.Tensor:
        rows, fitted = [row for row in rows if row[2].shape[1] > 1], torch.zeros(len(WEIGHTS), requires_grad=True)
        cues = torch.nn.utils.rnn.pad_sequence([row[2] for row in rows], batch_first=True)
        absent = torch.arange(cues.shape[1]) >= torch.tensor([len(row[2]) for row in rows])[:, None]
        targets = torch.tensor([row[3] for row in rows])
        optimizer = torch.optim.LBFGS([fitted], max_iter=200, line_search_fn="strong_wolfe")

        def loss() -> torch.Tensor:
            optimizer.zero_grad()
            value = F.cross_entropy((cues @ fitted).masked_fill(absent, -1e9), targets)
            value.backward()
            return value

        optimizer.step(loss)
        return fitted.detach()

    print({name: round(weight, 2) for name, weight in zip(WEIGHTS, fit(heard).tolist(), strict=True)})
    without = [fit([row for row in heard if row[1] != fold]) for fold in range(3)]
    for name in ("pictured_humans", "tangrams_1_10"):
        right = [
            int((cues @ without[fold] if cues.shape[1] > 1 else cues).argmax()) == target
            for source, fold, cues, target in heard
            if source == name
        ]
        print(f"{name}, with weights from the other two thirds of the games: {statistics.mean(right):.3f}")


def overall(games: Callable[[str], np.ndarray], n_items: int = 4) -> None:
    """In the first repetition the bag of words is drawn to pictures that have been named, so there it guesses."""
    scores = {name: games(f"{name}correct") for name in ("", "frozen_", "bag_of_words_", "recorded_")}
    scores["bag_of_words_"][:, 0] = 1 / n_items
    for name, values in scores.items():
        print(f"  {name + 'correct':22}all: {interval(values.mean(axis=1))}   first: {interval(values[:, 0])}")
    print(f"  lead over the bag of words: {interval((scores[''] - scores['bag_of_words_']).mean(axis=1))}")


def matcher(out: Path) -> None:
    for name in ("pictured_humans", "pictured_model_listens", "tangrams_11_20"):
        overall(play(out / f"matcher-{name}", model=MATCHER, **recorded(name, out)), 12 if "tangrams" in name else 4)


def captioner(out: Path) -> None:
    for name in ("pictured_humans", "pictured_model_listens"):
        overall(play(out / f"captioner-{name}", model=CAPTIONER, **recorded(name, out)))


def captioner_on_tangrams(out: Path) -> None:
    overall(play(out / "captioner-tangrams_11_20", model=CAPTIONER, **recorded("tangrams_11_20", out)), 12)


def listener_ablations(out: Path) -> None:
    variants = {"full": {}} | {name: {"ablate": name} for name in ("kl", "contrastive", "rehearsal", "augmentation")}
    conditions = {}
    for name, settings in (variants | {"pooled tokens": {"pooling": "tokens"}}).items():
        folder = out / f"captioner-pictured_model_listens{f'-{name}' if settings else ''}"
        games = play(folder, model=CAPTIONER, **recorded("pictured_model_listens", out), **settings)
        print(f"  all repetitions: {interval(games('correct').mean(axis=1))}")
        conditions[name] = read_trials(folder / "trials.csv")
    for effect in ablation_regression(conditions).effects:
        print("{:20}{:.2f} [{:.2f}, {:.2f}]".format(effect.term, effect.estimate, *effect.interval))


def speaker(out: Path) -> None:
    """The matcher listens, and adapts too."""
    images = recorded("pictured_humans", out)["images"]
    shared = {"model": CAPTIONER, "images": images, "role": "speaker", "contexts": "simple", "n_games": N_SPEAKER_GAMES}
    variants = {"full": {}, "no-sub-phrases": {"ablate": "augmentation"}, "pooled-tokens": {"pooling": "tokens"}}
    for name, settings in (variants | {"length-cost": {"ablate": "augmentation", "length_penalty": 1.0}}).items():
        games = play(out / f"speaker-{name}", **shared, **settings)
        print(f"  accuracy in all repetitions: {interval(games('correct').mean(axis=1))}")


def speaker_overlap(out: Path) -> None:
    """It follows the targets of people's games in challenging contexts, and adapts after every trial."""
    shared = {"model": CAPTIONER, "role": "speaker", "always_adapt": True, "n_games": N_SPEAKER_GAMES}
    full, ablated = (
        play(out / f"overlap-{ablate}", **shared, **recorded("pictured_humans", out), ablate=ablate)("overlap")
        for ablate in ("none", "contrastive")
    )
    print(f"  the contrastive term lowers the last overlap by {interval((ablated - full)[:, -1])}")


def _speed(out: Path, **settings: object) -> None:
    """Whole trials of two recorded games on two threads, with nothing cached but the encoded pictures."""
    torch.set_num_threads(2)
    replay = PicturedReplay(RepeatedConfig(**recorded("pictured_humans", out), **settings))
    times = []
    for name, trials in list(by_game(recorded_trials(replay.config.replay)[0]).items())[:2]:
        names = targets_of(trials)
        game = PairGame(name, names, *replay.set_up(name, names)[:2], replay.config, seed=0)
        for was in trials:
            start, target = time.perf_counter(), names.index(was.target)
            if replay.config.role == "listener":
                game.learn(game.record(target, was.message, game.listen(was.message)))
            else:
                game.learn(game.record(target, game.speak(target), target))
            times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"a trial: median {np.median(times):.2f} s, mean {np.mean(times):.2f} s, longest {max(times):.2f} s")
    print(f"peak memory: {peak:.2f} GB")


def matcher_speed(out: Path) -> None:
    _speed(out, model=MATCHER)


def listening_speed(out: Path) -> None:
    _speed(out, model=CAPTIONER)


def speaking_speed(out: Path) -> None:
    _speed(out, model=CAPTIONER, role="speaker")


_SCORES = weights, matcher, captioner, captioner_on_tangrams, listener_ablations, speaker, speaker_overlap
PARTS = {part.__name__: part for part in (*_SCORES, matcher_speed, listening_speed, speaking_speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--out", type=Path, default=Path("runs/pretrained"))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for part in arguments.parts:
        PARTS[part](arguments.out)
