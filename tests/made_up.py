"""Run folders with made-up figures."""

import dataclasses
import json

from egg_icc import Config
from egg_icc.store.files import write_json


def store(folder, values, seeds=None, *, kind=Config, digest="same", logs=None, **settings):
    """For each seed, a run whose `test_swapped` is the value. `data_seed="own"` gives each its own split."""
    for number, (seed, value) in enumerate(zip(seeds or range(1, len(values) + 1), values, strict=True)):
        own = {"data_seed": seed} if settings.get("data_seed") == "own" else {}
        config = kind(random_seed=seed, checkpoint_dir=folder, **settings | own).resolved()
        config.folder().mkdir(parents=True)
        about = {"game": kind.GAME, "data_digest": f"{digest} {getattr(config, 'data_seed', '')}"}
        write_json(config.folder() / "config.json", dataclasses.asdict(config) | about)
        figures = {"trained": {"mean": 0.9}, "swapped": {"mean": value}}
        write_json(config.folder() / "result.json", {"test": figures, "val": figures, "chance": 0.2})
        if logs:
            (config.folder() / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in logs[number]))
