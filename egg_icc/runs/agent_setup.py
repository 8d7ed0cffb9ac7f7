"""The `Setup` of a game between dual-role agents."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from egg_icc.callbacks.checkpoints import Stateful
from egg_icc.callbacks.schedules import Annealing, Exploration
from egg_icc.data.splits import Splits, leak_warning
from egg_icc.engine import Callback
from egg_icc.runs.agent_run import Run, language_of, open_agent_run, stored_items, write_messages
from egg_icc.runs.dictionary import DictionaryPlay, dictionary_figures, in_pointing
from egg_icc.runs.folders import StoredRun
from egg_icc.runs.frequencies import length_figures
from egg_icc.runs.language_log import LanguageLog
from egg_icc.runs.randomness import RandomState
from egg_icc.runs.settings import METRICS_EVERY, AgentSettings
from egg_icc.runs.setup import Setup


def agent_setup(
    config: AgentSettings,
    items: Splits,
    game: Any,
    rng: np.random.Generator,
    score: Callable[[Run], dict[str, Any]],
    *,
    callbacks: Sequence[Callback] = (),
    state: Mapping[str, Stateful] | None = None,
    stored: Mapping[str, Any] | None = None,
    digest: str | None = None,
    dictionary_play: DictionaryPlay = in_pointing,
    **setup: Any,
) -> Setup:
    """`game` has `agents` and a `generator`, and its rounds are drawn from `rng`. The keywords add to a `Setup`'s.

    Under `terms` in `stored` go those arguments of the agents that are no flags of the game.
    """
    ours: list[Callback] = [
        Annealing(config.temperature, config.temperature_decay, config.min_temperature),
        Exploration(config.entropy_bonus, config.exploration, config.n_epochs),
    ]
    if config.metrics:
        ours.append(LanguageLog(game.agents, items, config.metrics_every or METRICS_EVERY, config.n_epochs))
    return Setup(
        game,
        callbacks=[*ours, *callbacks],
        score=lambda: _finish(open_agent_run(StoredRun(config, {}, config.folder())), items, score, dictionary_play),
        digest=digest or items.digest(),
        notes=items.all.notes,
        state={"random": RandomState(rounds=rng, noise=game.generator), **(state or {})},
        stored=stored_items(items) | dict(stored or {}),
        **setup,
    )


def _finish(run: Run, items: Splits, score: Callable[[Run], dict[str, Any]], play: DictionaryPlay) -> dict[str, Any]:
    result = {"intervals_over": "items", **score(run), "dictionary": dictionary_figures(run, play)}
    result |= length_figures(run) | ({} if items.holds_out else {"tested_on": "training items"})
    if run.config.source != "shapes":
        result.setdefault("items_digest", items.unordered_digest())
        result["data_warning"] = leak_warning(run.items.all.vectors, run.items.parts)
    if run.config.metrics:
        result["language"] = language_of(run, run.messages())
    write_messages(run)
    return result
