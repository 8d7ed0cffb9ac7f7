"""A flag that is given has its effect, or is refused."""

import hashlib

import pytest

from egg_icc import Config, InputError, load_results, sweep, train
from egg_icc.flags import flags_of, result_settings
from egg_icc.games.catalogue import GAMES
from tests.sweeping import configs_of
from tests.tiny import TINY, TINY_AGENTS

QUICK = {"hidden": 8, "n_epochs": 2, "batch_size": 16, "quiet": True, "no_cuda": True, "engine": "builtin"}
MESSAGES = {"vocab_size": 6, "max_len": 2}
SHAPES = {"n_train": 50, "n_attributes": 2, "n_values": 9}
CASES = {
    "reference": ("reference", MESSAGES | SHAPES),
    "an LSTM under REINFORCE on a file, unvalidated": (
        "reference",
        MESSAGES | {"dataset": "items.csv", "arch": "rnn", "channel": "reinforce", "validation_freq": 0},
    ),
    "reconstruction by slots": ("reconstruction", MESSAGES | SHAPES | {"arch": "slots", "eos": True}),
    "a table teaches": ("teaching", {"teacher": "words.csv", "budget": 8}),
    "a run teaches": ("teaching", {"teacher": "teacher", "budget": 8}),
    "concept": ("concept", {"n_attributes": 2, "n_values": 3, "epoch_rounds": 32}),
    "dialogue": ("dialogue", {"n_epochs": 1, "n_values": 2, "batch_size": 4, "constraint": "baseline"}),
}
OTHER_VALUES = {
    "dataset": "more_items.csv",
    "teacher": "oracle",
    "columns": "ignore=form",
    "encoder": "another/resnet",
    "frequencies": "zipf",
    "graph": "full",
    "load_from_checkpoint": "teacher",
    "scheduler": "cyclic",
    "min_batches": 9,
    "n_train": 30,
    "n_heads": 1,
    "hidden": 16,
    "batch_size": 6,
    "test_share": 0.4,
}
TRUE_WITHOUT_A_DIFFERENCE = {
    "patience",  # two epochs end before it
    "kept_weights",  # the last may be the best
    "pairs",  # one of one link
    "metrics_every",  # the first and last epoch are always measured
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files have equal items and a number that needs scaling, so that every flag for files has work to do."""
    folder = tmp_path_factory.mktemp("flags")
    rows = [f"h{row % 6},f{row // 6 % 8},{1990 + row % 48}" for row in range(70)]
    (folder / "items.csv").write_text("\n".join(["hue,form,year", *rows]))
    (folder / "more_items.csv").write_text("\n".join(["hue,form", *(f"h{n % 8},f{n // 8}" for n in range(64))]))
    said = [f"{row},{row[:5].replace(',', ' ')}" for row in rows]
    (folder / "words.csv").write_text("\n".join(["hue,form,year,message", *said]))
    train(Config(**QUICK, **MESSAGES, **SHAPES, random_seed=7, out=folder / "teacher"))
    return folder


def another_value(name, one, value):
    if name in OTHER_VALUES:
        return OTHER_VALUES[name]
    if one.choices:
        return next(choice for choice in one.choices if choice != value)
    if one.kind is bool:
        return not value
    return (value or 0) + 1 if one.kind is int else (value or 1) / 2


def outcome(run):
    """A digest of the weights and the log, and the figures."""
    weights = b"".join(tensor.numpy().tobytes() for tensor in run.checkpoint["weights"].values())
    return hashlib.sha256(weights + (run.folder / "log.jsonl").read_bytes()).digest(), run.result | {"seconds": 0}


@pytest.mark.filterwarnings("ignore:.*undefined")
@pytest.mark.parametrize("case", CASES)
def test_each_flag_changes_the_run_or_is_refused(case, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    name, settings = CASES[case]
    game = GAMES[name]
    config = game.config(**QUICK | settings)
    usual = outcome(game.run(config.changed(out=tmp_path / "usual")))
    ignored = []
    n_refused = 0
    for flag, value in result_settings(config.resolved()).items():
        other = another_value(flag, flags_of(config)[flag], value)
        try:
            run = game.run(config.changed(**{flag: other}, out=tmp_path / flag))
        except InputError:
            n_refused += 1
            assert not (tmp_path / flag).exists()
        else:
            ignored += [flag] if outcome(run) == usual else []
    assert set(ignored) <= TRUE_WITHOUT_A_DIFFERENCE
    assert n_refused < len(result_settings(config)) / 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"validation_freq": 0, "patience": 3}, "--patience needs a --validation_freq"),
        ({"validation_freq": 9, "patience": 3}, "--patience needs a --validation_freq"),
        ({"validation_freq": 0, "scheduler": "plateau"}, "--scheduler needs a --validation_freq"),
        ({"patience": 0, "kept_weights": "best"}, "--kept_weights needs --patience"),
        ({"dataset": "items.csv", "n_values": 5}, "--n_values needs generated items"),
        ({"arch": "rnn", "n_heads": 2}, "--n_heads needs --arch transformer"),
        ({"constraint": "baseline", "self_play": 1, "sharing": "all"}, "--constraint needs"),
        ({"encoding": "latin-1"}, "--encoding needs a file"),
        ({"data_path": "visa"}, "--data_path needs --dataset concepts"),
        ({"tensorboard_dir": "boards"}, "--tensorboard_dir needs --tensorboard"),
        ({"wandb_project": "mine"}, "--wandb_project needs --wandb"),
        ({"checkpoint_dir": "runs"}, "--checkpoint_dir needs a run without --out"),
        ({"bottleneck": 0.5, "lesson_steps": 3}, "--bottleneck needs --reset.*--lesson_steps needs --bottleneck"),
    ],
)
def test_a_refusal_says_what_the_flag_needs(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        train(Config(**TINY_AGENTS, **settings, out=tmp_path / "run"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"beam_width": 5}, "--beam_width needs --role speaker"),
        ({"always_adapt": True}, "--always_adapt needs --role speaker"),
        ({"role": "speaker", "private_words": 0.2}, "--private_words needs a simulated speaker"),
        ({"ablate": "kl", "kl_items": 3}, "--kl_items needs the kl term"),
        ({"ablate": "adaptation", "lr": 0.1}, "--lr needs a loss term"),
        ({"replay": "games.csv", "contexts": "simple"}, "--contexts needs new games"),
        ({"image_size": 64}, "--image_size needs the small captioner on --captions"),
        ({"port": 9000}, "--port needs --partner human"),
    ],
)
def test_the_repeated_game_refuses_in_the_same_way(tmp_path, settings, message):
    game = GAMES["repeated"]
    with pytest.raises(InputError, match=message):
        game.run(game.config(**settings, out=tmp_path / "run"))


def test_no_built_in_grid_has_a_flag_that_none_of_its_runs_uses():
    for game in GAMES.values():
        for name in game.grids():
            assert configs_of(name)


def test_what_a_preset_or_a_stored_run_filled_in_is_never_refused(tmp_path):
    config = Config(**TINY, arch="rnn", validation_freq=0).resolved()
    assert config.n_heads and config.patience
    run = train(config.changed(out=tmp_path / "first"))
    assert train(run.config.changed(out=tmp_path / "second", lr=0.01)).result["epochs"] == 4
    with pytest.raises(InputError, match="--n_heads needs"):
        train(run.config.changed(out=tmp_path / "third", n_heads=4))


def test_a_grid_may_cross_architectures_but_a_flag_must_matter_somewhere(tmp_path):
    grid = TINY | {"n_epochs": 1, "arch": ["transformer", "rnn"], "n_heads": [1, 4]}
    runs = sweep(grid, tmp_path / "crossed")
    assert sorted(runs.arch) == ["rnn", "transformer", "transformer"] and len(load_results(tmp_path)) == 3
    with pytest.raises(InputError, match="--n_heads needs --arch transformer"):
        sweep(grid | {"arch": ["gru", "rnn"]}, tmp_path / "refused")


@pytest.mark.parametrize("n_train", [10, 30])
def test_n_train_gives_that_many_of_a_files_items(folder, tmp_path, n_train):
    run = train(Config(**QUICK, dataset=folder / "more_items.csv", n_train=n_train, out=tmp_path))
    assert len(run.items.train) == n_train
