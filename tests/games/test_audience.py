"""`--pragmatic` and `--speaker_sees context` in the reference game."""

import itertools

import pytest
import torch

from egg_icc import Config, ContextAgent, InputError, ReferenceGame, compare, load_results, pragmatic_messages, train
from egg_icc.data import Rounds
from egg_icc.games.catalogue import GAMES
from egg_icc.play import cross_play
from results import audience
from tests.killing import whole_and_resumed
from tests.tiny import ITEMS, TINY, agents, assert_same_run, batch, same_weights

REFERENCE = GAMES["reference"]
WAYS = ("trained", "swapped")
ARCHITECTURES = [{"arch": "transformer"}, {"arch": "rnn", "eos": True}, {"arch": "slots", "attributes": [5] * 3}]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    settings = TINY | {"n_train": 200, "n_epochs": 6, "hidden": 16, "lr": 0.01, "n_heads": 2}
    return train(Config(**settings, speaker_sees="context", pragmatic=16, out=tmp_path_factory.mktemp("audience")))


def attentive(n=2, **options):
    """Agents whose gates are open, as after training."""
    found = [ContextAgent(15, vocab_size=10, max_len=3, hidden=16, **options) for _ in range(n)]
    for agent in found:
        agent.speaking_embeddings.context_gate.weight.data.fill_(0.1)
    return found


def test_the_manuals_tables_are_what_the_stored_runs_give():
    manual = (audience.IMAGES.parent / "audience.md").read_text(encoding="utf-8")
    assert [table for table in audience.tables() if table not in manual] == [], "run: python -m results.audience"


# A speaker that checks itself


@pytest.mark.parametrize(
    "settings", [{}, {"noise": 0.3, "eos": True}, {"n_agents": 3, "speaker_sees": "context"}], ids=str
)
def test_one_candidate_gives_the_results_own_figures(tmp_path, settings):
    result = train(Config(**TINY | {"n_epochs": 1}, **settings, pragmatic=1, out=tmp_path)).result
    for part, way in itertools.product(("val", "test"), WAYS):
        greedy = result[part]
        for figures in (greedy["pragmatic"], greedy["pragmatic"]["stranger"], greedy["pragmatic"]["partner"]):
            assert figures[way] == greedy[way] and figures["near"][way] == greedy["near"][way]


def test_the_flag_only_adds_figures(tmp_path):
    plain = train(Config(**TINY, out=tmp_path / "plain"))
    checked = train(Config(**TINY, pragmatic=4, out=tmp_path / "checked"))
    assert same_weights(plain, checked) and checked.config.departures() == plain.config.departures()
    assert checked.result["test"].pop("pragmatic") and checked.result["test"] == plain.result["test"]


def test_the_partners_choice_beats_every_other(run):
    figures = run.result["val"]["pragmatic"]
    for way in WAYS:
        own, stranger, partner = (
            one["near"][way]["mean"] for one in (figures, figures["stranger"], figures["partner"])
        )
        assert partner > own and partner > run.result["val"]["near"][way]["mean"] and partner > stranger


def test_the_summary_and_the_report_show_the_figures(run):
    shown = f"{100 * run.result['test']['pragmatic']['stranger']['near']['swapped']['mean']:.1f}"
    summary = REFERENCE.summary(run)
    assert "stranger's choice" in summary and shown in summary.partition("16 candidates")[2]
    page = REFERENCE.page(run.folder)
    checking, _, seeing = page.partition("A speaker that checks itself")[2].partition("A speaker that sees the context")
    assert shown in checking and "<img" in checking
    assert f"{run.result['test']['messages']['near']['topsim']:.2f}" in seeing.partition("</table>")[0]


@pytest.mark.filterwarnings("ignore:.*the same for every seed")
def test_compare_takes_the_figures(tmp_path):
    for sees, seed in itertools.product(("target", "context"), (1, 2)):
        settings = {"speaker_sees": sees, "random_seed": seed, "out": tmp_path / f"{sees}{seed}"}
        train(Config(**TINY | {"n_epochs": 1}, pragmatic=4, **settings))
    runs = load_results(tmp_path)
    means = runs.groupby("speaker_sees").test_pragmatic_near_trained.mean()
    (row,) = compare(runs, "speaker_sees", "trained, near, pragmatic").itertuples()
    assert row.paired and row.difference == pytest.approx(means["context"] - means["target"])


# A speaker that sees the context


@pytest.mark.parametrize("options", ARCHITECTURES, ids=str)
def test_the_context_changes_a_message_but_its_order_does_not(options):
    game = ReferenceGame(attentive(**options)).eval()
    targets, places, contexts, _ = batch()
    said = game(targets, places, contexts)[1].message
    assert not torch.equal(game(targets, places, contexts.roll(1, 0))[1].message, said)
    for shift in range(1, 5):
        assert torch.equal(game(targets, (places + shift) % 5, contexts.roll(shift, 1))[1].message, said)


def test_a_speaker_gets_the_same_bits_wherever_the_target_stands(monkeypatch):
    game = ReferenceGame(attentive()).eval()
    given = []
    speak = game.agents[0].speak
    monkeypatch.setattr(game.agents[0], "speak", lambda *inputs, **more: given.append(inputs) or speak(*inputs, **more))
    contexts = torch.randn(8, 5, 15)  # their sum rounds differently in another order
    for shift in range(5):
        game(contexts[:, 0], torch.full((8,), shift), contexts.roll(shift, 1))
    first, *others = (torch.cat([targets, *aux_input.values()]) for targets, aux_input in given)
    assert len(first) == 16 and len(others) == 4 and all(torch.equal(first, other) for other in others)


def test_among_equal_items_no_training_gets_beyond_chance():
    game = ReferenceGame(attentive())
    optimiser = torch.optim.Adam(game.parameters(), 0.01)
    targets = ITEMS[:20].repeat_interleave(5, 0)
    places = torch.arange(5).repeat(20)
    rounds = (targets, places, targets.unsqueeze(1).expand(-1, 5, -1))
    for _ in range(20):
        optimiser.zero_grad()
        game(*rounds)[0].backward()
        optimiser.step()
    logs = game.eval()(*rounds)[1]
    by_place = logs.message.view(20, 5, -1)
    assert (by_place == by_place[:, :1]).all()
    assert [logs.aux[name].mean().item() for name in ("acc", "acc_swapped")] == pytest.approx([0.2, 0.2])


@pytest.mark.parametrize("options", ARCHITECTURES, ids=str)
def test_it_starts_and_resets_to_a_plain_agent(options):
    torch.manual_seed(1)
    plain = ReferenceGame(agents(**options)).eval()
    torch.manual_seed(1)
    seeing = ReferenceGame([ContextAgent(15, vocab_size=10, max_len=3, hidden=16, **options) for _ in range(2)]).eval()
    assert torch.equal(seeing(*batch())[1].message, plain(*batch())[1].message)
    (agent,) = attentive(1, **options)
    agent.reset()
    assert not agent.speaking_embeddings.context_gate.weight.any()


def test_imitation_and_self_checking_use_the_context_too():
    game = ReferenceGame(attentive(), self_play=0, imitation=1.0)
    game(*batch())[0].backward()
    assert game.agents[1].speaking_embeddings.context_gate.weight.grad.any()
    targets, places, contexts, _ = batch()
    said = game.eval()(targets, places, contexts)[1].message
    assert torch.equal(pragmatic_messages(game.agents[0], targets, contexts, places, 1), said)
    assert not torch.equal(game.agents[0].speak(targets).symbols, said)


def test_cross_play_lets_the_speaker_see_the_context():
    agent = ContextAgent(6, vocab_size=6, max_len=1, hidden=6, arch="slots", attributes=[6])
    embeddings = agent.speaking_embeddings
    embeddings.values.data = torch.eye(6)  # each value has a symbol of its own
    embeddings.symbols.data = torch.eye(6)
    assert cross_play([agent], torch.eye(6), context_size=3, n_draws=20) == 1
    embeddings.context_gate.weight.data.fill_(1)  # so wide open that it names an item outside the context
    assert cross_play([agent], torch.eye(6), context_size=3, n_draws=20) < 0.6


def test_a_run_learns_to_use_the_context(run):
    assert all(agent.speaking_embeddings.context_gate.weight.any() for agent in run.agents)
    assert run.result["val"]["messages"]["near"]["changed"] > 0 and run.result["val"]["messages"]["length"] == 3
    assert run.config.departures()["speaker_sees"] == "context"


def test_a_speaker_that_sees_only_its_target_has_the_same_figures_under_metrics(tmp_path):
    run = train(Config(**TINY | {"n_train": 100, "n_epochs": 1}, eos=True, metrics=True, out=tmp_path))
    figures = run.result["test"]["messages"]
    said = run.messages()["alice"][run.items.rows_of("test")]
    assert figures["changed"] == figures["near"]["changed"] == 0
    assert figures["length"] == pytest.approx((said != 0).sum().item() / len(said))


@pytest.mark.parametrize(
    "settings",
    [{"constraint": "baseline"}, {"constraint": "shared", "self_play": 0}, {"recipe": "plus", "arch": "slots"}],
    ids=str,
)
def test_a_run_with_both_flags_resumes_exactly(tmp_path, settings):
    config = Config(**TINY, **settings, speaker_sees="context", pragmatic=4)
    assert_same_run(*whole_and_resumed(REFERENCE, config, tmp_path))


def test_weights_of_the_other_kind_of_speaker_are_refused(run, tmp_path):
    with pytest.raises(InputError, match="--speaker_sees is target here, but was context"):
        train(Config(**TINY | {"hidden": 16}, load_from_checkpoint=run.folder, out=tmp_path))


def test_a_context_that_is_no_tensor_is_refused():
    targets, places, contexts, _ = next(iter(Rounds(ITEMS)))
    with pytest.raises(InputError, match="needs it as one float tensor"):
        ReferenceGame(attentive())(targets, places, {"pixels": contexts})
