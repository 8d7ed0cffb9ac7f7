"""What earlier releases stored. No other module knows their formats."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from egg_icc.store.files import read_json

# Format 1 of runs, sweeps and searches, which at first recorded neither its game nor its presets.

_Rules = list[dict[str, dict[str, Any]]]

# fmt: off
_FIRST_DEFAULTS: dict[str, dict[str, Any]] = {
    "reference": {
        "constraint": "symmetric", "arch": "transformer", "roles": "one", "recipe": "paper", "self_play": None,
        "sharing": None, "n_agents": 2, "graph": "ring", "random_seed": 42, "metrics": False, "diagnose": False,
        "dataset": "shapes", "encoder": "microsoft/resnet-50", "columns": None, "reading": "paper", "context_size": 5,
        "data_seed": 0, "split": "random", "equal_items": "anywhere", "standardise": "off", "n_train": 1000,
        "n_attributes": 10, "n_values": 50, "hidden": None, "n_heads": None, "n_layers": 1,
        "attention_init": "identity", "dropout": None, "item_scale": None, "logit_scale": None, "score_scale": None,
        "vocab_size": 100, "max_len": 10, "channel": "gumbel", "eos": False, "noise": 0.0, "length_cost": 0.0,
        "entropy_bonus": 0.01, "exploration": 0.0, "temperature": None, "temperature_decay": 1.0,
        "min_temperature": 0.1, "imitation": None, "in_batch": None, "recombine": None, "input_dropout": None,
        "near_distractors": None, "reset": None, "reset_every": 10, "bottleneck": 0.0, "lesson_steps": 100,
        "new_listeners": 0, "optimizer": None, "lr": None, "weight_decay": None, "scheduler": None, "batch_size": None,
        "min_batches": 1, "n_epochs": None, "patience": None, "update_freq": 1, "fp16": False, "validation_freq": 1,
        "load_from_checkpoint": None,
    },
    "repeated": {
        "role": "listener", "partner": "simulated", "replay": None, "contexts": "challenging", "n_games": None,
        "private_words": 0.7, "always_adapt": False, "random_seed": 0, "model": None, "partner_model": None,
        "captions": None, "columns": None, "images": None, "encoder": "microsoft/resnet-50", "image_size": 224,
        "pretrain_epochs": None, "agent": None, "stranger": None, "id_parameter": None, "consent": None,
        "instructions": None, "ablate": "none", "lr": 0.0005, "n_steps": 6, "batch_size": 8, "utterance_weight": 1.0,
        "contrastive_weight": 0.1, "kl_weight": 0.5, "rehearsal_weight": 0.3, "kl_items": 50, "rehearsal_size": 16,
        "pooling": "phrases", "listen_to": None, "beam_width": 50, "length_penalty": 0.0,
    },
}
"""Folder names end in a digest of what differs from these, in this order, so they never change."""

_BEFORE_THE_SETTING: dict[str, dict[str, Any]] = {
    "reference": {"position_scale": 1.0, "kept_weights": "best"},
    "teaching": {"equal_items": "together", "standardise": "auto", "exploration": 0.0},
    "reconstruction": {"equal_items": "together", "standardise": "auto"},
}
"""What runs did before a setting was added. One that is not listed had the value that is its default today."""

_FIRST_PRESETS: list[tuple[dict[str, Any], dict[str, Any]]] = [
    ({"constraint": "baseline"}, {"self_play": 0.0, "sharing": "none"}),
    ({"constraint": "self-play"}, {"self_play": 1.0, "sharing": "none"}),
    ({"constraint": "shared"}, {"self_play": 1.0, "sharing": "embeddings"}),
    ({"constraint": "symmetric"}, {"self_play": 1.0, "sharing": "all"}),
    ({"recipe": "paper"}, {"optimizer": "rmsprop", "batch_size": 64, "patience": 100, "weight_decay": 0.0,
     "imitation": 0.0, "in_batch": "off", "recombine": 0.0, "input_dropout": 0.0, "near_distractors": 0, "hidden": 32,
     "n_heads": 2, "dropout": 0.0, "lr": 0.001, "scheduler": "none", "n_epochs": 150, "item_scale": 2.0,
     "logit_scale": 2.0, "score_scale": 0.4, "temperature": 2.0}),
    ({"recipe": "paper", "roles": "both"}, {"n_epochs": 60}),
    ({"recipe": "paper", "dataset": "concepts"}, {"n_epochs": 250}),
    ({"recipe": "paper", "arch": "transformer", "roles": "one"}, {"n_heads": 8}),
    ({"recipe": "paper", "arch": "transformer", "roles": "both"}, {"n_epochs": 45}),
    ({"recipe": "paper", "arch": "transformer", "dataset": "concepts"}, {"n_epochs": 200}),
    ({"recipe": "paper", "arch": "transformer", "constraint": "baseline"}, {"logit_scale": 3.0, "score_scale": 0.5}),
    ({"recipe": "paper", "arch": "transformer", "dataset": "concepts", "constraint": "symmetric"}, {"item_scale": 4.0}),
    ({"recipe": "paper", "arch": "rnn"}, {"logit_scale": 6.0, "score_scale": 2.0}),
    ({"recipe": "paper", "arch": "rnn", "dataset": "concepts", "constraint": "shared"}, {"hidden": 64,
     "logit_scale": 12.0, "score_scale": 1.5, "temperature": 3.0}),
    ({"recipe": "plus"}, {"optimizer": "adamw", "batch_size": 128, "patience": 0, "weight_decay": 0.0, "imitation": 0.1,
     "in_batch": "on", "recombine": 1.0, "input_dropout": 0.0, "near_distractors": 1, "hidden": 64, "n_heads": 2,
     "dropout": 0.0, "lr": 0.003, "scheduler": "cosine", "n_epochs": 80, "item_scale": 1.0, "logit_scale": 8.0,
     "score_scale": 2.0, "temperature": 4.0}),
    ({"recipe": "plus", "roles": "both"}, {"n_epochs": 50}),
    ({"recipe": "plus", "dataset": "concepts"}, {"n_epochs": 200}),
    ({"recipe": "plus", "arch": "rnn"}, {"item_scale": 2.0, "temperature": 1.0}),
    ({"recipe": "plus", "arch": "transformer", "dataset": "shapes", "roles": "one"}, {"n_heads": 8, "logit_scale": 6.0,
     "temperature": 3.0, "lr": 0.004, "n_epochs": 250}),
    ({"recipe": "plus", "arch": "transformer", "dataset": "concepts"}, {"batch_size": 64, "lr": 0.002,
     "score_scale": 1.5, "near_distractors": 0}),
]
_FIRST_GRIDS: dict[str, list[dict[str, Any]]] = {
    "paper": [
        {"random_seed": [1, 2, 3], "arch": ["transformer", "rnn"], "constraint": ["baseline", "self-play", "shared"],
         "dataset": ["shapes", "concepts"]},
        {"random_seed": [1, 2, 3], "arch": ["transformer", "rnn"], "constraint": "symmetric", "dataset": ["shapes",
         "concepts"], "metrics": True},
        {"random_seed": [1, 2, 3], "arch": ["transformer", "rnn"], "constraint": ["baseline", "self-play", "shared",
         "symmetric"], "roles": "both"},
        {"random_seed": [1, 2, 3], "constraint": "symmetric", "self_play": 0, "dataset": ["shapes", "concepts"]},
    ],
    "plus": [
        {"random_seed": [1, 2, 3], "recipe": "plus", "dataset": ["shapes", "concepts"], "arch": ["transformer", "rnn"],
         "metrics": True},
        {"random_seed": [1, 2, 3], "recipe": "plus", "roles": "both", "arch": ["transformer", "rnn"]},
    ],
    "ablations": [
        {"random_seed": [1, 2, 3], "recipe": "plus", "arch": "rnn", "imitation": 0},
        {"random_seed": [1, 2, 3], "recipe": "plus", "arch": "rnn", "in_batch": "off"},
        {"random_seed": [1, 2, 3], "recipe": "plus", "arch": "rnn", "recombine": 0},
        {"random_seed": [1, 2, 3], "recipe": "plus", "arch": "rnn", "near_distractors": 0},
        {"random_seed": [1, 2, 3], "recipe": "plus", "arch": "rnn", "input_dropout": 0.1},
    ],
    "collapse": [
        {"random_seed": [1, 2, 3], "arch": "rnn", "n_epochs": 30, "patience": 0, "score_scale": 1, "temperature": 1,
         "diagnose": True, "constraint": "symmetric", "item_scale": [0.1, 2], "logit_scale": [1, 8]},
        {"random_seed": [1, 2, 3], "arch": "rnn", "n_epochs": 30, "patience": 0, "score_scale": 1, "temperature": 1,
         "diagnose": True, "constraint": "shared", "item_scale": 0.1, "logit_scale": 1},
    ],
}
_FIRST_UNDRAWN = ("item_scale", "logit_scale", "score_scale", "temperature", "position_scale")
"""A search whose edition does not say otherwise draws none of these, and judges its last round on one seed."""
# fmt: on


def first_defaults(game: str) -> dict[str, Any]:
    return _FIRST_DEFAULTS.get(game, {}) | _BEFORE_THE_SETTING.get(game, {})


def as_first_listed(game: str, settings: Mapping[str, Any], usual: Mapping[str, Any]) -> dict[str, Any]:
    """Settings for a digest that must not change as flags are added: later ones count only where they are unusual."""
    first = {name: settings[name] for name in _FIRST_DEFAULTS[game]}
    return first | {name: value for name, value in settings.items() if value != usual[name]}


def earlier_defaults(game: str, values: dict[str, Any], rules: _Rules) -> list[tuple[dict[str, Any], _Rules]]:
    """Given today's defaults and presets, those under which a run without `--out` may have been named."""
    released = json.loads(Path(__file__).with_name("presets_of_69536ed.json").read_bytes()).get(game, rules)
    before = values | _BEFORE_THE_SETTING.get(game, {})
    return [(before, released), (values | first_defaults(game), _first_rules(game))]


def _first_rules(game: str) -> _Rules:
    return [{"when": when, "set": values} for when, values in _FIRST_PRESETS if game == "reference"]


def run_config(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A `config.json`, with its game and with the settings that are newer than it."""
    game = str(stored.get("game", "reference"))
    kept = {name: value for name, value in stored.items() if name != "twin_distractors"}
    return first_defaults(game) | kept | {"game": game}


def checkpoint(stored: Mapping[str, Any], config: Path) -> dict[str, Any]:
    """The first checkpoints lacked these keys, and had their settings only in the `config` beside them."""
    beside = run_config(read_json(config)) if "settings" not in stored and config.is_file() else None
    return {"settings": beside, "device": None, "diagnosis": None, **stored}


def intervals_over(result: Mapping[str, Any]) -> str:
    """A result that does not say has intervals that leave out the sampling of items."""
    return result.get("intervals_over", "five draws of distractors")


def has_first_measures(result: Mapping[str, Any]) -> bool:
    """Whether release 0.1 measured a result's language. Its summaries have no readability."""
    return any("best_match" in one and "readability" not in one for one in _speakers(result).values())


def _speakers(result: Mapping[str, Any]) -> dict[str, Any]:
    language = result.get("language")
    speakers = language.get("speakers") if isinstance(language, dict) else None
    return {name: one for name, one in speakers.items() if isinstance(one, dict)} if isinstance(speakers, dict) else {}


def comparable_results(results: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Beside newer results, the figures that release 0.1 defined otherwise get names of their own.

    Its `best_match` counted a message's distinct symbols. That and `context_independence` took the lack of a feature
    for a concept, which cannot matter for SHAPES, the only items that have no digest.
    """
    if all(has_first_measures(result) for result in results if _speakers(result)):
        return results

    def renamed(result: dict[str, Any]) -> dict[str, Any]:
        changed = {"best_match", "context_independence"} if result.get("items_digest") else {"best_match"}
        speakers = {
            speaker: {f"{name}_v0.1" if name in changed else name: value for name, value in figures.items()}
            for speaker, figures in _speakers(result).items()
        }
        return result | {"language": result["language"] | {"speakers": speakers}}

    return [renamed(result) if has_first_measures(result) else result for result in results]


def began_without_edition(folder: Path) -> bool:
    traces = "sweep.json", "best.json", "*/draws.json", "*_seed*_????????/*/config.json"
    return any(any(folder.glob(trace)) for trace in traces)


def edition(record: Mapping[str, Any] | None) -> Mapping[str, Any]:
    """A sweep or a search that recorded no edition had the first."""
    defaults = {game: {"values": {}, "rules": _first_rules(game)} for game in _FIRST_DEFAULTS}
    first_search = {"seeds": 1, "undrawn": {"reference": [*_FIRST_UNDRAWN]}}
    return {"search": first_search, **({"defaults": defaults, "grids": _FIRST_GRIDS} if record is None else record)}


def was_scaled_by_all_items(folder: Path) -> bool:
    """Whether release 0.1 began this run, or its sweep or search. It fitted a scale to the held-out items too."""
    configs = [folder / "config.json"]
    if not configs[0].is_file():
        # A search has a folder for each cell, which gets its `draws.json` only when a draw has ended.
        records = folder.parent / "sweep.json", folder.parent / "draws.json", folder.parent.parent / "edition.json"
        in_a_grid = any(path.is_file() for path in records)
        configs = [*folder.parent.glob("*/config.json")] if in_a_grid else []
    return any(str(read_json(path).get("versions", {}).get("egg_icc")).startswith("0.1.") for path in configs)


def took_frequency_for_a_feature(folder: Path) -> bool:
    """Release 0.1 did, so the runs that it began go on with that feature."""
    return was_scaled_by_all_items(folder)


def roles_of_a_replay(folder: Path) -> tuple[str, ...] | None:
    """A replay of format 1, which release 0.1 began, goes on with the only columns that it read."""
    first = "game", "trial", "repetition", "context", "target", "message", "correct", "role"
    return first if was_scaled_by_all_items(folder) else None


def players(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """A study's `players.json` as format 3 has it. Format 2 held the ids too, which stay until it is written again."""
    if stored["format"] == 1:  # it had only each browser's game
        stored = {"participants": [{"games": [game], "keys": [key]} for key, game in stored["games"].items()]}
    # Its name for the study is the same at each reading, so a move of the ids that was cut off can go on.
    return {"study": "".join(one["keys"][0][:16] for one in stored["participants"][:1]) or "unnamed", **stored}


def adapter(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """The first adapters kept only the codes of the items that they had met."""
    return {"items": [], **stored}
