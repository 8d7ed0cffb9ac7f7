"""A whole training step of the pointing game, as one node of autograd: speaking, hearing, the loss and its gradient.

A step of small agents otherwise spends most of its time between the kernels. Random numbers are drawn in the order in
which the agents' own methods draw them.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch._utils import _unflatten_dense_tensors
from torch.autograd.function import once_differentiable

from egg_icc.agents.embeddings import GAIN
from egg_icc.agents.kernels import pointing
from egg_icc.agents.kernels.autograd import address, fill_with_noise, quick_noise, whole_tiles
from egg_icc.agents.kernels.choice import compiled_network
from egg_icc.agents.kernels.compiling import run
from egg_icc.agents.kernels.prepared import Gradients, PreparedEmbedding, PreparedPass

_Pair = tuple[int, int]


class _Known(torch.autograd.Function):
    """A loss whose gradients are known."""

    @staticmethod
    def forward(ctx: Any, loss: Tensor, gradient: Gradients, *parameters: Tensor) -> Tensor:
        ctx.flat, ctx.parameters, ctx.used = gradient.flat.clone(), parameters, gradient.used
        return loss.clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        parts = zip(ctx.parameters, _unflatten_dense_tensors(ctx.flat * d_loss, ctx.parameters), strict=True)
        return None, None, *[part if id(x) in ctx.used else None for x, part in parts]


class _Speaker:
    def __init__(self, agent: Any, table: Tensor, batch: int, gradient: Gradients) -> None:
        self.agent, self.gradient, padded = agent, gradient, whole_tiles(batch)
        self.embedding = PreparedEmbedding(agent.speaking_embeddings.items, batch, padded, agent.item_scale, gradient)
        item, path = self.embedding.output, compiled_network(agent.decoder, table, agent.max_len, None)
        work = path.speaking(item, table, item.new_zeros(agent.max_len, padded, dtype=torch.long))
        self.noise, self.symbols = (
            item.new_zeros(agent.max_len, padded, len(table)),
            work.tokens[work.job.first_symbol :],
        )
        self.d_one_hot = gradient(self.noise)  # the noise has its shape, and no gradient of its own
        self.network = PreparedPass(path, work, self.noise, self.d_one_hot, gradient)
        self.item, self.d_item, self.own_noise = item[:batch], gradient(item)[:batch], self.noise[:, :batch]

    def forward(self, targets: Tensor, generator: torch.Generator | None) -> None:
        self.embedding.forward(targets)
        if self.agent.dropout:
            self.kept = self.agent.dropout_factors(self.item, self.agent.dropout, generator)
            self.item.mul_(self.kept)
        self.network.path.fill_context(self.network.context, self.embedding.output)
        if self.own_noise.shape == self.noise.shape:
            fill_with_noise(self.noise, generator, self.noise.numel())
        else:
            self.own_noise.copy_(quick_noise(self.own_noise.shape, self.noise, generator))
        self.network.forward(self.agent.logit_factor)

    def backward(self) -> None:
        self.network.backward(self.agent.logit_factor / self.agent.temperature)
        self.network.path.fill_context_backward(self.network.context, self.embedding.output, self.gradient)
        if self.agent.dropout:
            self.d_item.mul_(self.kept)
        self.embedding.backward()


class _Listener:
    """It hears each of its speakers, and passes the gradient back to them."""

    def __init__(
        self, agent: Any, table: Tensor, speakers: Sequence[_Speaker], shape: tuple[int, int], gradient: Gradients
    ) -> None:
        self.agent, self.shape, self.gradient, n = agent, shape, gradient, shape[0] * shape[1]
        self.embedding = PreparedEmbedding(agent.listening_embeddings.items, n, n, agent.score_factor, gradient)
        path, self.passes = compiled_network(agent.encoder, table, agent.max_len, None), []
        for speaker in speakers:
            work = path.listening(table, speaker.symbols, 1)
            work = work if work.context is None else work._replace(context=work.context.contiguous().clone())
            self.passes.append(PreparedPass(path, work, None, speaker.d_one_hot, gradient))

    def play(
        self, weights: Sequence[float], places: Tensor, contexts: Tensor, loss: Tensor, generator: Any
    ) -> list[Tensor]:
        """Adds to the loss, and gives the scores for each speaker."""
        (batch, size), agent, candidates, found = self.shape, self.agent, self.embedding.output, []
        self.embedding.forward(contexts)
        if agent.dropout:
            like = candidates.new_empty(len(self.passes), batch, agent.hidden)
            kept = agent.dropout_factors(like, agent.dropout, generator)
        for number, (network, weight) in enumerate(zip(self.passes, weights, strict=True)):
            encoded, d_encoded, scores = network.states, self.gradient(network.states), loss.new_empty(batch, size)
            network.path.fill_context(network.context, None)
            network.forward()
            if agent.dropout:
                encoded[:batch].mul_(kept[number])
            tensors = encoded, candidates, places, scores, loss, d_encoded, self.gradient(candidates)
            run(pointing.forward_and_back, (batch, size, agent.hidden, *map(address, tensors)), weight / batch)
            if agent.dropout:
                d_encoded[:batch].mul_(kept[number])
            network.backward()
            network.path.fill_context_backward(network.context, None, self.gradient)
            found.append(scores)
        self.embedding.backward()
        return found


class Exchange:
    """For agents that `choice.can_exchange`, the `pairs` that play, and contexts whose `shape` is `[B, K]`."""

    @torch.no_grad()
    def __init__(self, agents: Sequence[Any], pairs: Sequence[_Pair], shape: tuple[int, int]) -> None:
        roles = [(agents[by].speaking_embeddings, agents[by].decoder) for by, _ in pairs]
        roles += [(agents[to].listening_embeddings, agents[to].encoder) for _, to in pairs]
        self.gradient = Gradients([*nn.ModuleList(part for role in roles for part in role).parameters()])
        self.batch, self.tables = shape[0], dict[Tensor, Tensor]()
        self.speakers = {
            by: _Speaker(agents[by], self._table(agents[by].speaking_embeddings), self.batch, self.gradient)
            for by in dict.fromkeys(by for by, _ in pairs)
        }
        self.listeners = []
        for to in dict.fromkeys(to for _, to in pairs):
            own, table = [pair for pair in pairs if pair[1] == to], self._table(agents[to].listening_embeddings)
            heard = [self.speakers[by] for by, _ in own]
            self.listeners.append((own, _Listener(agents[to], table, heard, shape, self.gradient)))

    def _table(self, embeddings: Any) -> Tensor:
        if embeddings.symbols not in self.tables:
            self.tables[embeddings.symbols] = embeddings.table()
        return self.tables[embeddings.symbols]

    def __call__(
        self, weights: Mapping[_Pair, float], targets: Tensor, places: Tensor, contexts: Tensor, generator: Any
    ) -> tuple[Tensor, Tensor, dict[_Pair, Tensor]]:
        """The weighted sum of the pairs' mean losses, the first speaker's symbols `[B, L]`, and each pair's scores."""
        gradient, scores = self.gradient, dict[_Pair, Tensor]()
        with torch.no_grad():
            loss = targets.new_zeros(())
            gradient.clear()
            for symbols, table in self.tables.items():
                torch.mul(symbols, GAIN, out=table)
            for speaker in self.speakers.values():
                speaker.forward(targets, generator)
            for pairs, listener in self.listeners:
                found = listener.play([weights[pair] for pair in pairs], places, contexts, loss, generator)
                scores.update(zip(pairs, found, strict=True))
            for speaker in reversed(self.speakers.values()):
                speaker.backward()
            for symbols, table in self.tables.items():
                gradient(symbols).add_(gradient(table), alpha=GAIN)
        said = next(iter(self.speakers.values())).symbols[:, : self.batch].T
        loss = _Known.apply(loss, gradient, *gradient.parameters)
        return loss, said.clone(memory_format=torch.contiguous_format), scores
