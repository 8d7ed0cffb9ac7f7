"""Visitors through Flask's test client."""

import csv

from egg_icc.__main__ import main
from egg_icc.games.repeated.live.pages import TEST_COOKIE
from egg_icc.games.repeated.trials import stored_trials

STUDY = {"id_parameter": "PID", "ablate": "adaptation"}


def participants(folder):
    with (folder / "participants.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def report(folder):
    main(["report", str(folder)])
    return " ".join((folder / "report.html").read_text(encoding="utf-8").split())


def newcomer(app):
    """A browser that has seen the first page."""
    visitor = app.test_client()
    visitor.set_cookie(TEST_COOKIE, "1")
    return visitor


def join(app, link="", **form):
    visitor = newcomer(app)
    reply = visitor.post(f"/start{link}", data=form)
    assert reply.status_code == 303
    visitor.game = reply.location
    return visitor


def token(visitor):
    return visitor.get_cookie(visitor.application.config["COOKIE"]).value


def return_to(app, visitor):
    again = app.test_client()
    again.set_cookie(app.config["COOKIE"], token(visitor))
    again.game = visitor.game
    return again


def say(visitor, number, message):
    return visitor.post(f"{visitor.game}trial/{number}", data={"message": message})


def next_page(visitor):
    return visitor.get("/", follow_redirects=True).request.path


def game_of(study, visitor):
    return study.game(study.people.with_token(token(visitor))[0].games[-1])


def stored(study):
    return stored_trials(study.config.folder())


def finish(visitor, message="two words", n_trials=24):
    for number in range(1, n_trials + 1):
        assert say(visitor, number, message).status_code == 303
    return visitor
