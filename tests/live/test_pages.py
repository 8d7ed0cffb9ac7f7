import csv
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from egg_icc.errors import RunError
from egg_icc.games.repeated.live import room as rooms
from tests.live.visiting import finish, join, return_to, say, stored, token


def pictures(reply):
    return re.findall(r'<img src="(.*?)"', reply.text)


def test_a_trial_is_on_disk_before_its_reply_and_counts_once(start_room):
    room, app = start_room()
    visitor = join(app)
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: say(return_to(app, visitor), 1, "a star").status_code, range(4)))
    assert replies == [303] * 4
    say(visitor, 1, "a second thought")
    say(visitor, 5, "too early")
    assert [trial.message for trial in stored(room)] == ["a star"]
    assert visitor.get("/").location == "/trial/2"


def test_a_restart_goes_on_as_if_there_had_been_none(start_room):
    def play(folder, restart_at):
        room, app = start_room(folder, lr=0.005)
        visitor = join(app)
        for number in range(1, 13):
            if number == restart_at:
                room, app = start_room(folder, lr=0.005)
                visitor = return_to(app, visitor)
                assert visitor.get("/").location == f"/trial/{number}"
            say(visitor, number, f"name{room.seat(token(visitor)).targets[number - 1]}")
        room.close()
        return stored(room)

    restarted = play("restarted", 7)
    assert restarted == play("whole", None)
    assert [trial.forgetting is not None for trial in restarted] == [False, False, False, True] * 3


def test_eight_games_at_once_are_the_games_played_alone(start_room):
    def play(folder, n_at_once):
        room, app = start_room(folder, lr=0.005)
        visitors = [join(app) for _ in range(8)]

        def game(player):
            targets = room.seat(token(visitors[player])).targets
            for number, target in enumerate(targets[:7], 1):  # the same four words, with different meanings
                say(visitors[player], number, ["blick", "dax", "wug", "fep"][(target + player) % 4])

        with ThreadPoolExecutor(n_at_once) as pool:
            list(pool.map(game, range(8)))
        room.close()
        return stored(room)

    together = play("together", 8)
    assert len(together) == 56 and together == play("alone", 1)


def test_a_listeners_page_does_not_depend_on_the_answer(start_room, monkeypatch):
    room, app = start_room(role="speaker")
    visitor = join(app)
    seat = room.seat(token(visitor))
    monkeypatch.setattr("egg_icc.games.repeated.game.PairGame.speak", lambda *_: "a star")
    seen = set()
    for seat.targets[0] in range(4):
        replies = [visitor.get("/trial/1"), visitor.post("/trial/1", data={"place": 9})]
        replies += [visitor.get(address) for address in pictures(replies[0])]
        seen.add(tuple((reply.status, reply.data, str(reply.headers)) for reply in replies))
    assert len(seen) == 1 and replies[1].status_code == 422
    assert "scene_" not in replies[0].text and not stored(room)
    assert visitor.get("/trial/2").location == "/"


def test_pictures_change_places_and_a_click_means_the_picture_shown(start_room):
    room, app = start_room(role="speaker")
    visitor = join(app)
    for number in range(1, 7):
        visitor.post(f"/trial/{number}", data={"place": 2})
    trials = stored(room)
    assert len({trial.shown for trial in trials}) > 2
    for trial in trials:
        assert trial.choice == trial.shown.split(" | ")[1]
        expected = app.config["JPEG"](room.stage.world.names.index(trial.choice))
        assert visitor.get(pictures(visitor.get(f"/trial/{trial.trial}"))[1]).data == expected


def test_empty_and_overlong_messages_are_refused_and_not_lost(start_room):
    room, app = start_room()
    visitor = join(app)
    for message, cause in [("", "type a description"), (" \u200b\0\n", "type a description"), ("x" * 201, "is 200")]:
        reply = say(visitor, 1, message)
        assert reply.status_code == 422 and cause in reply.text
    assert "x" * 201 in reply.text
    assert "200 characters" in say(visitor, 1, "x" * 100_000).text
    assert not stored(room)
    assert say(visitor, 1, "x " * 100).status_code == 303


def test_messages_stay_text_in_the_page_and_in_a_spreadsheet(start_room):
    room, app = start_room()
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
    assert "&lt;b onclick=&#34;x()&#34;&gt;hi" in visitor.get("/trial/1").text
    assert "红色的星" in visitor.get("/trial/6").text
    assert [trial.message for trial in stored(room)] == messages
    path = room.config.folder() / "trials.csv"
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig") as file:
        assert [row["message"][:2] for row in csv.DictReader(file)][1:4] == ["'=", "'@", "'-"]


def test_the_limit_on_open_games_refuses_clearly_and_idle_games_give_way(start_room):
    room, app = start_room(max_open_games=2, n_games=3)
    first, second = finish(join(app), n_trials=1), finish(join(app), n_trials=1)
    refusal = app.test_client().post("/start")
    assert refusal.status_code == 503 and "limit of 2 open games" in refusal.text
    assert first.post("/start").status_code == 303

    room.seat(token(first)).last_seen -= 60 * rooms.IDLE_MINUTES + 1
    finish(join(app), n_trials=1)
    assert first.get("/").status_code == 503
    room.seat(token(second)).last_seen -= 60 * rooms.IDLE_MINUTES + 1
    assert first.get("/").location == "/trial/2"
    assert "limit of 3 games" in app.test_client().get("/").text


@pytest.mark.parametrize("limit", ["n_games", "max_open_games"])
def test_visitors_who_play_no_trial_cost_no_place(start_room, limit):
    room, app = start_room(**{limit: 2})
    lookers = [join(app) for _ in range(5)]
    assert [say(one, 1, "").status_code for one in lookers] == [422] * 5
    finish(join(app), n_trials=2)
    finish(lookers[0], n_trials=1)
    late = say(lookers[1], 1, "my words")
    assert late.status_code == 503 and "limit of 2" in late.text and 'value="my words"' in late.text
    assert [trial.game for trial in stored(room)] == ["1", "6", "6"]


def test_a_trial_that_cannot_be_saved_stays_in_the_box_and_can_be_sent_again(start_room, monkeypatch):
    def full(*_, **__):
        raise RunError("no space left")

    room, app = start_room()
    visitor = join(app)
    with monkeypatch.context() as patch:
        patch.setattr("egg_icc.games.repeated.live.records.write_trials", full)
        reply = say(visitor, 1, "not yet")
    assert reply.status_code == 503 and 'value="not yet"' in reply.text
    say(visitor, 1, "kept")
    assert [trial.message for trial in stored(room)] == ["kept"]


def test_a_choice_is_stored_only_with_the_description_that_was_shown(start_room):
    room, app = start_room(role="speaker")
    reply = join(app).post("/trial/1", data={"place": 1, "message": "from before a restart"})
    assert reply.status_code == 422 and "has changed" in reply.text and not stored(room)


def test_a_finished_game_is_in_the_result_and_frees_its_place(start_room):
    room, app = start_room(max_open_games=1, ablate="adaptation")
    visitor = join(app)
    for number in range(1, 25):
        say(visitor, number, "<i>two words")
    join(app)
    assert "&lt;i&gt;two words" in visitor.get("/").text
    room.close()
    result = json.loads((room.config.folder() / "result.json").read_text())
    assert (result["n_games"], result["words"], result["forgetting"]) == (1, [2] * 6, 0)
    assert token(visitor) not in (room.config.folder() / "players.json").read_text()


def test_strangers_and_other_sites_reach_no_game(start_room):
    room, app = start_room()
    visitor = join(app)
    assert say(app.test_client(), 1, "hello").location == "/"
    assert visitor.post("/trial/1", data={"message": "x"}, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert visitor.get("/picture/other").status_code == visitor.get("/nowhere").status_code == 404
    assert not stored(room)
