"""Reply times and memory of the live page: `python -m benchmarks.live [--trials N] [the game's flags]`.

The players are threads that ask the real server for what a browser would. Times are wall-clock, so other work on the
machine lengthens them. With `--model`, the players type what people said in `human_games/model_listens.csv` under
`EGG_ICC_DATA`, since a pretrained model would cache a message that came again.
"""

import argparse
import os
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from egg_icc.games.repeated.trials import by_game, recorded_trials
from tests.live.serving import Visitor, serving

MESSAGES = ("a big blicket next to a red star", "the dax with two spotted moons", "a wug", "toma above a small boat")


def play(address: str, pause: float, speaks: bool, messages: list[str]) -> list[float]:
    """How long each trial waited: for the model's choice, or from Next until its description, with the pictures."""
    visitor, replies = Visitor(address), []
    time.sleep(random.Random(str(messages)).uniform(0, pause))  # people do not all start in the same instant
    visitor.start()
    for number, message in enumerate(messages, 1):
        time.sleep(pause if speaks else pause * 0.8)
        start = time.perf_counter()
        visitor.answer(number, **({"message": message} if speaks else {"place": number % 4 + 1}))
        if not speaks:  # a listener takes a fifth of the time over the feedback
            time.sleep(pause * 0.2)
            start += pause * 0.2
            visitor.press_next()
        replies.append(time.perf_counter() - start)
        if speaks:
            visitor.press_next()
    return replies


def times(folder: Path, flags: list[str], scripts: list[list[str]]) -> None:
    speaks = not any(flag.endswith("speaker") for flag in flags)
    with serving(folder, *flags, "--max_open_games=64") as (server, address):
        process = psutil.Process(server.pid)
        for players, pause in ((scripts[:32], 5.0), (scripts[32:40], 0.0)):
            before = sum(process.cpu_times()[:2])
            with ThreadPoolExecutor(len(players)) as pool:
                waits = np.concatenate([*pool.map(partial(play, address, pause, speaks), players)])
            cpu = (sum(process.cpu_times()[:2]) - before) / len(waits)
            print(
                f"{len(players)} at once, {pause:g} s to answer: median {np.median(waits):.2f} s, "
                f"95% {np.quantile(waits, 0.95):.2f} s, slowest {waits.max():.2f} s; {cpu:.2f} s of CPU a trial, "
                f"{process.memory_info().rss / 1e9:.2f} GB",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--trials", type=int, default=24)
    arguments, flags = parser.parse_known_args()
    scripts = [[f"{MESSAGES[(number + player) % 4]} {player}" for number in range(24)] for player in range(40)]
    if any(flag.startswith("--model") for flag in flags):
        recorded = recorded_trials(Path(os.environ["EGG_ICC_DATA"]) / "human_games" / "model_listens.csv")[0]
        scripts = [[trial.message[:200] for trial in game] for game in by_game(recorded).values()]
    with tempfile.TemporaryDirectory() as folder:
        times(Path(folder), flags, [script[: arguments.trials] for script in scripts])


if __name__ == "__main__":
    main()
