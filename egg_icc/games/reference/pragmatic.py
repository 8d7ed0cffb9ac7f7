"""The figures of `--pragmatic`: the result's own rounds, played by speakers that check their messages first."""

import copy
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from egg_icc.agents import DualRoleAgent
from egg_icc.data.variants import Variants
from egg_icc.play.evaluation import N_DRAWS, RoundBatches, near_rounds_won, random_rounds, rounds_won
from egg_icc.play.lessons import seeded
from egg_icc.play.pairs import Pair
from egg_icc.play.pragmatic import TEMPERATURE, best_understood, draw_candidates
from egg_icc.play.pragmatic_noise import CandidateNoise
from egg_icc.runs.randomness import Stream
from egg_icc.runs.run import Run
from egg_icc.runs.scores import mean_and_interval

CHOOSERS = ("own", "stranger", "partner")
"""Whose listener picks among the same candidates: the speaker's, one that never trained, or the one who will hear."""
_NOISE_AT_ONCE = 2**21  # numbers; bounds the memory that candidates take


def pragmatic_figures(run: Run, items: Tensor, directions: Mapping[str, list[Pair]]) -> dict[str, Any]:
    """Each direction's accuracy, and the same under `near`. `stranger` and `partner` have that form too."""
    size = run.config.context_size
    pairs = list(dict.fromkeys(pair for some in directions.values() for pair in some))
    play = _PragmaticPlay(run, pairs)

    rng = Stream.RESULT.numpy(run.config.random_seed)
    won = torch.cat([play(items, random_rounds(items, size, rng), draw) for draw in range(N_DRAWS)])
    variants = Variants(items, run.items.all.widths, held_out=run.items.all.vectors)
    won_near = near_rounds_won(play, variants, size, Stream.RESULT.numpy(run.config.random_seed))

    def by_direction(won: Tensor) -> dict[str, Any]:
        columns = {name: [pairs.index(pair) for pair in some] for name, some in directions.items()}
        return {name: mean_and_interval(won[:, some]) for name, some in columns.items()}

    figures = {
        chooser: by_direction(won[:, number]) | {"near": by_direction(won_near[:, number])}
        for number, chooser in enumerate(CHOOSERS)
    }
    return figures.pop("own") | figures


class _PragmaticPlay:
    """Plays some rounds with every pair, once for each of the `CHOOSERS`."""

    def __init__(self, run: Run, pairs: list[Pair]) -> None:
        self.agents = run.agents
        self.pairs = pairs
        self.config = run.config
        seed = Stream.CANDIDATES.seed(run.config.random_seed)
        self.generator = torch.Generator().manual_seed(seed)
        self.stranger = _untrained_copy(self.agents[0], seed)

    def __call__(self, items: Tensor, rounds: RoundBatches, draw: int) -> Tensor:
        """Bool `[1, choosers, pairs, items]`."""
        won = torch.zeros(1, len(CHOOSERS), len(self.pairs), len(items), dtype=torch.bool)
        for rows, contexts, places in rounds:
            targets = items[rows]
            same_rounds = [[(torch.arange(len(rows)), contexts, places)]]
            for column, pair in enumerate(self.pairs):
                for chooser, messages in enumerate(self._chosen(pair, targets, contexts, places)):
                    said = {pair[0]: messages}
                    wins = rounds_won(self.agents, [pair], targets, same_rounds, self.config.noise, said, draw)
                    won[0, chooser, column, rows] = wins[0, 0]
        return won

    def _chosen(self, pair: Pair, targets: Tensor, contexts: Tensor, places: Tensor) -> Tensor:
        """Long `[choosers, B, L]`."""
        speaker, partner = (self.agents[index] for index in pair)
        n_candidates = self.config.pragmatic
        rounds_at_once = max(_NOISE_AT_ONCE // (n_candidates * speaker.max_len * speaker.vocab_size), 1)
        chosen = []
        for rows in torch.arange(len(targets)).split(rounds_at_once):
            noise = CandidateNoise(len(rows), n_candidates, TEMPERATURE, self.generator, targets)
            candidates = draw_candidates(speaker, targets[rows], contexts[rows], noise)
            listeners = (speaker, self.stranger, partner)
            chosen.append(
                torch.stack([best_understood(one, candidates, contexts[rows], places[rows]) for one in listeners])
            )
        return torch.cat(chosen, dim=1)


def _untrained_copy(agent: DualRoleAgent, seed: int) -> DualRoleAgent:
    stranger = copy.deepcopy(agent).requires_grad_()
    with seeded(seed):
        stranger.reset()
    return stranger
