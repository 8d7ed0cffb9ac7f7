"""Visitors through Flask's test client."""

import csv

from egg_icc.__main__ import main
from egg_icc.games.repeated.trials import read_trials

STUDY = {"id_parameter": "PID", "ablate": "adaptation"}


def participants(folder):
    with (folder / "participants.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def report(folder):
    main(["report", str(folder)])
    return " ".join((folder / "report.html").read_text(encoding="utf-8").split())


def join(app, link="", **form):
    visitor = app.test_client()
    assert visitor.post(f"/start{link}", data=form).status_code == 303
    return visitor


def token(visitor):
    return visitor.get_cookie(visitor.application.config["COOKIE"]).value


def return_to(app, visitor):
    again = app.test_client()
    again.set_cookie(app.config["COOKIE"], token(visitor))
    return again


def say(visitor, number, message):
    return visitor.post(f"/trial/{number}", data={"message": message})


def stored(room):
    path = room.config.folder() / "trials.csv"
    return read_trials(path) if path.exists() else []


def finish(visitor, message="two words", n_trials=24):
    for number in range(1, n_trials + 1):
        assert say(visitor, number, message).status_code == 303
    return visitor
