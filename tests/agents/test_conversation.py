"""An agent's memory across turns."""

import pytest
import torch
import torch.nn.functional as F

from egg_icc import DualRoleAgent, InputError
from egg_icc.engine import Interaction, fit

ITEMS = torch.eye(6)
CANDIDATES = ITEMS.expand(6, 6, 6)


def agent(**options):
    return DualRoleAgent(6, **{"vocab_size": 5, "max_len": 6, "hidden": 16, "arch": "gru", **options})


@pytest.mark.parametrize("eos", [False, True])
@pytest.mark.parametrize("arch", ["rnn", "gru", "transformer"])
def test_a_first_turn_is_the_message_that_the_agent_would_say(arch, eos):
    torch.manual_seed(0)
    alice = agent(arch=arch, eos=eos, channel="reinforce", kernels="off").eval()
    turn, message = alice.converse(ITEMS).speak(6), alice.speak(ITEMS)
    assert torch.equal(turn.symbols, message.symbols) and torch.equal(turn.lengths, message.lengths)
    assert torch.allclose(turn.log_probs, message.log_probs, atol=1e-5)
    assert torch.allclose(turn.entropies, message.entropies, atol=1e-5)


@pytest.mark.parametrize("sharing", ["none", "embeddings", "all"])
@pytest.mark.parametrize("arch", ["rnn", "gru", "transformer"])
def test_it_remembers_its_item_and_the_order_of_what_it_heard(arch, sharing):
    alice = agent(arch=arch, sharing=sharing).eval()

    def response(items, *heard):
        talk = alice.converse(items)
        for symbol in heard:
            talk.listen(torch.full((6, 1), symbol))
        assert talk.symbols.tolist() == [[*heard]] * 6
        return talk.respond(CANDIDATES)

    assert torch.equal(response(ITEMS, 1, 2, 3), response(ITEMS, 1, 2, 3))
    for other in response(ITEMS, 2, 1, 3), response(ITEMS, 4, 2, 3), response(ITEMS.flip(0), 1, 2, 3):
        assert not torch.allclose(other, response(ITEMS, 1, 2, 3), atol=1e-6)


def test_without_sharing_speaking_and_responding_use_different_weights():
    alice = agent(sharing="none", channel="reinforce")
    talk = alice.converse(ITEMS)
    said = talk.speak()
    for loss, parts in (
        (said.log_probs, {"speaking_embeddings", "decoder"}),
        (talk.respond(CANDIDATES), {"listening_embeddings", "encoder"}),
    ):
        alice.zero_grad()
        loss.square().sum().backward()
        assert {name.split(".")[0] for name, one in alice.named_parameters() if one.grad is not None} == parts


def test_under_gumbel_the_gradient_reaches_the_first_turn_through_the_partner():
    asker, answerer = agent().converse(ITEMS), agent().converse(ITEMS)
    question = asker.speak()
    question.one_hot.retain_grad()
    answerer.listen(question)
    asker.listen(answerer.speak(reply=True), reply=True)
    asker.respond(CANDIDATES).square().sum().backward()
    assert question.one_hot.grad.abs().sum() > 0


def test_it_says_only_the_symbols_that_it_may_and_those_at_their_stated_chances():
    torch.manual_seed(0)
    said = agent(channel="reinforce", logit_scale=1.0).converse(ITEMS[:1].expand(4000, 6)).speak(among=[1, 3])
    assert set(said.symbols.flatten().tolist()) == {1, 3} and said.entropies.isfinite().all()
    is_one = said.symbols[:, 0] == 1
    assert is_one.float().mean() == pytest.approx(said.log_probs[is_one][0].exp().item(), abs=0.03)


class Lookup(torch.nn.Module):
    """The answerer has two bits, and room for one. The asker must ask for the one that it needs."""

    def __init__(self):
        super().__init__()
        options = {"item_scale": 0.2, "logit_scale": 8.0, "score_scale": 10.0, "channel": "reinforce", "hidden": 32}
        self.alice, self.bob = agent(**options), agent(**options)

    def forward(self, objects, truth, tasks, aux_input=None):
        asker, answerer = self.alice.converse(tasks), self.bob.converse(objects)
        answerer.listen(question := asker.speak(among=[0, 1]))
        asker.listen(answer := answerer.speak(among=[2, 3], reply=True), reply=True)
        scores = asker.respond(ITEMS[:4].expand(len(tasks), 4, 6))
        cost = F.cross_entropy(scores, truth, reduction="none")
        surrogate = (cost - cost.mean()).detach()[:, None] * (question.log_probs + answer.log_probs)
        loss = cost.mean() + (surrogate - 0.05 * question.entropies - 0.2 * answer.entropies).mean()
        return loss, Interaction(None, None, None, {}, None, None, None, {"acc": (scores.argmax(1) == truth).float()})


@pytest.mark.parametrize("engine", ["builtin", pytest.param("egg", marks=pytest.mark.egg)])
def test_a_users_game_learns_to_ask_for_what_it_needs(engine):
    torch.manual_seed(0)
    first, second, task = torch.cartesian_prod(torch.arange(2), torch.arange(2, 4), torch.arange(2)).repeat(32, 1).T
    batch, game = (ITEMS[first] + ITEMS[second], torch.where(task == 0, first, second), ITEMS[4 + task]), Lookup()
    fit(game, torch.optim.Adam(game.parameters(), 0.003), [batch] * 50, n_epochs=4, engine=engine)
    assert game.eval()(*batch)[1].aux["acc"].mean() == 1  # without questions, 0.75 is the most


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: agent(arch="slots", attributes=[3, 3]).converse(ITEMS), "slot agent has no memory"),
        (lambda: agent().converse(ITEMS[:, :5]), r"items as a tensor \[batch, 6\]"),
        (lambda: agent().converse(ITEMS).speak(0), "1 to 6 symbols"),
        (lambda: agent().converse(ITEMS).speak(among=[5]), "symbols 0 to 4"),
        (lambda: agent().converse(ITEMS).speak(reply=True), "needs a turn before it"),
        (lambda: agent().converse(ITEMS).listen(torch.zeros(2, 1).long()), r"long \[6, 1 to 6\]"),
        (lambda: agent().converse(ITEMS).listen(torch.full((6, 1), 5)), "vocabulary of 5"),
        (lambda: [talk.speak(4) for talk in [agent(arch="transformer").converse(ITEMS)] * 2], "at most 5 symbols"),
    ],
)
def test_a_mistake_is_named(mistake, cause):
    with pytest.raises(InputError, match=cause):
        mistake()
