"""Items that are more frequent than others, and messages that are short."""

import math

import pandas as pd
import pytest
import torch
import torch.nn.functional as F

from egg_icc import Config, InputError, load_run, train
from egg_icc.__main__ import main
from egg_icc.data import Rounds, Variants, read_items
from egg_icc.games.reconstruction import Reconstruction, ReconstructionConfig
from egg_icc.games.reconstruction.game import ReconstructionGame
from egg_icc.games.teaching import Teaching
from egg_icc.metrics import abbreviation
from tests.killing import whole_and_resumed
from tests.tiny import ITEMS, TINY, TINY_AGENTS, agents, assert_same_run, batch

WORDS = {"arch": "rnn", "n_attributes": 1, "split": "none", "frequencies": "zipf", "eos": True, "quiet": True}
SHORT = {"impatient": True, "lazy": True, "balanced": True}


def table(folder, counts=None, header="frequency"):
    counts = counts or [(7 * row) % 40 + 1 for row in range(36)]
    rows = [f"thing{row},h{row % 6},f{row // 6},{count}" for row, count in enumerate(counts)]
    (path := folder / "items.csv").write_text("\n".join([f"name,hue,form,{header}", *rows]))
    return path


def test_targets_are_drawn_by_weight_and_distractors_evenly():
    rounds = Rounds(torch.eye(4), context_size=2, weights=[6, 3, 1, 0])
    targets, places, contexts = (
        torch.cat(part) for part in zip(*(one[:3] for _ in range(800) for one in rounds), strict=True)
    )
    assert targets.mean(0).tolist() == pytest.approx([0.6, 0.3, 0.1, 0], abs=0.03) and not targets[:, 3].any()
    distractors = contexts[range(len(places)), 1 - places][targets[:, 0] == 1]
    assert distractors.mean(0).tolist() == pytest.approx([0, 1 / 3, 1 / 3, 1 / 3], abs=0.04)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, -1, 1], "negative, but that of item 1"),
        ([1, None, 1], "missing"),
        (pd.Series([1, math.nan, 1]), "missing"),
        (torch.tensor([1, math.inf, 1]), "infinite"),
        ([0, 0, 0], "all weights are zero"),
        ([1, 2], "each of 3 items"),
        (["a", "b", "c"], "must be numbers"),
    ],
)
def test_bad_weights_are_refused(weights, cause):
    with pytest.raises(InputError, match=cause):
        Rounds(torch.eye(3), context_size=2, weights=weights)


def test_a_recombined_item_has_no_weight():
    with pytest.raises(InputError, match="no weight"):
        Rounds(ITEMS, variants=Variants(ITEMS, [5] * 3), recombine=1.0, weights=[1] * len(ITEMS))
    assert Config(recipe="plus", frequencies="Zipf").resolved().recombine == 0


def test_a_column_called_frequency_is_no_feature_unless_the_user_says_so(tmp_path):
    items = read_items(path := table(tmp_path))
    assert [*items.attributes] == ["hue", "form"] and items.frequencies[:3].tolist() == [1, 8, 15]
    kept = read_items(path, columns="number=frequency")
    assert "frequency" in kept.attributes and kept.frequencies is None
    assert torch.equal(read_items(path, like=kept).vectors, kept.vectors)
    assert read_items(table(tmp_path, ["daily", "rare"] * 18)).attributes["frequency"] == 2


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ([-2] + [1] * 35, "line 2.*negative"),
        ([1] * 35 + [""], "line 37.*empty"),
        ([0] * 36, "all frequencies.*zero"),
        ([1] * 35 + ["NA"], "'NA'"),
    ],
)
def test_bad_frequencies_in_a_file_are_refused(tmp_path, counts, cause):
    with pytest.raises(InputError, match=cause):
        read_items(table(tmp_path, counts))


def test_a_run_weighs_each_item_by_its_own_row(tmp_path):
    counts = [1e6] + [1] * 35
    settings = {"dataset": table(tmp_path, counts, "Times seen"), "frequencies": "Times seen", "split": "none"}
    run = train(Config(**TINY_AGENTS | {"n_epochs": 1}, **settings, eos=True, out=tmp_path / "run"))
    rows = run.message_table().query("speaker == 'alice'").set_index("item")
    assert rows["frequency"].idxmax() == "thing0" and [*run.items.all.attributes] == ["hue", "form"]
    said = run.messages()["alice"][run.items.all.names.index("thing0")]
    assert run.result["lengths"]["alice"]["by_frequency"] == pytest.approx((said > 0).sum().item(), abs=1e-3)
    fifths = 5 * run.result["test"]["by_frequency"]["trained"]["mean"]  # one item in five draws
    assert fifths == pytest.approx(round(fifths), abs=1e-3)

    table(tmp_path, counts[::-1], "Times seen")
    with pytest.raises(InputError, match="data|items"):
        train(run.config.changed(resume=True))


def test_without_a_split_the_result_the_summary_and_the_page_say_so(tmp_path, capsys):
    Reconstruction().command(ReconstructionConfig(**TINY, split="none", frequencies="zipf", eos=True, out=tmp_path))
    run, printed = load_run(tmp_path), capsys.readouterr().out
    assert len(run.items.all) == 50 and torch.equal(run.items.test, run.items.train)
    assert run.result["tested_on"] == "training items" and "No item was held out" in printed
    assert f"By frequency: {100 * run.result['test']['by_frequency']['trained']['mean']:.1f} trained" in printed
    main(["report", str(tmp_path), "--figures", str(tmp_path / "plots")])
    assert "both to train and to test" in (tmp_path / "report.html").read_text("utf-8")
    assert (tmp_path / "plots" / "lengths.pdf").exists()


def test_a_learner_is_never_tested_on_what_it_was_taught(tmp_path):
    train(Config(**TINY, split="none", out=tmp_path / "teacher"))
    for settings in {"split": "none"}, {"teacher": tmp_path / "teacher"}:
        with pytest.raises(InputError, match="--split none"):
            Teaching().run(Teaching.config(**settings, budget=5, out=tmp_path / "run"))


def losses(pair, **options):
    game = ReconstructionGame(pair, [5] * 3, self_play=0.0, generator=torch.Generator().manual_seed(0), **options)
    loss, logs = game(*batch())
    return loss.item(), logs


@pytest.mark.parametrize("eos", [False, True])
def test_each_change_to_the_loss_is_what_it_says(eos):
    torch.manual_seed(0)
    pair = agents(arch="gru", eos=eos, vocab_size=3, logit_scale=0.5, score_scale=0.5)
    plain, logs = losses(pair)
    said, truth = logs.message.as_subclass(torch.Tensor), batch()[0].view(-1, 3, 5).argmax(2)

    def loss_after(n_symbols, prior=0):
        scores = pair[1].listen(said[:, :n_symbols], torch.eye(15).expand(len(said), 15, 15)) + prior
        return F.cross_entropy(scores.view(-1, 3, 5).mT, truth, reduction="none").mean(1).detach()

    assert plain == pytest.approx(loss_after(3).mean().item(), rel=1e-5)
    impatient = sum(loss_after(n).mean() for n in (1, 2, 3)) / 3
    assert losses(pair, impatient=True)[0] == pytest.approx(float(impatient), rel=1e-5)
    lazy = plain + (1000 * (-5 * loss_after(3)).exp() * logs.message_length).mean()
    assert losses(pair, lazy_cost=1000)[0] == pytest.approx(float(lazy), rel=1e-4)
    usual = torch.arange(1.0, 16) / 20
    assert losses(pair, mean_target=usual)[0] == pytest.approx(loss_after(3, usual.log()).mean().item(), rel=1e-5)


def test_frequent_items_get_short_messages(tmp_path):
    world = {"n_values": 60, "n_train": 60, "vocab_size": 12, "max_len": 8, "hidden": 32, "score_scale": 4}
    config = ReconstructionConfig(
        **WORDS, **SHORT, **world, constraint="baseline", n_epochs=600, validation_freq=0, out=tmp_path
    )
    run = load_run(Reconstruction().run(config).folder)
    lengths = run.result["lengths"]
    assert run.result["test"]["trained"]["mean"] > 0.7 and lengths["alice"]["by_frequency"] < 3
    assert lengths["alice"]["abbreviation"] == abbreviation(run.items.all.frequencies, run.messages()["alice"]) < 0
    assert lengths["shortest"]["alike"] == pytest.approx((11 + 2 * 48) / 60)


def test_it_resumes_exactly(tmp_path):
    config = ReconstructionConfig(**TINY, **SHORT, frequencies="zipf", eos=True)
    assert_same_run(*whole_and_resumed(Reconstruction(), config, tmp_path))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"lazy": True}, "--lazy needs --eos"),
        ({"lazy_cost": 1}, "needs --lazy"),
        ({"balanced": True}, "needs --frequencies"),
        ({"frequencies": "count"}, "a column of your --dataset"),
        ({"frequencies": "zipf", "recombine": 0.5}, "not both"),
    ],
)
def test_bad_settings_are_refused(tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        Reconstruction().run(ReconstructionConfig(**settings, out=tmp_path))
