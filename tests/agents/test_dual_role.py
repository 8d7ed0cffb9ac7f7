import copy

import pytest
import torch
from torch import nn

from egg_icc import DualRoleAgent, InputError, ReferenceGame, cross_play
from egg_icc.data import shapes

every_arch = pytest.mark.parametrize("arch", ["transformer", "rnn", "gru", "linear"])
every_channel = pytest.mark.parametrize("channel", ["gumbel", "reinforce"])


def small(**options):
    return DualRoleAgent(**{"n_features": 6, "vocab_size": 9, "max_len": 3, "hidden": 8, **options})


def reached(agent, output):
    """The names of the parameters that an output depends on."""
    names, parameters = zip(*agent.named_parameters(), strict=True)
    gradients = torch.autograd.grad(output.square().sum(), parameters, allow_unused=True)
    return {name for name, gradient in zip(names, gradients, strict=True) if gradient is not None}


@every_arch
@pytest.mark.parametrize("own_encoder", [False, True])
@pytest.mark.parametrize(
    ("sharing", "expected"),
    [("none", set()), ("embeddings", {"items", "symbols"}), ("all", {"items", "symbols", "network"})],
)
def test_what_the_two_roles_share(arch, sharing, expected, own_encoder):
    agent = small(arch=arch, sharing=sharing, item_encoder=nn.Linear(6, 8) if own_encoder else None)
    agent, symbols = copy.deepcopy(agent), torch.randint(9, (4, 3))
    speaking = reached(agent, agent.log_prob(symbols, torch.rand(4, 6)))
    listening = reached(agent, agent.listen(symbols, torch.rand(4, 5, 6)))
    assert {name.split(".")[1] if "embeddings" in name else "network" for name in speaking & listening} == expected


@pytest.mark.parametrize(
    ("sharing", "layer"), [("embeddings", nn.TransformerDecoderLayer), ("all", nn.TransformerEncoderLayer)]
)
def test_only_the_symmetric_transformer_speaks_with_an_encoder(sharing, layer):
    assert type(small(sharing=sharing).decoder.layers[0]) is layer


@every_arch
@every_channel
def test_training_samples_and_evaluation_is_greedy(arch, channel):
    agent, items = small(arch=arch, channel=channel, logit_scale=0.1), torch.rand(20, 6)
    assert not torch.equal(agent.speak(items).symbols, agent.speak(items).symbols)
    said = agent.eval().speak(items)
    assert said.symbols.dtype == torch.long and said.symbols.shape == (20, 3) and said.one_hot is None
    assert torch.equal(said.symbols, agent.next_symbol_log_probs(said.symbols, items).argmax(-1))
    assert torch.equal(
        agent.listen(said, items[None].expand(20, -1, -1)), agent.listen(said.symbols, items[None].expand(20, -1, -1))
    )


@every_arch
def test_a_gumbel_message_is_exactly_one_hot(arch):
    said = small(arch=arch).speak(torch.rand(5, 6))
    assert said.one_hot.requires_grad
    assert torch.equal(said.one_hot, nn.functional.one_hot(said.symbols, 9).float())


@every_arch
@pytest.mark.parametrize("eos", [False, True])
def test_samples_follow_log_prob(arch, eos):
    agent, item = small(arch=arch, vocab_size=3, max_len=2, eos=eos, channel="reinforce"), torch.rand(1, 6)
    said = agent.speak(item.expand(6000, -1))
    messages, counts = said.symbols.unique(dim=0, return_counts=True)
    torch.testing.assert_close(
        counts / 6000, agent.log_prob(messages, item.expand(len(messages), -1)).exp(), atol=0.025, rtol=0
    )
    torch.testing.assert_close(said.log_probs.sum(1), agent.log_prob(said.symbols, item.expand(6000, -1)))


@pytest.mark.parametrize("arch", ["transformer", "rnn"])
@pytest.mark.parametrize("eos", [False, True])
def test_reinforce_scores_a_message_with_the_dropout_that_it_was_sampled_with(arch, eos):
    """With sharp logits, the symbol that was said is all but certain, though only under that dropout."""
    agent, items = small(arch=arch, channel="reinforce", eos=eos, logit_scale=1e6), torch.rand(200, 6)
    if arch == "rnn":
        agent.decoder.lstm = nn.LSTM(8, 8, num_layers=2, dropout=0.5)
    else:
        agent.decoder.layers[0] = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.5)
    first, second = agent.speak(items), agent.speak(items)
    assert first.log_probs.mean() > -0.01 and not torch.equal(first.symbols, second.symbols)


@every_arch
@pytest.mark.parametrize("eos", [False, True])
def test_what_follows_symbol_zero_counts_only_without_an_end_symbol(arch, eos):
    agent, context = small(arch=arch, eos=eos).eval(), torch.rand(1, 5, 6)
    first, second = (agent.listen(torch.tensor([message]), context) for message in ([0, 5, 6], [0, 7, 8]))
    assert torch.equal(first, second) == eos


@every_arch
@every_channel
def test_a_speaker_that_never_stops_says_max_len_symbols(arch, channel):
    agent = small(arch=arch, channel=channel, eos=True, vocab_size=500).eval()
    with torch.no_grad():
        agent.speaking_embeddings.symbols[0] = 0  # a logit of 0 is never the highest of 500
    said, sent = agent.speak(torch.rand(4, 6)), agent.as_sender()(torch.rand(4, 6))
    assert said.symbols.shape == (4, 3) and said.lengths.tolist() == [3] * 4 and said.symbols.all()
    sent = sent[0] if channel == "reinforce" else sent.argmax(-1)
    assert sent.shape == (4, 4) and sent[:, :3].all() and not sent[:, 3].any()


@every_arch
@every_channel
def test_everything_after_the_end_symbol_is_zero(arch, channel):
    said = small(arch=arch, channel=channel, eos=True, vocab_size=3, logit_scale=0.1).speak(torch.rand(50, 6))
    rows = said.symbols.tolist()
    assert said.lengths.tolist() == [row.index(0) + 1 if 0 in row else 3 for row in rows]
    assert not any(any(row[row.index(0) :]) for row in rows if 0 in row)
    assert set(said.lengths.tolist()) == {1, 2, 3}


@every_arch
@pytest.mark.parametrize("where", ["constructor", "sender", "game"])
def test_a_temperature_that_is_a_parameter_trains(arch, where):
    temperature = nn.Parameter(torch.tensor([1.5]))
    game = ReferenceGame(
        [small(arch=arch, **({"temperature": temperature} if where == "constructor" else {})) for _ in "12"]
    )
    if where != "constructor":
        (game if where == "game" else game.agents[0].as_sender()).temperature = temperature
    contexts = torch.rand(8, 3, 6)
    game(contexts[:, 0], torch.zeros(8).long(), contexts)[0].backward()
    assert temperature.grad.item() != 0 and any(p is temperature for p in game.parameters())


def test_only_identity_attention_lets_an_untrained_agent_understand_itself():
    def own_accuracy(**options):
        agent, items = DualRoleAgent(500, sharing="embeddings", **options), shapes(200).vectors
        return cross_play([agent], items).item()

    assert own_accuracy(attention_init="identity") > 0.35 > 0.28 > own_accuracy()


def test_position_scale_sizes_the_positions_and_markers_and_nothing_else_also_after_a_reset():
    def weights(scale):
        torch.manual_seed(0)
        agent = DualRoleAgent(6, sharing="none", position_scale=scale)
        agent.reset()
        return agent.state_dict()

    usual, small_ones = weights(1.0), weights(0.1)
    for name, x in usual.items():
        torch.testing.assert_close(small_ones[name], 0.1 * x if name.endswith(("positions", "marker")) else x)


@pytest.mark.parametrize(("attention_init", "size"), [("random", 0.1), ("identity", 1.0)])
def test_the_usual_size_of_positions_suits_the_start_of_attention(attention_init, size):
    positions = DualRoleAgent(6, attention_init=attention_init).encoder.positions
    assert positions.std().item() == pytest.approx(size, rel=0.25)


def test_numeric_items_that_differ_only_in_size_are_told_apart():
    agent = small(n_features=1).eval()
    scores = agent.listen(torch.tensor([[1, 2, 3]]), torch.tensor([[[1.0], [2.0]]]))
    assert not torch.isclose(scores[0, 0], scores[0, 1], rtol=1e-2)


def test_input_dropout_acts_only_in_training():
    seen = []
    encoder = nn.Linear(600, 8)
    encoder.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    agent = small(item_encoder=encoder, input_dropout=0.25)
    agent.speak(torch.ones(10, 600))
    agent.eval().speak(torch.ones(10, 600))
    assert (seen[0] == 0).float().mean().item() == pytest.approx(0.25, abs=0.02) and (seen[1] == 1).all()


@pytest.mark.parametrize("middle", [nn.ReLU, lambda: nn.BatchNorm1d(5), lambda: nn.Softmax(1)])
def test_a_head_gives_each_of_a_rounds_messages_what_it_would_give_it_alone(middle):
    agent = small(head=nn.Sequential(nn.Linear(8, 5), middle()))
    encoded = torch.randn(4, 3, 8)
    alone = torch.stack([agent.head(one) for one in encoded.unbind(1)], 1)
    torch.testing.assert_close(agent.respond(encoded, None, None), alone)


@every_arch
@every_channel
@pytest.mark.parametrize("sharing", ["none", "all"])
@pytest.mark.parametrize("device", ["meta", "cuda", "mps"])
def test_every_tensor_follows_the_agent_to_its_device(arch, channel, sharing, device):
    if device != "meta" and not getattr(torch, device).is_available():
        pytest.skip("needs a GPU")
    agent = small(arch=arch, channel=channel, sharing=sharing, eos=True, dropout=0.1).to(device)
    items = torch.rand(4, 6, device=device)
    said = agent.speak(items)
    (
        agent.listen(said, torch.rand(4, 5, 6, device=device)).sum() + agent.log_prob(said.symbols, items).sum()
    ).backward()
    assert agent.speaking_embeddings.symbols.grad.device.type == device


@pytest.mark.parametrize(
    ("mistake", "expected"),
    [
        (lambda: small(max_len=0), "max_len must be a whole number of at least 1"),
        (lambda: small(sharing="some"), "none, embeddings, all"),
        (lambda: small(arch="lstm"), "transformer, rnn, gru, slots, linear, or a subclass"),
        (lambda: small(arch="gru", n_layers=2), "the GRU has one layer"),
        (lambda: small(n_heads=3), "multiple of n_heads"),
        (lambda: small().speak(torch.rand(4, 7)), r"\[batch, 6\], but got float32 \[4, 7\]"),
        (lambda: small().listen(torch.tensor([[9]]), torch.rand(1, 5, 6)), "vocabulary of 9 symbols"),
        (lambda: small().listen(torch.rand(1, 3, 10), torch.rand(1, 5, 6)), "vocabulary of 9 symbols"),
        (lambda: small().listen(torch.ones(1, 5).long(), torch.rand(1, 5, 6)), "1 to 3"),
        (lambda: small().listen(torch.tensor([[1]]), torch.rand(5, 6)), r"\[1, context, 6\]"),
        (lambda: small().listen(torch.tensor([[1]])), "needs a head"),
        (lambda: small().log_prob(torch.tensor([[1]]), torch.rand(2, 6)), r"long \[2, 1 to 3\]"),
        (lambda: small(item_encoder=nn.Linear(6, 5)).speak(torch.rand(4, 6)), r"item_encoder to give \[4, 8\]"),
        (lambda: small().as_sender(one_symbol=True), "max_len=1"),
    ],
)
def test_an_error_names_what_was_expected(mistake, expected):
    with pytest.raises(InputError, match=expected):
        mistake()
