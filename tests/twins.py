"""The paper's equations, written plainly with torch's own layers, on a `DualRoleAgent`'s parameters.

They cache nothing. The agents' own equations must match them in value and gradient, and the benchmark times them.
"""

import torch
import torch.nn.functional as F
from torch import nn

from egg_icc.agents.embeddings import GAIN
from egg_icc.agents.lstm import LSTM


def embed_items(embeddings, items):
    embedded = GAIN * items @ embeddings.items.weight + embeddings.items.bias
    return F.layer_norm(embedded, embedded.shape[-1:])


def symbol_tables(embeddings):
    """What a network reads, and what gives its logits."""
    symbols = GAIN * embeddings.symbols
    wide = symbols if embeddings.widening is None else symbols @ embeddings.widening
    return symbols if embeddings.narrow_inputs else wide, wide


def gumbel_softmax(logits, noise, temperature, straight_through):
    soft = F.softmax((logits + noise) / temperature, dim=-1)
    hard = F.one_hot((logits + noise).argmax(-1), logits.shape[-1]).to(soft.dtype)
    return hard - soft.detach() + soft if straight_through else soft


def lstm_step(lstm, x, state):
    """What `nn.LSTMCell.forward` calls."""
    return torch.lstm_cell(x, state, lstm.weight_ih_l0, lstm.weight_hh_l0, lstm.bias_ih_l0, lstm.bias_hh_l0)


def speak(agent, items, choose):
    """One-hot messages [B, L, V] and their logits. `choose(t, logits)` gives the symbol at each step."""
    network = agent.decoder
    table, outputs = symbol_tables(agent.speaking_embeddings)
    item = embed_items(agent.speaking_embeddings, items) * agent.item_scale
    said, words, all_logits = [], [], []
    state = (item, torch.zeros_like(item))
    for t in range(agent.max_len):
        if isinstance(network, LSTM):  # appendix A.1
            state = lstm_step(network.lstm, words[-1] if words else network.start_symbol.expand(len(item), -1), state)
            output = state[0]
        else:
            x = torch.stack([*words, network.next_marker.expand_as(item)]) + network.positions[: t + 1]
            if isinstance(network.layers[0], nn.TransformerDecoderLayer):  # Eq. 3 and 4
                for layer in network.layers:
                    x = layer(x, item[None])
            else:  # Eq. 9 and 10
                x = torch.cat([item[None], x])
                for layer in network.layers:
                    x = layer(x)
            output = x[-1]
        all_logits.append(output @ outputs.T * agent.logit_scale / agent.hidden**0.5)
        said.append(choose(t, all_logits[-1]))
        words.append(said[-1] @ table)
    return torch.stack(said, dim=1), torch.stack(all_logits, dim=1)


def draw_noise(agent, items, generator):
    """From the same random numbers as the agent's own."""
    uniform = torch.rand(agent.max_len, len(items), agent.vocab_size, generator=generator, dtype=items.dtype)
    return -torch.log(-torch.log(uniform))


def sample(agent, items, noise):
    def choose(t, logits):
        return gumbel_softmax(logits, noise[t], agent.temperature, agent.straight_through)

    return speak(agent, items, choose)[0]


def listen(agent, one_hot, contexts):
    network = agent.encoder
    words = one_hot.transpose(0, 1) @ symbol_tables(agent.listening_embeddings)[0]
    if isinstance(network, LSTM):
        state = (network.listening_state.expand(len(one_hot), -1), words.new_zeros(len(one_hot), agent.hidden))
        for word in words:
            state = lstm_step(network.lstm, word, state)
        encoded = state[0]
    else:  # Eq. 6 to 8
        x = torch.cat([words + network.positions[: len(words)], network.item_marker.expand_as(words[:1])])
        for layer in network.layers:
            x = layer(x)
        encoded = x[-1]
    candidates = embed_items(agent.listening_embeddings, contexts)
    scores = (candidates @ encoded.unsqueeze(2)).squeeze(2)
    return scores * agent.score_scale / agent.hidden**0.5


def game_loss(alice, bob, batch, self_play, generator, speak_once=False):
    """Eq. 1, plus Eq. 2 for each agent. Each term has its own call to the speaker, unless `speak_once`."""
    targets, places, contexts = batch[:3]
    noise = draw_noise(alice, targets, generator)
    said = sample(alice, targets, noise)
    loss = F.cross_entropy(listen(bob, said, contexts), places)
    if self_play:
        to_herself = said if speak_once else sample(alice, targets, noise)
        to_himself = sample(bob, targets, draw_noise(bob, targets, generator))
        for agent, message in ((alice, to_herself), (bob, to_himself)):
            loss = loss + self_play * F.cross_entropy(listen(agent, message, contexts), places)
    return loss
