"""Where a whole run's time and memory go, and how they grow.

    python -m benchmarks.run

Each row is a new process that runs the main command's settings, for fewer or more epochs and items.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time

from tabulate import tabulate

ROWS = {
    "the main command": {},
    "15 epochs": {"n_epochs": 15},
    "15 epochs, ten times the items": {"n_epochs": 15, "n_train": 10_000},
}


def measure(settings: dict) -> dict:
    from egg_icc import Config, train
    from egg_icc.engine import Callback

    class Clock(Callback):
        """A step lasts from the game's forward pass until the optimiser has finished."""

        in_steps = 0.0

        def on_train_begin(self, trainer):
            self.began = time.process_time()
            trainer.game.register_forward_pre_hook(lambda *_: setattr(self, "step_began", time.process_time()))
            trainer.optimizer.register_step_post_hook(self.end_step)

        def end_step(self, *_):
            self.in_steps += time.process_time() - self.step_began

        def on_train_end(self):
            self.training = time.process_time() - self.began

    clock = Clock()
    with tempfile.TemporaryDirectory() as folder:
        epochs = train(Config(out=folder, no_cuda=True, **settings), [clock]).result["epochs"]
    after_start = time.process_time() - clock.began  # with validation, checkpoints, the final tests and all files
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "epochs": epochs,
        "start-up, s": clock.began,
        "after it, s": after_start,
        "in steps, %": 100 * clock.in_steps / after_start,
        "an epoch, s": clock.training / epochs,
        "peak, MB": peak / 1e6,
    }


def main() -> None:
    rows = []
    for name, settings in ROWS.items():
        command = [sys.executable, "-m", "benchmarks.run", json.dumps(settings)]
        rows.append({"": name, **json.loads(subprocess.run(command, capture_output=True, check=True).stdout)})
    print(tabulate(rows, "keys", floatfmt=".2f"))

    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "egg_icc.games.reference", "--help"], capture_output=True, check=True)
    print(f"--help answers in {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(measure(json.loads(sys.argv[1]))))
    else:
        main()
