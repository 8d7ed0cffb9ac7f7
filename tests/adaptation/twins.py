"""The update as the paper writes it: term by term, on torch's own LSTM, with nothing shared or cached."""

import copy

import numpy as np
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

from egg_icc.adaptation.models.decoding import END, UNKNOWN
from egg_icc.adaptation.models.describer import MAX_SPOKEN_WORDS


def run_lstm(model, words, codes, state=None):
    """Log-probabilities `[B, L, V]` after words `[B, L]`, and the state."""
    inputs = torch.cat([F.embedding(words, model.embedding), codes[:, None].expand(-1, words.shape[1], -1)], dim=2)
    weights = [torch.cat([model.word_to_gates, model.item_to_gates], dim=1), model.state_to_gates]
    weights += [model.gate_bias, torch.zeros_like(model.gate_bias)]
    zeros = codes.new_zeros(1, len(codes), model.state_to_gates.shape[1])
    options = {"has_biases": True, "num_layers": 1, "dropout": 0.0, "bidirectional": False, "batch_first": True}
    states, *state = torch.lstm(inputs, state or (zeros, zeros), weights, train=torch.is_grad_enabled(), **options)
    logits = F.linear(states, model.state_to_word, model.word_bias) + F.linear(codes, model.item_to_word)[:, None]
    return logits.log_softmax(dim=2), state


def teacher_forced(model, messages, codes):
    """Log-probabilities `[B, L, V]`, the padded messages, and where they are not padding."""
    padded = pad_sequence([torch.tensor(message) for message in messages], batch_first=True)
    real = torch.arange(padded.shape[1]) < torch.tensor([len(message) for message in messages])[:, None]
    return run_lstm(model, F.pad(padded[:, :-1], (1, 0), value=END), codes)[0], padded, real


def likelihood(model, messages, codes):
    log_probs, padded, real = teacher_forced(model, messages, codes)
    return (log_probs.gather(2, padded[..., None])[..., 0] * real).sum(dim=1)


def per_symbol(model, messages, codes):
    return -(likelihood(model, messages, codes) / torch.tensor([len(message) for message in messages])).mean()


@torch.no_grad()
def greedy(model, codes):
    said, state = torch.full((len(codes), 1), END), None
    while not (said[:, 1:] == END).any(dim=1).all():
        log_probs, state = run_lstm(model, said[:, -1:], codes, state)
        log_probs[:, 0, [UNKNOWN, END] if said.shape[1] == 1 else UNKNOWN] = -torch.inf
        said = torch.cat([said, log_probs.argmax(dim=2) * (said.shape[1] <= MAX_SPOKEN_WORDS)], dim=1)
    return [tuple(row[: row.index(END) + 1]) for row in said[:, 1:].tolist()]


def plain_terms(model, initial, context, target, phrases, rehearsed, anchors):
    """`context` and `anchors` are codes; `rehearsed` pairs a message with a row of `context`."""
    terms = {"utterance": per_symbol(model, phrases, context[[target] * len(phrases)])}
    repeated = [phrase for phrase in phrases for _ in context]
    scores = likelihood(model, repeated, context.repeat(len(phrases), 1)).view(len(phrases), -1)
    terms["contrastive"] = F.cross_entropy(scores, torch.full((len(phrases),), target))
    captions = greedy(initial, anchors)
    with torch.no_grad():
        before, _, real = teacher_forced(initial, captions, anchors)
    after = teacher_forced(model, captions, anchors)[0][..., : before.shape[2]]
    terms["kl"] = (before.exp() * (before - after)).sum(dim=2)[real].mean()
    terms["rehearsal"] = per_symbol(model, [one for one, _ in rehearsed], context[[item for _, item in rehearsed]])
    return terms


class PlainAdapter:
    """For one context. It draws the same batches as a `PartnerAdapter` with the same seed."""

    def __init__(self, captioner, domain, context, settings, seed=0):
        self.initial, self.model = captioner, copy.deepcopy(captioner)
        self.domain, self.context = captioner.encode(domain), captioner.encode(context)
        self.settings, self.seed = settings, seed
        self.history = [([caption], item) for item, caption in enumerate(greedy(captioner, self.context))]

    def update(self, message, target):
        settings, generator = self.settings, np.random.default_rng([self.seed, len(self.history)])

        def sample(options, n):
            return [options[index] for index in generator.integers(len(options), size=n)]

        self.model.add_words(self.model.new_words(message))
        parts = self.model.parts(message)
        optimizer = torch.optim.Adam([one for one in self.model.parameters() if one.requires_grad], lr=settings.lr)
        for _ in range(settings.n_steps):
            phrases = sample(parts, settings.batch_size)
            rehearsed = [(sample(some, 1)[0], item) for some, item in sample(self.history, settings.rehearsal_size)]
            anchors = self.domain[generator.choice(len(self.domain), settings.kl_items, replace=False)]
            terms = plain_terms(self.model, self.initial, self.context, target, phrases, rehearsed, anchors)
            optimizer.zero_grad()
            sum(weight * terms[name] for name, weight in settings.weights().items()).backward()
            optimizer.step()
        self.history.append((parts, target))
