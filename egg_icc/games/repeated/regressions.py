"""Intervals over games, and the regressions of the supplement's appendix C."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special, stats
from scipy.sparse.linalg import spsolve

from egg_icc.games.repeated.trials import Trial, by_game

MIN_GAMES = 3
_N_RESAMPLES = 2000
_PRIOR_SD = 5.0
_Z = 1.959964


def bootstrap(per_game: np.ndarray, games: Sequence[str] | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean of each column of `[games, n]` and its 95% percentile interval. NaNs are left out.

    A column with fewer than two games has no interval. Rows that have one name in `games` are drawn together.
    """
    codes = np.arange(len(per_game)) if games is None else pd.factorize(np.array(games))[0]
    n_games = codes.max(initial=-1) + 1
    values, known = np.zeros((2, n_games, *per_game.shape[1:]))
    np.add.at(values, codes, np.nan_to_num(per_game))
    np.add.at(known, codes, ~np.isnan(per_game))
    counts = np.random.default_rng(0).multinomial(n_games, np.full(n_games, 1 / n_games), _N_RESAMPLES)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # about empty columns
        mean = values.sum(axis=0) / known.sum(axis=0)
        low, high = np.nanpercentile((counts @ values) / (counts @ known), [2.5, 97.5], axis=0)
    enough = (known > 0).sum(axis=0) > 1
    return mean, np.where(enough, low, np.nan), np.where(enough, high, np.nan)


@dataclass(frozen=True)
class Coefficient:
    term: str
    estimate: float
    error: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.estimate - _Z * self.error, self.estimate + _Z * self.error

    @property
    def z(self) -> float:
        return self.estimate / self.error

    @property
    def p(self) -> float:
        return float(2 * stats.norm.sf(abs(self.z)))


@dataclass(frozen=True)
class Regression:
    """`note` says why there are no effects, or what to beware of."""

    effects: list[Coefficient]
    note: str = ""


Conditions = Mapping[str, Sequence[Trial]]
"""Trials by the name of their condition. The first is the baseline."""


def _frame(conditions: Conditions, outcome: str) -> pd.DataFrame:
    # A game's name and first context identify it: conditions that were played with one seed share their games.
    rows = [
        (name, f"{trial.game}\n{game[0].context}", trial.target, trial.repetition, float(getattr(trial, outcome)))
        for name, trials in conditions.items()
        for game in by_game(trials).values()
        for trial in game
        if getattr(trial, outcome) is not None
    ]
    return pd.DataFrame(rows, columns=["condition", "game", "item", "repetition", "outcome"])


def _design(frame: pd.DataFrame) -> pd.DataFrame:
    """Orthonormal linear and quadratic terms of repetition, as R's `contr.poly`, by dummy-coded condition."""
    levels, codes = np.unique(frame["repetition"], return_inverse=True)
    basis, triangle = np.linalg.qr(np.vander(levels - levels.mean(), 3, increasing=True))
    basis = (basis * np.sign(np.diag(triangle)))[codes]
    main = {"intercept": np.ones(len(frame)), "repetition, linear": basis[:, 1], "repetition, quadratic": basis[:, 2]}
    columns = dict(main)
    for name in frame["condition"].unique()[1:]:
        dummy = (frame["condition"] == name).to_numpy()
        columns |= {name if term == "intercept" else f"{name} × {term}": dummy * x for term, x in main.items()}
    return pd.DataFrame(columns)


def _additive_design(frame: pd.DataFrame) -> pd.DataFrame:
    """The centred number of the repetition, and dummy-coded conditions."""
    main = {"intercept": 1.0, "repetition": frame["repetition"] - frame["repetition"].mean()}
    return pd.DataFrame(
        main | {name: frame["condition"] == name for name in frame["condition"].unique()[1:]}, dtype=float
    )


_Fitted = tuple[Any, Any, bool]
"""Estimates, their standard errors, and whether the fit converged."""


def _regress(
    frame: pd.DataFrame,
    fit: Callable[[pd.DataFrame, pd.DataFrame], _Fitted],
    design_of: Callable[[pd.DataFrame], pd.DataFrame] = _design,
) -> Regression:
    if frame["game"].nunique() < MIN_GAMES or frame["repetition"].nunique() < 3:
        return Regression([], f"This needs at least {MIN_GAMES} games and 3 repetitions.")
    if frame["outcome"].nunique() == 1:
        return Regression([], "Every trial has the same outcome, so there is nothing to fit.")
    design = design_of(frame)
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # the note below reports what matters
            estimates, errors, converged = fit(frame, design)
    except (np.linalg.LinAlgError, ValueError):
        estimates = errors = np.array([np.nan])
    if not (np.isfinite(estimates).all() and (errors > 0).all()):
        return Regression([], "The model cannot be fitted to these trials: they vary too little.")
    effects = [Coefficient(*row) for row in zip(design.columns, map(float, estimates), map(float, errors), strict=True)]
    return Regression(effects, "" if converged else "The fit did not converge, so read it with care.")


def words_regression(conditions: Conditions) -> Regression:
    """A linear mixed model of message length, with random intercepts for games and for items within games."""
    from statsmodels.regression.mixed_linear_model import MixedLM, VCSpec

    def fit(frame: pd.DataFrame, design: pd.DataFrame) -> _Fitted:
        items = [pd.get_dummies(game["item"], dtype=float) for _, game in frame.groupby("game")]
        nested = VCSpec(["item"], [[list(one.columns) for one in items]], [[one.to_numpy() for one in items]])
        model = MixedLM(frame["outcome"], design, frame["game"], exog_re=np.ones((len(frame), 1)), exog_vc=nested)
        result = model.fit(method=["lbfgs", "powell"])
        return result.fe_params.to_numpy(), result.bse_fe.to_numpy(), result.converged

    return _regress(_frame(conditions, "words"), fit)


def accuracy_regression(conditions: Conditions) -> Regression:
    """A logistic mixed model with crossed random intercepts for games and items.

    Where conditions are compared, each game also has its own slope over repetitions.
    """
    random = [("game", "intercept"), ("item", "intercept")]
    random += [("game", "repetition, linear")] if len(conditions) > 1 else []
    return _regress(_frame(conditions, "correct"), partial(_logistic, random))


def ablation_regression(conditions: Conditions) -> Regression:
    """`correct ~ variant + repetition + (1 + repetition | game)`, with each variant against the first."""
    random = [("game", "intercept"), ("game", "repetition")]
    return _regress(_frame(conditions, "correct"), partial(_logistic, random), _additive_design)


def _logistic(random: Sequence[tuple[str, str]], frame: pd.DataFrame, design: pd.DataFrame) -> _Fitted:
    """By variational Bayes. `random` pairs a grouping with the term that varies between its groups."""
    from statsmodels.genmod.bayes_mixed_glm import BinomialBayesMixedGLM

    blocks = [
        sparse.csr_array((design[term].to_numpy(), (np.arange(len(frame)), pd.factorize(frame[grouping])[0])))
        for grouping, term in random
    ]
    kinds = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    effects = sparse.csr_matrix(sparse.hstack(blocks))
    right = (frame["outcome"] > 0.5).to_numpy(float)  # a recorded group is right if most of it is
    model = BinomialBayesMixedGLM(right, design.to_numpy(), effects, kinds, fe_p=_PRIOR_SD)
    size = design.shape[1] + len(blocks) + len(kinds)  # given, since statsmodels would start at random
    result = model.fit_vb(mean=np.zeros(size), sd=np.full(size, 0.5), fit_method="L-BFGS-B")
    # The variational errors ignore every correlation and are far too small, so we take the joint curvature's.
    columns = sparse.hstack([sparse.csr_matrix(design.to_numpy()), effects]).tocsr()
    n_fixed = design.shape[1]
    chance = special.expit(columns @ np.concatenate([result.fe_mean, result.vc_mean]))
    priors = np.concatenate([np.full(n_fixed, _PRIOR_SD), np.exp(result.vcp_mean)[kinds]])
    curvature = (columns.T @ sparse.diags(chance * (1 - chance)) @ columns + sparse.diags(priors**-2)).tocsc()
    errors = spsolve(curvature, np.eye(len(priors), n_fixed)).diagonal() ** 0.5
    return result.fe_mean, errors, bool(result.optim_retvals.success)
