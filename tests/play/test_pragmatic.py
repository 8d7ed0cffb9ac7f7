"""`pragmatic_messages`, with our agents and with those of `with_dual_roles`."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from egg_icc import InputError, pragmatic_messages, with_dual_roles
from egg_icc.engine.stock import core
from tests.tiny import agents, batch

VOCAB, HIDDEN = 6, 12
KINDS = ["gumbel", "reinforce", "symbol gumbel", "symbol reinforce", "sampling receiver"]
every_kind = pytest.mark.parametrize("kind", [pytest.param(kind, marks=pytest.mark.egg) for kind in KINDS])


def chance_of_target(scores, places):
    return scores.log_softmax(1)[range(len(places)), places]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"arch": "rnn", "eos": True},
        {"arch": "gru", "channel": "reinforce"},
        {"arch": "slots", "attributes": [5] * 3},
    ],
    ids=str,
)
def test_an_agent_understands_its_choice_better_than_its_greedy_message(options):
    (agent,) = agents(1, **options)
    targets, places, contexts, _ = batch()
    greedy = agent.eval().speak(targets).symbols
    chosen = pragmatic_messages(agent, targets, contexts, places)
    gain = chance_of_target(agent.listen(chosen, contexts), places) - chance_of_target(
        agent.listen(greedy, contexts), places
    )
    assert chosen.shape == greedy.shape and gain.min() > -1e-5 and gain.mean() > 0
    assert torch.equal(pragmatic_messages(agent, targets, contexts, places, 1), greedy)
    assert not agent.eos or not chosen[(chosen == 0).cumsum(1) > 0].any()


def test_with_enough_candidates_it_finds_the_best_message_of_all():
    (agent,) = agents(1, vocab_size=3, max_len=2)
    targets, places, contexts, _ = batch()
    every = torch.cartesian_prod(torch.arange(3), torch.arange(3))
    chances = [chance_of_target(agent.eval().listen(one.expand(16, 2), contexts), places) for one in every]
    chosen = pragmatic_messages(agent, targets, contexts, places, 400, temperature=20)
    assert torch.allclose(chance_of_target(agent.listen(chosen, contexts), places), torch.stack(chances).amax(0))


def test_a_sure_listener_still_ranks_the_candidates():
    (agent,) = agents(1)
    sure = copy.deepcopy(agent)
    sure.score_scale *= 2**20  # the target's probability is 0 or 1 in floats
    targets, places, contexts, _ = batch()
    pairs = torch.stack([targets, contexts[range(16), (places + 1) % 5]], 1)
    first = torch.zeros(16, dtype=torch.long)
    assert torch.equal(
        pragmatic_messages(sure, targets, pairs, first), pragmatic_messages(agent, targets, pairs, first)
    )


def test_the_greedy_message_wins_where_none_is_better():
    (agent,) = agents(1)
    targets, places, contexts, _ = batch()
    agent.head = nn.Linear(16, 5)
    nn.init.zeros_(agent.head.weight)
    assert torch.equal(pragmatic_messages(agent, targets, None, places), agent.eval().speak(targets).symbols)


class LikesOnes(nn.Module):
    """A receiver that prefers symbol 1 to symbol 0, so that its choice shows whether a 1 was drawn."""

    def forward(self, message, *_):
        return message.flip(1)


def test_candidates_are_drawn_at_the_temperature():
    (agent,) = agents(1, vocab_size=2, max_len=1, logit_scale=4.0)
    item = batch()[0][:1]
    log_probs = agent.eval().next_symbol_log_probs(torch.zeros(1, 1, dtype=torch.long), item)[0, 0]
    rare = log_probs.argmin()
    places = (1 - rare).expand(8000)
    for temperature in (1.0, 4.0):
        pair = (agent.as_sender(one_symbol=True), LikesOnes())
        chosen = pragmatic_messages(pair, item.expand(8000, -1), None, places, 2, temperature=temperature)
        expected = (log_probs / temperature).softmax(0)[rare].item()
        assert (chosen == rare).float().mean().item() == pytest.approx(expected, abs=0.025)


def test_it_changes_no_mode_weight_or_global_generator():
    (agent,) = agents(1, dropout=0.5, input_dropout=0.5)
    agent.encoder.eval()
    modes = [module.training for module in agent.modules()]
    targets, places, contexts, _ = batch()
    state = torch.get_rng_state()
    chosen = pragmatic_messages(agent, targets, contexts, places)
    assert torch.equal(torch.get_rng_state(), state) and [module.training for module in agent.modules()] == modes
    assert torch.equal(pragmatic_messages(agent.eval(), targets, contexts, places), chosen)
    generator = torch.Generator().manual_seed(1)
    assert not torch.equal(pragmatic_messages(agent, targets, contexts, places, generator=generator), chosen)


def test_the_kernels_choose_as_the_plain_equations_do():
    (agent,) = agents(1)
    targets, places, contexts, _ = batch()
    quick = pragmatic_messages(agent, targets, contexts, places, 8)
    agent.kernels = "off"
    assert (pragmatic_messages(agent, targets, contexts, places, 8) == quick).all(1).float().mean() > 0.9


@pytest.mark.parametrize("options", [{}, {"eos": True}, {"channel": "reinforce", "eos": True}], ids=str)
def test_an_agents_two_views_choose_as_it_does(options):
    (agent,) = agents(1, **options)
    targets, places, contexts, _ = batch()
    of_views = pragmatic_messages((agent.as_sender(), agent.as_receiver()), targets, contexts, places, 8)
    assert torch.equal(of_views, F.pad(pragmatic_messages(agent, targets, contexts, places, 8), (0, 1)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_candidates": 0}, "n_candidates must be a whole number"),
        ({"n_candidates": 2.5}, "n_candidates must be a whole number"),
        ({"temperature": 0}, "temperature must be a finite number above 0"),
        ({"places": torch.zeros(16)}, r"places as long \[16\]"),
        ({"places": torch.full((16,), 5)}, "places from 0 to 4"),
        ({"places": torch.full((16,), -1)}, "places from 0 to 4"),
        ({"contexts": torch.zeros(3, 5, 15)}, "a row for each of 16 rounds"),
        ({"targets": torch.zeros(0, 15)}, "at least one round"),
        ({"agent": nn.Linear(2, 2)}, "expected a DualRoleAgent or a .sender, receiver. pair"),
        ({"agent": (nn.Linear(2, 2), nn.Linear(2, 2))}, "Linear has none"),
    ],
)
def test_a_mistake_is_named(change, message):
    targets, places, contexts, _ = batch()
    arguments = {"agent": agents(1)[0], "targets": targets, "contexts": contexts, "places": places}
    with pytest.raises(InputError, match=message):
        pragmatic_messages(**arguments | change)


class Speaks(nn.Linear):
    def forward(self, x, aux_input):
        torch.rand(1)  # as a module that is noisy in any mode
        return super().forward(x + aux_input["shift"])


class Points(nn.Linear):
    def forward(self, heard, contexts, aux_input):
        self.scores = (super().forward(contexts - aux_input["shift"][:, None]) @ heard.unsqueeze(2)).squeeze(2)
        return self.scores


def pointing(_input, _message, _contexts, output, places, _aux):
    if not output.is_floating_point():
        return (output != places).float(), {}
    return -chance_of_target(output, places), {"chance": chance_of_target(output, places)}


def stock_game(kind):
    points = Points(15, HIDDEN)
    if kind == "gumbel":
        sender = core.RnnSenderGS(Speaks(15, HIDDEN), VOCAB, 8, HIDDEN, 3, 1.0, "lstm")
        return core.SenderReceiverRnnGS(sender, core.RnnReceiverGS(points, VOCAB, 8, HIDDEN, "lstm"), pointing)
    if kind == "reinforce":
        sender = core.RnnSenderReinforce(Speaks(15, HIDDEN), VOCAB, 8, HIDDEN, 3, 2, "gru")
        receiver = core.RnnReceiverDeterministic(points, VOCAB, 8, HIDDEN, "gru", 2)
        return core.SenderReceiverRnnReinforce(sender, receiver, pointing)
    receiver = core.SymbolReceiverWrapper(points, VOCAB, HIDDEN)
    if kind == "symbol gumbel":
        return core.SymbolGameGS(core.GumbelSoftmaxWrapper(Speaks(15, VOCAB)), receiver, pointing)
    wrapper = core.ReinforceWrapper if kind == "sampling receiver" else core.ReinforceDeterministicWrapper
    return core.SymbolGameReinforce(core.ReinforceWrapper(Speaks(15, VOCAB)), wrapper(receiver), pointing)


class Says(nn.Module):
    """A sender of given symbols, so that the stock game itself judges them."""

    def __init__(self, kind, symbols):
        super().__init__()
        symbols = symbols if kind in ("gumbel", "reinforce") else symbols[:, 0]
        nothing = torch.zeros(symbols.shape)
        self.output = F.one_hot(symbols, VOCAB).float() if "gumbel" in kind else (symbols, nothing, nothing)

    def forward(self, *_):
        return self.output


def heard_in_the_stock_game(kind, symbols, receiver, rounds):
    game = stock_game(kind)
    game.sender = Says(kind, symbols)
    game.receiver = receiver
    _, logs = game.eval()(*rounds)
    if kind == "sampling receiver":
        return chance_of_target(receiver.agent.agent.scores, rounds[1])
    return logs.aux["chance"]


@every_kind
def test_an_agent_of_a_users_game_finds_the_message_that_its_receiver_understands_best(kind):
    game = with_dual_roles(lambda: stock_game(kind))
    agent = game.agents[1]
    targets, places, contexts = (part[:6] for part in batch()[:3])
    aux_input = {"shift": torch.randn(6, 15)}
    rounds = (targets, places, contexts, aux_input)

    state = torch.get_rng_state()
    chosen = pragmatic_messages(agent, targets, contexts, places, 3000, temperature=50, aux_input=aux_input)
    assert torch.equal(torch.get_rng_state(), state) and all(module.training for module in game.modules())
    assert not chosen[(chosen == 0).cumsum(1) > 0].any()

    is_sequence = kind in ("gumbel", "reinforce")
    every = (
        F.pad(torch.cartesian_prod(*[torch.arange(VOCAB)] * 3), (0, 1)) if is_sequence else torch.arange(VOCAB)[:, None]
    )
    repeated = [part.repeat_interleave(len(every), 0) for part in (*rounds[:3], aux_input["shift"])]
    chances = heard_in_the_stock_game(kind, every.repeat(6, 1), agent.receiver, [*repeated[:3], {"shift": repeated[3]}])
    best = chances.view(6, -1).amax(1)
    assert torch.allclose(heard_in_the_stock_game(kind, chosen, agent.receiver, rounds), best, atol=1e-5)


@every_kind
def test_one_candidate_is_what_a_users_sender_says_by_itself(kind):
    agent = with_dual_roles(lambda: stock_game(kind)).agents[0]
    targets, places, contexts, _ = batch()
    aux_input = {"shift": torch.randn(16, 15)}
    chosen = pragmatic_messages(agent, targets, contexts, places, 1, aux_input=aux_input)
    said = agent.sender.eval()(targets, aux_input)  # it would show a hook that was left behind
    greedy = (said.argmax(-1) if "gumbel" in kind else said[0]).reshape(16, -1)
    assert torch.equal(chosen, greedy * ((greedy == 0).cumsum(1) == 0))
