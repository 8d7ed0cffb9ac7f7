import json
import random
import sys
import weakref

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
    callbacks = [TRE([6, 6], eos=0, steps=5), TopSim([6, 6], eos=0), Disentanglement([6, 6], eos=0)]
    assert train(callbacks, engine) == train([], engine)
    last = printed(capsys)[-3:]
    assert last == [callback.latest for callback in callbacks]
    tre = metrics.tre(VALUES, VALUES + torch.tensor([1, 7]), steps=5, vocab_size=13)
    values = [{"tre": tre, "tre_score": 1}, {"topsim": 1}, {"posdis": 1, "bosdis": 1}]
    assert last == [pytest.approx({**value, "mode": "test", "epoch": 2}) for value in values]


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
    assert output.err == "warning: topsim is undefined: all messages are the same\n"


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

    callbacks = [TRE(steps=5), TopSim(), Disentanglement()]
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
