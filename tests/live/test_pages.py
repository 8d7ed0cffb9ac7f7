import csv
import json
import re
from concurrent.futures import ThreadPoolExecutor

from egg_icc.errors import RunError
from tests.live.visiting import game_of, join, next_page, return_to, say, stored, token


def pictures(reply):
    return re.findall(r'<img src="(.*?)"', reply.text)


def test_a_trial_is_on_disk_before_its_reply_and_counts_once(start_study):
    study, app = start_study()
    visitor = join(app)
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: say(return_to(app, visitor), 1, "a star").status_code, range(4)))
    assert replies == [303] * 4
    assert say(visitor, 1, "a second thought").status_code == say(visitor, 5, "too early").status_code == 409
    assert [trial.message for trial in stored(study)] == ["a star"]
    assert next_page(visitor).endswith("/trial/2")


def test_a_restart_goes_on_as_if_there_had_been_none(start_study):
    def play(folder, restart_at):
        study, app = start_study(folder, lr=0.005)
        visitor = join(app)
        for number in range(1, 13):
            if number == restart_at:
                study, app = start_study(folder, lr=0.005)
                visitor = return_to(app, visitor)
                assert next_page(visitor).endswith(f"/trial/{number}")
            say(visitor, number, f"name{game_of(study, visitor).targets[number - 1]}")
        study.close()
        return stored(study)

    restarted = play("restarted", 7)
    assert restarted == play("whole", None)
    assert [trial.forgetting is not None for trial in restarted] == [False, False, False, True] * 3


def test_eight_games_at_once_are_the_games_played_alone(start_study):
    def play(folder, n_at_once):
        study, app = start_study(folder, lr=0.005)
        visitors = [join(app) for _ in range(8)]

        def game(player):
            targets = game_of(study, visitors[player]).targets
            for number, target in enumerate(targets[:7], 1):  # the same four words, with different meanings
                say(visitors[player], number, ["blick", "dax", "wug", "fep"][(target + player) % 4])

        with ThreadPoolExecutor(n_at_once) as pool:
            list(pool.map(game, range(8)))
        study.close()
        return stored(study)

    together = play("together", 8)
    assert len(together) == 56 and together == play("alone", 1)


def test_a_listeners_page_does_not_depend_on_the_answer(start_study, monkeypatch):
    study, app = start_study(role="speaker")
    visitor = join(app)
    seat = game_of(study, visitor)
    monkeypatch.setattr("egg_icc.games.repeated.game.PairGame.speak", lambda *_: "a star")
    seen = set()
    for seat.targets[0] in range(4):
        replies = [visitor.get(f"{visitor.game}trial/1"), visitor.post(f"{visitor.game}trial/1", data={"place": 9})]
        replies += [visitor.get(address) for address in pictures(replies[0])]
        seen.add(tuple((reply.status, reply.data, str(reply.headers)) for reply in replies))
    assert len(seen) == 1 and replies[1].status_code == 422
    assert "scene_" not in replies[0].text and not stored(study)
    assert visitor.get(f"{visitor.game}trial/2").location == visitor.game


def test_pictures_change_places_and_a_click_means_the_picture_shown(start_study):
    study, app = start_study(role="speaker")
    visitor = join(app)
    for number in range(1, 7):
        visitor.post(f"{visitor.game}trial/{number}", data={"place": 2})
    trials = stored(study)
    assert len({trial.shown for trial in trials}) > 2
    for trial in trials:
        assert trial.choice == trial.shown.split(" | ")[1]
        expected = app.config["JPEG"](study.stage.world.names.index(trial.choice))
        assert visitor.get(pictures(visitor.get(f"{visitor.game}trial/{trial.trial}"))[1]).data == expected


def test_empty_and_overlong_messages_are_refused_and_not_lost(start_study):
    study, app = start_study()
    visitor = join(app)
    for message, cause in [("", "type a description"), (" \u200b\0\n", "type a description"), ("x" * 201, "is 200")]:
        reply = say(visitor, 1, message)
        assert reply.status_code == 422 and cause in reply.text
    assert "x" * 201 in reply.text
    assert "200 characters" in say(visitor, 1, "x" * 100_000).text
    assert not stored(study)
    assert say(visitor, 1, "x " * 100).status_code == 303


def test_messages_stay_text_in_the_page_and_in_a_spreadsheet(start_study):
    study, app = start_study()
    visitor = join(app)
    messages = [
        '<b onclick="x()">hi</b>',
        "=1+1",
        "@home",
        '-a "b", c;d',
        "красная звезда",
        "红色的星",
        "نجمة",
        "🦓",
        "?!",
    ]
    for number, message in enumerate(messages, 1):
        assert say(visitor, number, message).status_code == 303
    assert "&lt;b onclick=&#34;x()&#34;&gt;hi" in visitor.get(f"{visitor.game}trial/1").text
    assert "红色的星" in visitor.get(f"{visitor.game}trial/6").text
    assert [trial.message for trial in stored(study)] == messages
    path = study.config.folder() / "trials.csv"
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig") as file:
        assert [row["message"][:2] for row in csv.DictReader(file)][1:4] == ["'=", "'@", "'-"]


def test_a_trial_that_cannot_be_saved_stays_in_the_box_and_can_be_sent_again(start_study, monkeypatch):
    def full(*_, **__):
        raise RunError("no space left")

    study, app = start_study()
    visitor = join(app)
    with monkeypatch.context() as patch:
        patch.setattr("egg_icc.games.repeated.live.records.write_trials", full)
        reply = say(visitor, 1, "not yet")
    assert reply.status_code == 503 and 'value="not yet"' in reply.text
    say(visitor, 1, "kept")
    assert [trial.message for trial in stored(study)] == ["kept"]


def test_a_choice_is_stored_only_with_the_description_that_was_shown(start_study):
    study, app = start_study(role="speaker")
    visitor = join(app)
    reply = visitor.post(f"{visitor.game}trial/1", data={"place": 1, "message": "from before a restart"})
    assert reply.status_code == 422 and "has changed" in reply.text and not stored(study)


def test_a_finished_game_is_in_the_result_and_frees_its_place(start_study):
    study, app = start_study(max_open_games=1, ablate="adaptation")
    visitor = join(app)
    for number in range(1, 25):
        say(visitor, number, "<i>two words")
    join(app)
    assert "&lt;i&gt;two words" in visitor.get(visitor.game).text
    study.close()
    result = json.loads((study.config.folder() / "result.json").read_text())
    assert (result["n_games"], result["words"], result["forgetting"]) == (1, [2] * 6, 0)
    assert token(visitor) not in (study.config.folder() / "players.json").read_text()


def test_strangers_and_other_sites_reach_no_game(start_study):
    study, app = start_study()
    visitor = join(app)
    for stranger in (app.test_client(), join(app)):
        stranger.game = visitor.game
        assert say(stranger, 1, "hello").status_code == stranger.get(visitor.game).status_code == 403
    reply = visitor.post(f"{visitor.game}trial/1", data={"message": "x"}, headers={"Sec-Fetch-Site": "cross-site"})
    assert reply.status_code == 403
    assert visitor.get(f"{visitor.game}picture/4").status_code == visitor.get("/nowhere").status_code == 404
    assert not stored(study)
