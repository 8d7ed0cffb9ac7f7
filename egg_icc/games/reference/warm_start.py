"""Starting a run from another's weights."""

import sys
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import torch

from egg_icc.data.items import Items
from egg_icc.data.rounds import fingerprints
from egg_icc.data.scales import on_scale_of
from egg_icc.data.splits import Splits
from egg_icc.errors import InputError
from egg_icc.flags import as_flags, result_settings
from egg_icc.games.reference.config import Config
from egg_icc.games.reference.game import ReferenceGame
from egg_icc.runs.checkpoint import final_weights, read_checkpoint, reading_checkpoint
from egg_icc.runs.config import CHECKPOINT
from egg_icc.runs.folders import given_names

_SHAPE_THE_WEIGHTS = ("arch", "n_agents", "hidden", "n_layers", "vocab_size", "speaker_sees")
_SHAPE_ONE_ARCHITECTURE = {"transformer": ("n_heads", "max_len"), "slots": ("max_len",), "linear": ("max_len",)}
_CHANGE_THEIR_MEANING = ("item_scale", "logit_scale", "score_scale", "eos", "max_len")
_DRAW_THE_SPLIT = ("data_seed", "split", "n_train", "equal_items")
_TIES = ("none", "embeddings", "all")


def on_the_sources_scale(items: Splits, config: Config) -> Splits:
    """Numbers as the starting weights know them, whichever items their scale was fitted to."""
    if config.load_from_checkpoint is None or not items.all.quantities():
        return items
    path = config.folder() / CHECKPOINT
    if not path.exists():  # once it does, the source may be gone
        path = _checkpoint_of(Path(config.load_from_checkpoint).expanduser())
    with reading_checkpoint(path):
        scaled = on_scale_of(items.all, Items.from_stored(read_checkpoint(path)["items"]))
    if scaled is items.all:
        return items
    return replace(items, all=replace(scaled, notes=[*scaled.notes, "then put on the scale of --load_from_checkpoint"]))


def start_from(source: Path, game: ReferenceGame, config: Config, items: Splits) -> None:
    source = _checkpoint_of(source)
    stored = read_checkpoint(source)
    with reading_checkpoint(source):
        their_settings = stored["settings"] and result_settings(Config) | stored["settings"]
        if their_settings:
            _check_settings(source, their_settings, result_settings(config))
        theirs = Splits.from_stored(stored)
        _check_features(source, theirs.all, items.all)
        game.load_state_dict(final_weights(stored))
    if count := _n_known_test_items(theirs, items, config):
        leak = f"{source} trained on {count:,} of this run's {items.sizes[2]:,} test items"
        if their_settings and (left_out := _split_flags_left_out(their_settings, config)):
            raise InputError(f"{leak}; to split the items as it did, add {as_flags(left_out)}")
        print(f"warning: {leak}", file=sys.stderr)


def _split_flags_left_out(theirs: dict[str, Any], config: Config) -> dict[str, Any]:
    """The source's value of each flag that draws the split, where this run has another one by default."""
    ours, given = result_settings(config), given_names(config)
    left_out = [name for name in _DRAW_THE_SPLIT if name not in given]
    return {name: theirs[name] for name in left_out if theirs[name] not in (None, ours[name])}


def _n_known_test_items(theirs: Splits, ours: Splits, config: Config) -> int:
    if not ours.holds_out:
        return 0
    parts = theirs.part("train"), ours.part("test")
    # A scene is the same in any picture of it.
    trained, tested = (fingerprints(part.vectors if config.source_kind == "scenes" else part.inputs) for part in parts)
    return int(torch.isin(tested, trained).sum())


def _checkpoint_of(source: Path) -> Path:
    return source / CHECKPOINT if source.is_dir() else source


def _check_settings(source: Path, theirs: dict[str, Any], ours: dict[str, Any]) -> None:
    same_arch = ours["arch"] == theirs["arch"]
    is_transformer = same_arch and ours["arch"] == "transformer"
    must_match = [*_SHAPE_THE_WEIGHTS, *(_SHAPE_ONE_ARCHITECTURE.get(ours["arch"], ()) if same_arch else ())]
    unlike = [name for name in must_match if theirs[name] != ours[name]]
    # Weights can be untied, but a Transformer that does not share all speaks with another kind of layer.
    tighter = _TIES.index(ours["sharing"]) > _TIES.index(theirs["sharing"])
    if tighter or (is_transformer and theirs["sharing"] == "all" != ours["sharing"]):
        unlike.append("sharing")
    if unlike:
        listed = "; ".join(f"--{name} is {ours[name]} here, but was {theirs[name]}" for name in unlike)
        raise InputError(f"{source} does not fit these settings: {listed}")
    other = {name: theirs[name] for name in _CHANGE_THEIR_MEANING if theirs[name] != ours[name]}
    if other:
        print(f"note: unlike this run, {source} was trained with {as_flags(other)}", file=sys.stderr)


def _check_features(source: Path, theirs: Items, ours: Items) -> None:
    if (theirs.pictures is None) != (ours.pictures is None):
        raise InputError(f"only one of {source} and this run has --encoder cnn, so their weights do not fit")
    if ours.pictures is not None:  # a CNN takes any pictures
        return
    needs = "--load_from_checkpoint needs the same features in the same order"
    if len(theirs.features) != len(ours.features):
        raise InputError(
            f"{source} has {len(theirs.features)} features, and this --dataset {len(ours.features)}; {needs}"
        )
    for there, here in zip(theirs.schema, ours.schema, strict=False):
        if not there.is_like(here):
            pairs = zip_longest(there.features, here.features)
            known, new = next(pair for pair in pairs if pair[0] != pair[1])
            raise InputError(f"{source} has the feature {known!r} where these items have {new!r}; {needs}")
