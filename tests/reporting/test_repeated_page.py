import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

from egg_icc.adaptation import RepeatedConfig
from egg_icc.games.catalogue import GAMES
from egg_icc.games.repeated.regressions import (
    ablation_regression,
    accuracy_regression,
    bootstrap,
    words_regression,
)
from egg_icc.games.repeated.trials import Trial, recorded_trials, write_trials
from egg_icc.reporting.report import write_report
from egg_icc.store.files import write_json

LINEAR = (np.arange(1, 7) - 3.5) / np.sqrt(17.5)


def games(n_games, slope=3.0, seed=0):
    """Log odds that rise by `slope`, and lengths that fall by 4, along the orthonormal linear term."""
    generator, trials = np.random.default_rng(seed), []
    for game in range(n_games):
        skill, wordiness = generator.normal(0, 0.5), generator.normal(10, 1, 4) + generator.normal()
        for number in range(24):
            x, item = LINEAR[number // 4], number % 4
            message = "<i>" + " word" * (round(wordiness[item] - 4 * x + generator.normal()) - 1)
            correct = bool(generator.random() < special.expit(skill + slope * x))
            trials.append(Trial(str(game), number + 1, number // 4 + 1, "c", f"{game}-{item}", message, correct))
    return trials


def store(folder, trials, **settings):
    folder.mkdir(exist_ok=True)
    write_trials(folder / "trials.csv", trials)
    write_json(folder / "config.json", {"game": "repeated", **dataclasses.asdict(RepeatedConfig(**settings))})


def effects(regression):
    assert not regression.note
    return {effect.term: effect for effect in regression.effects}


def test_the_bootstrap_resamples_games_as_scipy_does():
    values = np.random.default_rng(0).exponential(size=(40, 3))
    values[:5, 1] = values[1:, 2] = np.nan
    mean, low, high = bootstrap(values)
    assert mean == pytest.approx(np.nanmean(values, axis=0))
    for column in (0, 1):
        expected = stats.bootstrap((values[:, column],), np.nanmean, method="percentile", random_state=0)
        assert (low[column], high[column]) == pytest.approx(tuple(expected.confidence_interval), abs=0.04)
    assert np.isnan(low[2])


def test_the_regressions_recover_known_effects():
    conditions = {"model": games(40), "frozen": games(40, slope=0.0, seed=1)}
    accuracy, words = effects(accuracy_regression(conditions)), effects(words_regression({"model": games(40)}))
    assert accuracy["repetition, linear"].estimate == pytest.approx(3, abs=0.5)
    assert accuracy["frozen × repetition, linear"].estimate == pytest.approx(-3, abs=0.6)
    assert words["repetition, linear"].estimate == pytest.approx(-4, abs=0.25)
    assert words["repetition, linear"].p < 0.001 and abs(words["repetition, quadratic"].z) < 3


def test_the_logistic_errors_are_near_those_of_an_ordinary_fit():
    from statsmodels.api import Logit

    trials = games(40, slope=5.0)
    linear = np.array([LINEAR[trial.repetition - 1] for trial in trials])
    plain = Logit([float(trial.correct) for trial in trials], np.vander(linear, 3)).fit(disp=False)
    found = effects(accuracy_regression({"model": trials}))["repetition, linear"]
    assert found.error == pytest.approx(plain.bse[1], rel=0.1)


def test_the_recorded_speaker_shortens_as_the_supplement_says(shared_data):
    found = effects(words_regression({"model": recorded_trials(shared_data / "human_games" / "model_speaks.csv")[0]}))
    assert found["repetition, linear"].z < -30 and found["repetition, quadratic"].z > 10


def test_the_page_has_every_measure_and_keeps_messages_as_text(tmp_path):
    trials = [dataclasses.replace(one, frozen_correct=False, forgetting=0.015) for one in games(4)]
    store(tmp_path, trials)
    page = write_report(tmp_path, GAMES).read_text()
    assert page.count("data:image/svg+xml") == 4
    for text in ("frozen model × repetition", "1.5%", "Word overlap", "Unlike the paper's", "has not finished"):
        assert text in page
    assert "&lt;i&gt; word" in page and "<i>" not in page


def test_a_figure_that_rounds_to_zero_has_no_sign(tmp_path):
    store(tmp_path, [dataclasses.replace(one, forgetting=-1e-6) for one in games(2)])
    page = write_report(tmp_path, GAMES).read_text()
    assert "<b>0.0%</b>" in page and "-0.0" not in page


@pytest.mark.parametrize("n_trials", [1, 5, 24])
def test_a_game_that_has_just_begun_has_a_page(tmp_path, n_trials):
    write_trials(tmp_path / "trials.csv", games(1)[:n_trials])
    assert "needs at least 3 games" in write_report(tmp_path, GAMES).read_text()


def test_trials_that_never_vary_are_not_fitted():
    same = {"model": [dataclasses.replace(one, correct=True, message="star") for one in games(3)]}
    assert "same outcome" in accuracy_regression(same).note and "same outcome" in words_regression(same).note


def test_a_folder_of_runs_pools_seeds_and_compares_conditions(tmp_path):
    for seed, ablate in enumerate(["kl", "kl", "none"]):
        store(tmp_path / str(seed), games(3, seed=seed), random_seed=seed, ablate=ablate)
    page = " ".join(write_report(tmp_path, GAMES).read_text().split())
    assert "3 games with ablate none; 6 games with ablate kl." in page and "ablate kl × repetition, linear" in page
    assert "Ablations, in log odds" in page


def test_the_ablation_regression_recovers_a_variants_cost():
    full = games(40)
    worse = [dataclasses.replace(one, correct=one.correct and one.trial % 4 > 0) for one in full]
    found = effects(ablation_regression({"full": full, "same": full, "worse": worse}))
    assert found["same"].estimate == pytest.approx(0, abs=0.02) and found["worse"].interval[1] < -0.3
    assert found["repetition"].estimate == pytest.approx(3 / np.sqrt(17.5), abs=0.2)


def test_tables_in_sub_folders_are_conditions_and_their_game_numbers_do_not_collide(tmp_path):
    brief = [dataclasses.replace(one, message=" ".join(one.message.split()[3:])) for one in games(4, seed=1)]
    for name, trials in {"challenging": games(5), "simple": [*brief, *games(5)[-24:-12]]}.items():
        (tmp_path / name).mkdir()
        write_trials(tmp_path / name / "trials.csv", trials)
    page = " ".join(write_report(tmp_path, GAMES).read_text().split())
    assert "9 games in all. 5 games with challenging; 4 games with simple." in page
    assert "1 unfinished game with simple" in page and "simple × repetition, quadratic" in page


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("a t-shirt, red", 3),
        ("草地上的黑色狗。", 5),
        ("赤いシャツの人", 4),
        ("หมาบนสนาม", 3),
        ("검은 개", 2),
        ("blicket的狗", 3),
    ],
)
def test_length_is_in_words_in_scripts_without_spaces_too(message, words):
    assert Trial("1", 1, 1, "", "a", message).words == words


def test_one_table_of_recorded_games_gets_a_page_beside_it(tmp_path, capsys):
    table = shutil.copy(Path(__file__).parents[1] / "data" / "inputs" / "one_table_of_games.csv", tmp_path)
    path = write_report(table, GAMES)
    assert path == tmp_path / "one_table_of_games.html" and "5 games." in path.read_text("utf-8")
    assert "30 trials" in capsys.readouterr().err
