"""The routes. Every page is plain HTML from the server, and every form ends in a redirect, so a reload is harmless."""

import re
from typing import Any
from urllib.parse import quote

import flask
from flask import abort, current_app, redirect, render_template, request, url_for
from werkzeug.urls import iri_to_uri

from egg_icc.errors import InputError, RunError
from egg_icc.games.repeated.live.people import key_of
from egg_icc.games.repeated.live.records import Full
from egg_icc.games.repeated.live.room import Room
from egg_icc.games.repeated.live.seat import Seat
from egg_icc.games.repeated.trials import N_TRIALS, measure

COOKIE_PREFIX = "egg_icc_"
MAX_ID_CHARACTERS = 200
_COOKIE_SECONDS = 30 * 24 * 3600
_SECONDS_BEFORE_LEAVING = 3
_PLACEHOLDER = re.compile(r"\$?\{.*\}|%\w+%")  # as a platform leaves it in a link that it has not filled in

routes = flask.Blueprint("game", __name__)


def excuse(error: Exception) -> str:
    """What a visitor is told of a full study, or of a fault, which goes to the log."""
    if isinstance(error, Full):
        return str(error)
    current_app.logger.error("%s", error)
    return "The server could not complete that step. Your earlier trials are safe. Please try again."


def _room() -> Room:
    return current_app.config["ROOM"]


def _token() -> str:
    """The visitor's secret. Its cookie has another name if the study's folder had one."""
    names = [current_app.config["COOKIE"], *(name for name in request.cookies if name.startswith(COOKIE_PREFIX))]
    return next(
        (token for name in names for token in request.cookies.getlist(name) if _room().people.with_token(token)), ""
    )


def _visitor() -> tuple[str, str]:
    """The visitor's id, and the browser's secret unless that is someone else's. A study with ids needs one."""
    name, token = _room().config.id_parameter, _token()
    if name is None:
        return "", token
    ids, person = {one.strip() for one in request.args.getlist(name)} - {""}, _room().people.with_token(token)
    if person and ids <= {person.id}:
        return person.id, token
    given = ids.pop() if len(ids) == 1 else ""
    if not (0 < len(given) <= MAX_ID_CHARACTERS and given.isprintable()) or _PLACEHOLDER.fullmatch(given):
        abort(400, f"This link does not hold your participant id ({name}). Please use the link that you were given.")
    return given, ""


def _start_address(given_id: str) -> str:
    parameter = _room().config.id_parameter
    return url_for(".start") + (f"?{quote(parameter)}={quote(given_id, safe='')}" if parameter and given_id else "")


@routes.get("/")
def home(refusal: str = "") -> Any:
    room, (given_id, token) = _room(), _visitor()
    if (seat := room.seat(token)) is None:
        if not (is_back := room.people.with_id(given_id) is not None):
            room.check_places()  # before anyone reads a consent form in vain
        action = _start_address(given_id)
        return render_template("welcome.html", texts=room.texts, is_back=is_back, action=action, refusal=refusal)
    if not seat.finished:
        return redirect(url_for(".trial", number=len(seat.trials) + 1), 303)
    return _summary(seat, given_id)


def _summary(seat: Seat, given_id: str) -> Any:
    config = _room().config
    lines = [("model", "adapting", "correct"), ("frozen", "if it had not learnt", "frozen_correct")]
    lines = lines if seat.person_speaks else [("model", "", "correct")]
    link = config.completion_url and iri_to_uri(config.completion_url.replace("{id}", quote(given_id, safe="")))
    page = render_template(
        "summary.html",
        code=config.completion_code,
        link=link,
        play_again=config.play_again,
        score=sum(bool(one.correct) for one in seat.trials),
        accuracy=[(kind, label, (100 * measure(seat.trials, field)[0]).tolist()) for kind, label, field in lines],
        words=measure(seat.trials, "words")[0].tolist(),
        pictures=_pictures(seat, N_TRIALS),
        rows=[[one for one in seat.trials if one.target == seat.names[item]] for item in seat.orders[-1]],
    )
    leaves = link and not (config.completion_code or config.play_again)
    return page, {"Refresh": f"{_SECONDS_BEFORE_LEAVING}; url={link}"} if leaves else {}


@routes.post("/start")
def start() -> Any:
    room, (given_id, token) = _room(), _visitor()
    if not (token or room.people.with_id(given_id)) and request.form.get("consent", "") != room.texts.consent_file:
        return home(refusal="To take part, please read the text and tick the box."), 422
    response, token = redirect(url_for(".home"), 303), room.play_again(token) if token else room.join(given_id)
    scope = {"path": request.script_root or "/", "secure": request.is_secure, "httponly": True, "samesite": "Lax"}
    response.set_cookie(current_app.config["COOKIE"], token, _COOKIE_SECONDS, **scope)  # type: ignore[arg-type]
    return response


def _seat_at(number: int) -> Seat:
    """The visitor's game, if it has reached that trial. Otherwise the visitor is sent to where the game is."""
    seat = _room().seat(_token())
    if seat is None or not 1 <= number <= min(len(seat.trials) + 1, N_TRIALS):
        abort(redirect(url_for(".home"), 303))
    return seat


@routes.get("/trial/<int:number>")
def trial(number: int, refusal: str = "") -> Any:
    seat = _seat_at(number)
    order = seat.orders[number - 1]
    target = order.index(seat.targets[number - 1]) + 1
    shared = {"number": number, "pictures": _pictures(seat, number), "refusal": refusal}
    if (message := seat.ask(number)) is None:
        played = seat.trials[number - 1]
        choice = order.index(seat.names.index(played.choice)) + 1
        return render_template("feedback.html", **shared, message=played.message, target=target, choice=choice)
    if seat.person_speaks:
        return render_template("speak.html", **shared, target=target, typed=request.form.get("message", ""))
    return render_template("listen.html", **shared, message=message)


@routes.post("/trial/<int:number>")
def answer(number: int) -> Any:
    message, place = request.form.get("message", ""), request.form.get("place", 0, type=int)
    try:
        seat = _seat_at(number)
        _room().claim_place(seat)
        seat.play(number, message, place)
    except InputError as error:
        return trial(number, refusal=str(error)), 422
    except (Full, RunError) as error:
        return trial(number, refusal=excuse(error)), 503
    return redirect(url_for(".trial", number=number), 303)


def _name_of(item: int) -> str:
    """It tells a picture from all others, so that a browser may keep it, and says nothing about it."""
    return key_of(f"{_room().stage.digest} {item}")[:20]


def _pictures(seat: Seat, number: int) -> list[str]:
    return [url_for(".kept_picture", name=_name_of(seat.items[item])) for item in seat.orders[number - 1]]


@routes.get("/picture/<name>")
def kept_picture(name: str) -> Any:
    item = next((item for item in _seat_at(1).items if _name_of(item) == name), None)
    if item is None:
        abort(404)
    headers = {"Cache-Control": f"private, max-age={_COOKIE_SECONDS}"}
    return flask.Response(current_app.config["JPEG"](item), mimetype="image/jpeg", headers=headers)
