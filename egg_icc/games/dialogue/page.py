"""The page of one run of the dialogue game."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from egg_icc.games.dialogue.scoring import PARTS, WAYS, language, play
from egg_icc.metrics.information import column_entropies, mutual_information
from egg_icc.reporting.curves import learning_curves, with_chance
from egg_icc.reporting.maps import draw_map
from egg_icc.reporting.page import embed, figure, render
from egg_icc.runs.folders import read_log
from egg_icc.runs.measures import Measure
from egg_icc.runs.run import Run

_SHOWN = 12
_MOST_QUESTIONS = 12


def page(run: Run, curves: Mapping[str, Measure]) -> str:
    unseen = run.message_table().query("split == 'test'")
    by_asker = [table.to_dict("records") for _, table in unseen.groupby("asker")]
    shown = np.random.default_rng(0).permutation(len(by_asker[0]))[:_SHOWN]
    return render(
        Path(__file__).parent / "templates" / "dialogue.html",
        name=run.folder.resolve().name,
        config=dataclasses.asdict(run.config),
        result=run.result,
        sizes=run.items.sizes,
        notes=run.items.all.notes,
        curves=learning_curves(read_log(run.folder), with_chance(curves, run.result.get("chance")), run.result),
        dialogues=[[table[row] for table in by_asker] for row in sorted(shown)],
        questions=[_questions(run, way) for way in WAYS],
        language=run.result.get("language") or language(run.game, run.items),
    )


def told(run: Run, way: str) -> dict[int, np.ndarray]:
    """For each of the commonest questions, the share of each attribute's entropy that the answers to it tell."""
    played = play(run.game, run.items, way, *PARTS)
    questions, answers = played.symbols.view(-1, 2).T.numpy()
    values = run.items.all.attribute_values()[played.rows].repeat_interleave(run.config.n_rounds, 0).numpy()
    asked, counts = np.unique(questions, return_counts=True)
    return {
        int(one): _shares(answers[questions == one], values[questions == one])
        for one in sorted(asked[np.argsort(-counts, kind="stable")[:_MOST_QUESTIONS]])
    }


def _shares(answers: np.ndarray, values: np.ndarray) -> np.ndarray:
    bits = column_entropies(values)
    return mutual_information(answers[:, None], values)[0] / np.where(bits, bits, np.nan)


def _questions(run: Run, way: str) -> str:
    shares = told(run, way)
    with figure() as drawn:
        axes = draw_map(drawn.add_subplot(), np.array([*shares.values()]).T, [*run.items.all.attributes], "told (%)")
        axes.set_xticks(range(len(shares)), [*map(str, shares)])
        axes.set(xlabel="question", title=("Alice asks", "Bob asks")[WAYS[way][0]])
        return embed(drawn, f"questions {way}")
