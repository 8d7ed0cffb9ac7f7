"""The paper's question, asked of EGG's own games. Needs EGG.

    python -m benchmarks.zoo --out runs/zoo.jsonl

Each game runs through its own training script. This adds to the script, in memory, the lines that a user would add
before the optimiser is built. A run that is in `--out` already is not repeated.
"""

import argparse
import ast
import contextlib
import importlib.util
import io
import itertools
import json
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from egg import core

CONDITIONS = {
    "stock": None,
    "baseline": {"constraint": "baseline"},
    "self-play": {"constraint": "self-play"},
    "shared": {"constraint": "shared"},
    "symmetric": {"constraint": "symmetric"},
    "self-play and imitation": {"constraint": "self-play", "imitation": 1.0},
}
NO_EARLY_STOP = "--early_stopping_thr=2"  # so that every condition trains equally long
GRUS = "--sender_cell=gru --receiver_cell=gru --sender_hidden=64 --receiver_hidden=64"


def reconstruction_files(folder: Path) -> list[str]:
    items = np.array(list(itertools.product(range(5), repeat=2)))
    np.savetxt(folder / "train.txt", np.tile(items, (256, 1)), "%d")
    np.savetxt(folder / "test.txt", items, "%d")
    return [f"--train_data={folder / 'train.txt'}", f"--validation_data={folder / 'test.txt'}"]


def discrimination_files(folder: Path) -> list[str]:
    items = [" ".join(map(str, values)) for values in itertools.product(range(5), repeat=3)]
    rng = np.random.default_rng(0)
    for name, n_rounds in (("train", 3200), ("test", 960)):
        rounds = [[*rng.choice(items, 5, replace=False), str(rng.integers(5))] for _ in range(n_rounds)]
        (folder / f"{name}.txt").write_text("".join(" . ".join(parts) + "\n" for parts in rounds))
    return [f"--train_data={folder / 'train.txt'}", f"--validation_data={folder / 'test.txt'}"]


class MadeUpPictures(torch.utils.data.Dataset):
    """In place of the signal game's ImageNet features: 20 kinds, each 20 noisy copies of a random direction."""

    def __init__(self, root: str) -> None:
        generator = torch.Generator().manual_seed(0)
        kinds = torch.randn(20, 1, 4096, generator=generator)
        pictures = kinds + torch.randn(20, 20, 4096, generator=generator)
        self.vectors = torch.nn.functional.normalize(pictures.flatten(0, 1), dim=1)
        self.obj2id = {kind: {"ims": list(range(20 * kind, 20 * kind + 20))} for kind in range(20)}

    def __getitem__(self, rows: Any) -> tuple[torch.Tensor, Any]:
        return self.vectors[rows], rows

    def __len__(self) -> int:
        return len(self.vectors)


@dataclass(frozen=True)
class ZooGame:
    script: str
    flags: str
    chance: float
    write_files: Callable[[Path], list[str]] = lambda _: []
    tie: dict[str, str] = field(default_factory=dict)
    """The item encoders, where both roles have one."""
    more_lines: tuple[str, ...] = ()


GAMES = {
    "basic_games, reconstruction": ZooGame(
        "basic_games.play",
        f"--game_type=reco --mode=rf --n_attributes=2 --n_values=5 --vocab_size=20 --max_len=3 {GRUS} "
        "--sender_entropy_coeff=0.3 --batch_size=64 --lr=0.005 --n_epochs=10",
        1 / 25,
        reconstruction_files,
    ),
    "basic_games, discrimination": ZooGame(
        "basic_games.play",
        f"--game_type=discri --mode=gs --n_values=5 --vocab_size=20 --max_len=3 {GRUS} "
        "--temperature=2 --batch_size=64 --lr=0.003 --n_epochs=16",
        1 / 5,
        discrimination_files,
        tie={"agent.fc1": "agent.fc1"},
    ),
    "objects_game": ZooGame(
        "objects_game.train",
        f"--perceptual_dimensions=[4,4,4,4] --train_samples=3200 --validation_samples=960 --test_samples=64 {GRUS} "
        "--vocab_size=20 --max_len=3 --temperature=2 --batch_size=64 --sender_lr=0.003 --receiver_lr=0.002 "
        "--n_epochs=16",
        1 / 4,
        tie={"agent.fc1": "agent.fc1"},
    ),
    "channel": ZooGame(
        "channel.train",
        f"--n_features=16 --vocab_size=20 --max_len=3 {GRUS} --sender_entropy_coeff=0.3 --batch_size=64 --lr=0.005 "
        f"--batches_per_epoch=100 --n_epochs=8 {NO_EARLY_STOP}",
        1 / 16,
    ),
    "signal_game": ZooGame(
        "signal_game.train",
        "--mode=rf --tau_s=1 --embedding_size=20 --vocab_size=10 --batch_size=32 --lr=0.01 --batches_per_epoch=30 "
        "--n_epochs=15 --validation_freq=0",
        1 / 2,
        tie={"agent.lin1": "agent.lin1", "agent.lin4": "agent.lin2"},
    ),
    "guess_number": ZooGame(
        "language_bottleneck.guess_number.train",
        "--mode=gs --vocab_size=128 --sender_hidden=32 --receiver_hidden=32 --temperature=1.5 --batch_size=64 "
        f"--sender_lr=0.01 --receiver_lr=0.003 --n_examples_per_epoch=64000 --n_epochs=2 {NO_EARLY_STOP}",
        1 / 256,
        more_lines=("sender, receiver = game.sender, game.receiver",),  # its optimiser is built from these two names
    ),
    "compo_vs_generalization": ZooGame(
        "compo_vs_generalization.train",
        f"--n_attributes=2 --n_values=6 --vocab_size=15 --max_len=3 {GRUS} --sender_entropy_coeff=0.3 "
        f"--data_scaler=256 --batch_size=64 --lr=0.005 --n_epochs=10 {NO_EARLY_STOP}",
        1 / 36,
    ),
}


def added_lines(game: ZooGame, options: dict[str, Any]) -> list[str]:
    """All that a user changes in the script."""
    arguments = ", ".join(f"{name}={value!r}" for name, value in {**options, "tie": game.tie}.items())
    return [
        "from egg_icc import fresh_copies, with_dual_roles",
        f"game = with_dual_roles(fresh_copies(game), {arguments})",
        *game.more_lines,
    ]


def changed_script(script: str, lines: list[str]) -> Any:
    class BeforeTheOptimiser(ast.NodeTransformer):
        is_done = False

        def visit_Assign(self, statement: ast.Assign) -> Any:
            if self.is_done or ast.unparse(statement.targets[0]) != "optimizer":
                return statement
            self.is_done = True
            return [*ast.parse("\n".join(lines)).body, statement]

    path = importlib.util.find_spec(f"egg.zoo.{script}").origin
    tree = BeforeTheOptimiser().visit(ast.parse(Path(path).read_text(encoding="utf-8")))
    return compile(tree, path, "exec")


def as_key(value: Any) -> Any:
    return tuple(value.flatten().tolist()) if isinstance(value, torch.Tensor) else value


class _Trained(Exception):
    """Ends a script after its training, and carries its trainer."""


def train(game: ZooGame, options: dict[str, Any] | None, flags: list[str]) -> core.Trainer:
    stock_train = core.Trainer.train

    def train_and_stop(trainer: core.Trainer, n_epochs: int) -> None:
        stock_train(trainer, n_epochs)
        raise _Trained(trainer)

    code = changed_script(game.script, added_lines(game, options) if options else [])
    with tempfile.TemporaryDirectory() as folder:
        arguments = [game.script, *game.flags.split(), *game.write_files(Path(folder)), "--no_cuda", *flags]
        with (
            patch("sys.argv", arguments),
            patch.object(core.Trainer, "train", train_and_stop),
            patch("egg.zoo.signal_game.features.ImageNetFeat", MadeUpPictures),
            # Without these two, the stock guess_number fails on today's NumPy and torch.
            patch("numpy.int", int, create=True),
            patch("egg.zoo.language_bottleneck.intervention._hashable_tensor", as_key),
        ):
            try:
                exec(code, {"__name__": "__main__"})
            except _Trained as trained:
                return trained.args[0]
    raise RuntimeError(f"{game.script} ended without training")


def accuracies(trainer: core.Trainer) -> dict[str, float]:
    """On the script's own validation data."""
    if not hasattr(trainer.game, "cross_play"):
        return {"trained": trainer.eval()[1].aux["acc"].mean().item()}
    table = trainer.game.cross_play(trainer.validation_data).set_index(["speaker", "listener"])["acc"]
    return {"trained": float(table[0, 1]), "swapped": float(table[1, 0])}


def markdown_table(runs: pd.DataFrame) -> str:
    """Each cell has the mean over seeds, in percent: trained / swapped."""
    means = runs.groupby(["game", "condition"])[["trained", "swapped"]].mean().mul(100)
    cells = means.apply(lambda row: " / ".join(f"{value:.1f}" for value in row.dropna()), axis=1).unstack()
    cells = cells.reindex(index=[name for name in GAMES if name in cells.index], columns=CONDITIONS)
    cells.insert(0, "chance", [f"{100 * GAMES[name].chance:.1f}" for name in cells.index])
    return cells.dropna(axis=1, how="all").to_markdown(disable_numparse=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True, help="a file with a line of JSON for each run")
    parser.add_argument("--games", nargs="+", choices=GAMES, default=list(GAMES))
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=list(CONDITIONS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5])
    args = parser.parse_args()

    torch.set_num_threads(1)
    args.out.parent.mkdir(parents=True, exist_ok=True)
    runs = [json.loads(line) for line in args.out.read_text().splitlines()] if args.out.exists() else []
    done = {(run["seed"], run["game"], run["condition"]) for run in runs}
    for seed, name, condition in itertools.product(args.seeds, args.games, args.conditions):
        if (seed, name, condition) in done:
            continue
        start = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            trainer = train(GAMES[name], CONDITIONS[condition], [f"--random_seed={seed}"])
        run = {"game": name, "condition": condition, "seed": seed, **accuracies(trainer)}
        print(run, f"{time.process_time() - start:.0f} s", flush=True)
        runs.append(run)
        with args.out.open("a") as file:
            print(json.dumps(run), file=file)
    print(markdown_table(pd.DataFrame(runs, columns=["game", "condition", "trained", "swapped"])))


if __name__ == "__main__":
    main()
