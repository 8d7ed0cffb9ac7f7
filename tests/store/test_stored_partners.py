"""The studies, replays, adapters and matchers that releases stored."""

from pathlib import Path

import pytest
import torch

from egg_icc import load_run
from egg_icc.adaptation import Captioner, PartnerAdapter
from egg_icc.games.repeated.pairs import Origins
from tests.live.serving import Visitor, in_a_thread
from tests.store.stored import command, content, files_in, work_in_a_copy

STUDY = {"id_parameter": "PID", "consent": "consent.txt", "completion_code": "C0DE", "n_games": 5, "resume": True}


def finish_the_game(address, cookie, name):
    visitor = Visitor(address, cookie)
    assert "Trial 7 of 24" in visitor.visit(f"?PID={name}")
    for trial in range(7, 25):
        visitor.answer(trial, message="the blue one")
    assert "C0DE" in visitor.visit("")


def test_a_study_knows_its_participants_and_goes_on(tmp_path, monkeypatch):
    work_in_a_copy("release-447a078", tmp_path, monkeypatch)
    cookies = content("cookies.json")
    before = content("study/trials.csv")
    with in_a_thread("study", **STUDY) as address:
        assert "C0DE" in Visitor(address, cookies["first"]).visit("")
        finish_the_game(address, cookies["second"], "second")
    after = content("study/trials.csv")
    assert len(after) == 48 and all(row in after for row in before)


def test_a_study_that_held_its_ids_moves_them_out_and_goes_on(tmp_path, monkeypatch):
    work_in_a_copy("release-69536ed", tmp_path, monkeypatch)
    cookies = content("cookies.json")
    before = content("study/trials.csv")
    with in_a_thread("study", **STUDY, instructions="instructions.txt", play_again=True) as address:
        assert "C0DE" in Visitor(address, cookies["5f3a9c01"]).visit("")
        assert "Welcome back" in Visitor(address).visit("?PID=looker")
        finish_the_game(address, cookies["007"], "007")
    after = content("study/trials.csv")
    assert len(after) == len(before) + 18 and all(row in after for row in before)
    assert [row["id"] for row in content("study.private/participants.csv")] == ["5f3a9c01", "'007", "looker"]
    assert not any(b"5f3a9c01" in stored for stored in files_in("study").values())


def test_a_replay_keeps_its_conditions_and_plays_the_games_that_it_lacks(tmp_path, monkeypatch):
    work_in_a_copy("release-447a078", tmp_path, monkeypatch)
    table = Path("replay/trials.csv")
    before = content(table)
    table.write_bytes(b"".join(table.read_bytes().splitlines(keepends=True)[:25]))
    Path("replay/result.json").unlink()
    command(content("commands.json")["finished"]["replay"] + " --resume")
    assert content(table)[:24] == before[:24]
    assert [row["message"] for row in content(table)] == [row["message"] for row in before]
    assert Origins.read(Path("replay")).conditions == {"1": "near", "2": "near", "3": "far", "4": "far"}


def test_an_adapter_knows_its_partner_and_learns_on(tmp_path, monkeypatch):
    work_in_a_copy("release-69536ed", tmp_path, monkeypatch)
    then = content("resumed/adapter.json")
    context = torch.eye(5)[:4]
    adapter = PartnerAdapter(Captioner.load("adapter/captioner.pt"), torch.eye(5))
    adapter.restore("adapter/adapter.pt")
    assert [adapter.speak(item) for item in context] == then["said"]
    assert adapter.listen("a dax", context).tolist() == pytest.approx(then["heard"], abs=1e-3)
    before = adapter.listen("a wug", context)[2]
    adapter.update("a wug", context, 2)
    assert adapter.listen("a wug", context)[2] > before

    run = load_run("run")
    adapter = PartnerAdapter(run.agents[0], run.items.train)
    adapter.restore("adapter/agent.pt")
    assert adapter.listen([1, 2, 3], run.items.test[:4]).tolist() == pytest.approx(then["agent_heard"], abs=1e-3)


def test_an_experienced_matcher_hears_as_it_did(tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    from egg_icc.adaptation.experienced import ExperiencedMatcher
    from egg_icc.adaptation.models.pretrained import open_model

    work_in_a_copy("release-447a078", tmp_path, monkeypatch)
    pretrained = open_model("matcher.pt", quiet=True)
    context = torch.stack([*pretrained.items(sorted(Path("games/images").iterdir()), True).values()])
    heard = ExperiencedMatcher(pretrained.model).listen("a red cup", context)
    assert heard.tolist() == pytest.approx(content("expected.json")["matcher"]["a red cup"], abs=0.02)


def test_a_stopped_replay_in_which_every_choice_timed_out_finishes_and_says_so(tmp_path, monkeypatch, capsys):
    work_in_a_copy("release-447a078", tmp_path, monkeypatch)
    before = content("timed-out/trials.csv")
    flags = "--pretrain_epochs 1 --n_steps 1 --kl_items 2 --quiet --resume"
    command(f"egg_icc.games.repeated --replay timed-out.csv --out timed-out {flags}")
    assert "time-outs counted as people's misses" in capsys.readouterr().err
    assert content("timed-out/result.json")["n_games"] == 2 and content("timed-out/trials.csv")[:8] == before
