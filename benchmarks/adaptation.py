"""The measurements in docs/adaptation.md: `python -m benchmarks.adaptation PART ... [--out DIR]`.

Games that are in the folder already are not played again.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from egg_icc import Config, train
from egg_icc.adaptation import PartnerAdapter, RepeatedConfig, embedded_world, play_repeated
from egg_icc.adaptation.models.pretraining import N_EPOCHS, cached_captioner
from egg_icc.games.repeated.partners import SimulatedSpeaker
from egg_icc.games.repeated.regressions import bootstrap
from egg_icc.games.repeated.trials import measure, read_trials
from tests.adaptation.coco import export_coco
from tests.adaptation.twins import PlainAdapter


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def speed(out: Path) -> None:
    """One game's updates, ours and the plain twin's in turn, so that a change in the machine's load meets both."""
    world, config, generator = embedded_world(), RepeatedConfig(), np.random.default_rng(0)
    captioner = cached_captioner(world.domain, world.captions[: world.n_pretraining], N_EPOCHS, "auto")
    items = world.draw_context("challenging", generator)
    context = world.features[items]
    speaker = SimulatedSpeaker([world.captions[item] for item in items], config.private_words, generator)
    ours, plain = PartnerAdapter(captioner, world.domain), PlainAdapter(captioner, world.domain, context, config)
    print(f"first update, with its one-time set-up: {seconds(ours.fresh(1).update, 'a star', context, 0):.2f} s")
    rows = []
    for trial in range(24):
        target = trial % 4
        message = speaker.speak(target, trial // 4 + 1)
        rest = seconds(ours.listen, message, context), seconds(ours.speak, context[target])
        rows.append((seconds(ours.update, message, context, target), seconds(plain.update, message, target), *rest))
    fast, slow, listening, speaking = map(statistics.median, zip(*rows, strict=True))
    ratios = sorted(row[1] / row[0] for row in rows)
    print(f"update: {fast:.3f} s against {slow:.3f} s for the plain twin")
    print(f"ratio: {statistics.median(ratios):.1f} ({ratios[0]:.1f} to {ratios[-1]:.1f})")
    print(f"listening: {1000 * listening:.1f} ms, beam search: {1000 * speaking:.1f} ms")


def interval(per_game: np.ndarray) -> str:
    return "{:.3f} [{:.3f}, {:.3f}]".format(*(float(part[0]) for part in bootstrap(per_game[:, None])))


def play(folder: Path, **settings: object) -> Callable[[str], np.ndarray]:
    result = play_repeated(RepeatedConfig(**settings, out=folder, resume=True))
    trials = read_trials(folder / "trials.csv")
    print(f"\n{folder.name}: {result['n_games']} games")
    for name in ("correct", *(f"{name}_correct" for name in result["baselines"]), "words", "overlap", "forgetting"):
        values = measure(trials, name)
        if not np.isnan(values[:, -1]).all():
            means = " ".join(f"{mean:6.3f}" for mean in bootstrap(values)[0])
            print(f"  {name:22}{means}   last: {interval(values[:, -1])}")
    return lambda name: measure(trials, name)


def listener(out: Path) -> None:
    play(out / "listener")
    play(out / "listener-no-kl", ablate="kl")


def speaker(out: Path) -> None:
    play(out / "speaker", role="speaker", contexts="simple")
    play(out / "speaker-no-augmentation", role="speaker", contexts="simple", ablate="augmentation")


def contrastive(out: Path) -> None:
    shared = {"role": "speaker", "always_adapt": True}
    ablated = play(out / "pragmatic-no-contrastive", **shared, ablate="contrastive")("overlap")
    for name, weight in (("pragmatic", 0.1), ("pragmatic-stronger", 0.3)):
        full = play(out / name, **shared, contrastive_weight=weight)("overlap")
        print(f"  at weight {weight} the term lowers the last overlap by {interval((ablated - full)[:, -1])}")


def replay(out: Path) -> None:
    games = play(out / "replay", replay=Path(os.environ["EGG_ICC_DATA"]) / "human_games" / "model_listens.csv")
    later = {name: games(name)[:, 1:].mean(axis=1) for name in ("correct", "bag_of_words_correct", "recorded_correct")}
    for name, values in later.items():
        print(f"  {name} in repetitions 2 to 6: {interval(values)}")
    print(f"  lead over the bag of words: {interval(later['correct'] - later['bag_of_words_correct'])}")


def stranger(out: Path) -> None:
    runs = [train(Config(recipe="plus", random_seed=seed, out=out / f"pair-{seed}", resume=True)) for seed in (1, 2)]
    play(out / "stranger", agent=runs[0].folder, stranger=runs[1].folder)


def pictures(out: Path) -> None:
    captions = out / "scenes" / "captions.json"
    if not captions.exists():
        export_coco(embedded_world(), captions.parent, 240)
    play(out / "pictures", captions=captions, n_games=10)


PARTS = {part.__name__: part for part in (speed, listener, speaker, contrastive, replay, stranger, pictures)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--out", type=Path, default=Path("runs/adaptation"))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for part in arguments.parts:
        PARTS[part](arguments.out)
