import json
import random
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from egg_icc import metrics
from egg_icc.callbacks.language import TRE, BestMatch, Disentanglement, Readability, TopSim
from egg_icc.engine import Interaction, fit
from egg_icc.errors import InputError

VALUES = torch.cartesian_prod(torch.arange(6), torch.arange(6))
ONE_HOT = F.one_hot(VALUES).flatten(1).float()
ENGINES = ["builtin", pytest.param("egg", marks=pytest.mark.egg)]


def interaction(inputs, messages, lengths=None):
    return Interaction(inputs, None, None, {}, messages, None, lengths, {})


class Positional(torch.nn.Module):
    """Says each attribute's value, then the end symbol, then noise."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(()))

    def forward(self, inputs, *_):
        said = inputs.view(-1, 2, 6).argmax(dim=2) + torch.tensor([1, 7])
        messages = torch.cat([said, torch.zeros_like(said[:, :1]), torch.randint(13, said.shape)], dim=1)
        loss = self.weight**2 * (random.random() + np.random.random() + torch.rand(()))
        return loss, interaction(inputs, F.one_hot(messages, 13).float())


def train(callbacks, engine="builtin", n_epochs=2):
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    game, batches = Positional(), [(part, torch.zeros(len(part))) for part in ONE_HOT.split(7)]
    optimizer = torch.optim.SGD(game.parameters(), lr=0.01)
    fit(game, optimizer, batches, batches, n_epochs=n_epochs, callbacks=callbacks, engine=engine)
    return game.weight.item()


def printed(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def validate(callback, batches, epoch=1):
    callback.on_validation_begin(epoch)
    for batch_id, batch in enumerate(batches):
        callback.on_batch_end(batch, 0.0, batch_id, is_training=False)
    callback.on_validation_end(0.0, None, epoch)


@pytest.mark.parametrize("engine", ENGINES)
def test_callbacks_print_json_lines_and_leave_training_as_it_was(engine, capsys):
    callbacks = [TRE([6, 6], eos=0), TopSim([6, 6], eos=0), Disentanglement([6, 6], eos=0)]
    assert train(callbacks, engine) == train([], engine)
    last = printed(capsys)[-3:]
    assert last == [callback.latest for callback in callbacks]
    values = [{"tre": 0, "tre_score": 1}, {"topsim": 1}, {"posdis": 1, "bosdis": 1}]
    assert last == [pytest.approx({**value, "mode": "test", "epoch": 2}, abs=1e-5) for value in values]


CODE, NOISE = VALUES + torch.tensor([1, 7]), torch.randint(13, (36, 2), generator=torch.Generator().manual_seed(0))
ENDED = torch.cat([F.pad(CODE, (0, 1)), NOISE], dim=1)
LOGGED = {
    "ended": (ENDED, torch.full((36,), 3)),
    "relaxed": ((9.0 * F.one_hot(ENDED)).softmax(2), torch.linspace(1.2, 4.4, 36)),
    "ended at the last place": (ENDED[:, :3], torch.full((36,), 3)),
    "cut without an end symbol": (torch.cat([CODE - 1, NOISE], dim=1), torch.full((36,), 2)),
    "fixed length, where 0 is a word": (CODE.flip(1) - 1, torch.full((36,), 2)),
    "a dialogue": (torch.stack([ENDED[:, [0, 2, 3]], ENDED[:, [1, 2, 4]]], dim=1), torch.full((36, 2), 2)),
}


@pytest.mark.parametrize("kind", LOGGED)
def test_by_default_one_hot_blocks_are_attributes_and_messages_end_at_their_logged_length(kind):
    batches = [interaction(*batch) for batch in zip(*(x.split(7) for x in (ONE_HOT, *LOGGED[kind])), strict=True)]
    values = {}
    for callback in (BestMatch(), Disentanglement(), Readability(), TopSim()):
        validate(callback, batches)
        values |= callback.latest
    ones = dict.fromkeys(("best_match", "posdis", "bosdis", "readability", "topsim"), 1)
    assert values == pytest.approx({**ones, "mode": "test", "epoch": 1})


FLAGS = torch.randint(2, (36, 3), generator=torch.Generator().manual_seed(0))
LAYOUTS = {
    "2 one-hot blocks of 6, then 3 flags": torch.cat([ONE_HOT, FLAGS], dim=1),
    "3 flags, then 2 one-hot blocks of 6": torch.cat([FLAGS, ONE_HOT], dim=1),
    "one of 4 equal rows, 2 one-hot blocks of 6": ONE_HOT[:, None].expand(-1, 4, -1),
    "one of 4 equal parts, 2 one-hot blocks of 6": ONE_HOT.repeat(1, 4),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_perfect_code_is_found_among_flags_and_copies_and_the_layout_is_said_once(layout, capsys):
    callbacks = [Disentanglement(), BestMatch()]
    for callback in callbacks:
        callback.trainer = SimpleNamespace(callbacks=callbacks)
        for epoch in (1, 2):
            validate(callback, [interaction(LAYOUTS[layout], CODE)], epoch)
    assert callbacks[0].latest["posdis"] > 0.85
    assert capsys.readouterr().err == f"sender_input is read as {layout}\n"


@pytest.mark.parametrize(
    "inputs",
    [
        torch.stack([ONE_HOT, ONE_HOT.roll(7, 0), ONE_HOT.flip(0)], dim=1),
        torch.cat([ONE_HOT[:, 1:6], ONE_HOT[:, 7:]], dim=1),
    ],
    ids=["distractors", "blocks that may be blank"],
)
def test_an_unclear_layout_gets_no_figure_and_advice_that_works(inputs, capsys):
    validate(TopSim(), [interaction(inputs, CODE)])
    out, err = capsys.readouterr()
    assert json.loads(out)["topsim"] is None
    option, answer = err.rpartition("as in ")[2].split("=")
    told = TopSim(**{option: json.loads(answer)})
    validate(told, [interaction(inputs, CODE)])
    assert told.latest["topsim"] == pytest.approx(1)


def test_continuous_messages_get_a_topsim_of_vectors_and_no_measure_of_symbols(capsys):
    for callback in (TopSim(), Disentanglement()):
        validate(callback, [interaction(ONE_HOT, 0.7 * ONE_HOT)])
    out, err = capsys.readouterr()
    first, second = map(json.loads, out.splitlines())
    assert first["topsim"] == pytest.approx(1) and second["posdis"] is None
    assert "euclidean" in err and "measures of symbols are undefined" in err


def test_the_constant_step_is_printed_under_its_own_name():
    callback = TRE(constant_step=True, steps=5)
    validate(callback, [interaction(ONE_HOT, F.one_hot(CODE, 20).float())])
    expected = metrics.tre(VALUES, CODE, constant_step=True, steps=5, vocab_size=20)
    assert "tre" not in callback.latest and callback.latest["tre_constant_step"] == pytest.approx(expected)


def test_frequency_and_modes(capsys):
    train([TopSim(every=2, train=True)], n_epochs=5)
    lines = [(line["epoch"], line["mode"]) for line in printed(capsys)]
    assert lines == [(2, "train"), (2, "test"), (4, "train"), (4, "test")]


def test_a_thousand_batches_are_sampled_evenly_and_repeatably():
    def rows(seed, epoch):
        seen = []
        callback = TopSim(lambda inputs: seen.append(inputs) or inputs % 3, max_rows=500, seed=seed)
        validate(callback, (interaction(ids, ids % 5) for ids in torch.arange(4000).view(1000, 4, 1)), epoch)
        return seen[0].flatten().tolist()

    first = rows(seed=1, epoch=3)
    assert len(set(first)) == len(first) == 500
    assert first == rows(seed=1, epoch=3) != rows(seed=2, epoch=3)
    assert np.histogram(first, bins=4, range=(0, 4000))[0].min() > 90


def test_no_batch_of_images_is_kept_alive():
    callback, storages = TopSim(max_rows=20, attribute_distance="cosine"), []
    callback.on_validation_begin(1)
    for batch_id in range(200):
        images = torch.rand(8, 3, 32, 32)
        storages.append(weakref.ref(images.untyped_storage()))
        callback.on_batch_end(interaction(images, torch.randint(5, (8, 3))), 0.0, batch_id, is_training=False)
        assert sum(row.untyped_storage().nbytes() for row in callback._sample.inputs) <= 20 * images[0].nbytes
    assert sum(storage() is not None for storage in storages) == 1
    callback.on_validation_end(0.0, None, 1)
    assert -1 < callback.latest["topsim"] < 1


def test_an_undefined_value_is_printed_as_null_and_explained_once(capsys):
    callback = TopSim()
    for epoch in (1, 2):
        validate(callback, [interaction(VALUES, torch.ones_like(VALUES))], epoch)
    output = capsys.readouterr()
    assert output.out.splitlines()[-1] == '{"topsim": null, "mode": "test", "epoch": 2}'
    assert output.err.splitlines()[1:] == ["warning: topsim is undefined: all messages are the same"]


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: validate(TopSim(), [interaction(None, VALUES)]), "does not log both in validation"),
        (lambda: validate(TopSim([6, 5]), [interaction(ONE_HOT, VALUES)]), "add up to 11, but sender_input has 12"),
        (lambda: validate(TopSim(), [interaction(ONE_HOT, VALUES[:3])]), "36 sender inputs but 3 messages"),
        (lambda: TopSim(every=0), "every"),
        (lambda: TRE(test=False), "nothing to measure"),
    ],
)
def test_mistakes_name_their_cause(mistake, cause):
    with pytest.raises(InputError, match=cause):
        mistake()


@pytest.mark.egg
@pytest.mark.parametrize("mode", ["gs", "rf"])
def test_in_a_stock_zoo_game(mode, tmp_path, monkeypatch, capsys):
    from egg import core
    from egg.zoo.basic_games import play

    callbacks = [TRE(), TopSim(), Disentanglement()]
    stock_trainer, seen = core.Trainer, []

    class Witness(core.Callback):
        def on_validation_end(self, loss, logs, epoch):
            seen.append(logs.message)

    monkeypatch.setattr(core, "Trainer", lambda **kw: stock_trainer(**{**kw, "callbacks": [*callbacks, Witness()]}))
    monkeypatch.setattr(core.util, "common_opts", None)
    monkeypatch.setattr(sys, "argv", ["play"])
    np.savetxt(tmp_path / "items.txt", VALUES, fmt="%d")
    files = [f"--{part}_data={tmp_path / 'items.txt'}" for part in ("train", "validation")]
    sizes = ["--n_attributes=2", "--n_values=6", "--vocab_size=20", "--max_len=3", "--n_epochs=2", "--batch_size=9"]
    play.main([*files, *sizes, f"--mode={mode}", "--random_seed=1", "--no_cuda"])

    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines() if line.startswith("{")]
    assert [key for line in lines[-3:] for key in line if key not in ("mode", "epoch")] == [
        *("tre", "tre_score", "topsim", "posdis", "bosdis")
    ]
    assert lines[-2]["topsim"] == pytest.approx(metrics.topsim(VALUES, seen[-1], eos=0))
