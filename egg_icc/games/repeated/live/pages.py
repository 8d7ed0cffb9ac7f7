"""The routes. Every page is plain HTML from the server.

Each address in a game names that game, so tabs cannot mix their answers. A form may be sent twice, and its address
leads on when it is then asked for as a page. So a reload is harmless, and so is trying again.
"""

import re
import secrets
import time
from typing import Any
from urllib.parse import quote

import flask
from flask import abort, current_app, g, redirect, render_template, request, url_for
from werkzeug.urls import iri_to_uri

from egg_icc.errors import InputError, RunError
from egg_icc.games.repeated.live.live_game import Answered, LiveGame
from egg_icc.games.repeated.live.people import Participant, key_of
from egg_icc.games.repeated.live.places import Full
from egg_icc.games.repeated.live.study import Study
from egg_icc.games.repeated.trials import N_TRIALS, measure

COOKIE_PREFIX = "egg_icc_"
TEST_COOKIE = "accepts_cookies"
"""The first page sets it, so that Start can tell a browser that blocks cookies before anyone is recorded."""
MAX_ID_CHARACTERS = 200
FEEDBACK_SECONDS = 0.8
"""The least for which feedback is shown. `live.css` has the same figure."""
_COOKIE_SECONDS = 30 * 24 * 3600
_SECONDS_BEFORE_LEAVING = 3
_PLACEHOLDER = re.compile(r"\$?\{.*\}|%\w+%")  # as a platform leaves it in a link that it has not filled in
_COOKIES_ARE_BLOCKED = (
    "Your browser blocks cookies, and the game needs one to keep your place. Please allow cookies for this site, "
    "and reload this page."
)
_NOT_OPEN_HERE = (
    "This game is not open in this browser, which may have blocked or deleted its cookie. "
    "Please use the link that you were given."
)

routes = flask.Blueprint("game", __name__)


def visitors_message(error: Exception) -> str:
    """What a visitor is told of a full study, or of a fault, which goes to the log."""
    if isinstance(error, Full):
        return str(error)
    current_app.logger.error("%s", error)
    return "The server could not complete that step. Your earlier trials are safe."


def way_back() -> tuple[str, dict[str, str]]:
    """From a notice to the game or the link that its request named: an address, and the fields of its query."""
    if "handle" in g:
        return url_for("game.onward"), {}
    return url_for("game.home"), _id_field(request.args.get(_study().config.id_parameter or "", ""))


def _study() -> Study:
    return current_app.config["STUDY"]


def _id_field(given_id: str) -> dict[str, str]:
    name = _study().config.id_parameter
    return {name: given_id} if name and given_id else {}


def _start_address(given_id: str) -> str:
    return url_for(".start") + "".join(f"?{quote(name)}={quote(given_id, safe='')}" for name in _id_field(given_id))


def _token() -> str:
    """The browser's secret, which leads to all who have played in it. Its cookie is named after the study's folder."""
    names = [current_app.config["COOKIE"], *(name for name in request.cookies if name.startswith(COOKIE_PREFIX))]
    tokens = (token for name in names for token in request.cookies.getlist(name))
    return next(filter(_study().people.with_token, tokens), "")


def _given_id() -> str:
    """The id in the link. The link may leave the parameter out only if the browser has had just one participant."""
    name = _study().config.id_parameter
    if name is None:
        return ""
    if name in request.args:
        ids = {one.strip() for one in request.args.getlist(name)} - {""}
    else:
        ids = {one.id for one in _study().people.with_token(_token())}
    given = ids.pop() if len(ids) == 1 else ""
    if not (0 < len(given) <= MAX_ID_CHARACTERS and given.isprintable()) or _PLACEHOLDER.fullmatch(given):
        abort(400, f"This link lacks your participant id ({name}). Please use the link that you were given.")
    return given


def _visitor() -> tuple[str, Participant | None]:
    """The id in the link, and its participant."""
    given_id = _given_id()
    g.person = _study().people.find(_token(), given_id)
    return given_id, g.person


def _set_cookie(response: flask.Response, name: str, value: str, seconds: int | None = None) -> flask.Response:
    path = request.script_root or "/"
    response.set_cookie(name, value, seconds, path=path, secure=request.is_secure, httponly=True, samesite="Lax")
    return response


def _is_known_here(person: Participant) -> bool:
    return key_of(_token()) in person.keys


def _to_latest_game(person: Participant) -> Any:
    return redirect(url_for(".onward", handle=_study().people.handle(person, person.games[-1])), 303)


@routes.url_value_preprocessor
def _find_game(endpoint: str | None, values: dict[str, Any] | None) -> None:
    if values and (handle := values.pop("handle", None)):
        people = _study().people
        theirs = {people.handle(one, name): (one, name) for one in people.with_token(_token()) for name in one.games}
        if handle not in theirs:
            abort(403, _NOT_OPEN_HERE)
        g.handle = handle
        g.person, g.game_name = theirs[handle]


@routes.url_defaults
def _name_game(endpoint: str, values: dict[str, Any]) -> None:
    if current_app.url_map.is_endpoint_expecting(endpoint, "handle") and "handle" not in values:
        values["handle"] = g.handle


@routes.app_context_processor
def _earned() -> dict[str, Any]:
    """The code and the link of a participant who has finished their first game, whatever they have done since."""
    config = _study().config
    person = g.get("person")
    if person is None or not _study().records.is_finished(person.games[0]):
        return {}
    link = config.completion_url and iri_to_uri(config.completion_url.replace("{id}", quote(person.id, safe="")))
    return {"code": config.completion_code, "link": link}


@routes.get("/")
def home(refusal: str = "") -> Any:
    """The link leads into its participant's game. If that would hide an earned code, it shows the code first."""
    study = _study()
    given_id, person = _visitor()
    if person is None:
        study.places.check_new_game()  # before anyone reads a consent form in vain
    else:
        study.places.check_not_closed(person.games[0])
        if _is_known_here(person) and (study.records.is_finished(person.games[-1]) or not any(_earned().values())):
            return _to_latest_game(person)
    action = _start_address(given_id)
    page = render_template("welcome.html", texts=study.texts, is_back=bool(person), action=action, refusal=refusal)
    return _set_cookie(flask.make_response(page), TEST_COOKIE, "1")


@routes.get("/start")
def started() -> Any:
    person = _visitor()[1]
    return _to_latest_game(person) if person and _is_known_here(person) else home()


@routes.post("/start")
def start() -> Any:
    study = _study()
    given_id, person = _visitor()
    if not (_token() or TEST_COOKIE in request.cookies):
        return home(refusal=_COOKIES_ARE_BLOCKED), 422
    if person is None and request.form.get("consent", "") != study.texts.consent_file:
        return home(refusal="To take part, please read the text and tick the box."), 422
    token = _token() or secrets.token_urlsafe()
    person = study.play_again(token, given_id) if "again" in request.form else study.join(token, given_id)
    return _set_cookie(_to_latest_game(person), current_app.config["COOKIE"], token, _COOKIE_SECONDS)


def _game() -> LiveGame:
    """The game that the address names. If it has begun, it needs its place."""
    study = _study()
    if study.records.of(g.game_name):
        study.places.take(g.game_name)
    else:
        study.places.check_not_closed(g.game_name)
    return study.game(g.game_name)


@routes.get("/game/<handle>/")
def onward() -> Any:
    """To the next trial, once it is ready, or to the summary."""
    game = _game()
    if "without_script" in request.args and time.monotonic() - game.feedback_sent < FEEDBACK_SECONDS:
        return "", 204  # the browser stays on the feedback
    if game.finished:
        return _summary(game)
    if not game.person_speaks:
        game.wait()
    return redirect(url_for(".trial", number=len(game.trials) + 1), 303)


def _summary(game: LiveGame) -> Any:
    lines = [("model", "adapting", "correct"), ("frozen", "if it had not learnt", "frozen_correct")]
    lines = lines if game.person_speaks else [("model", "", "correct")]
    play_again = _study().config.play_again
    earned = _earned()
    page = render_template(
        "summary.html",
        again=play_again and _start_address(g.person.id),
        score=sum(bool(one.correct) for one in game.trials),
        accuracy=[(kind, label, (100 * measure(game.trials, field)[0]).tolist()) for kind, label, field in lines],
        words=measure(game.trials, "words")[0].tolist(),
        pictures=_pictures(game, N_TRIALS),
        rows=[[one for one in game.trials if one.target == game.names[item]] for item in game.orders[-1]],
    )
    leaves = earned["link"] and not (earned["code"] or play_again)
    return page, {"Refresh": f"{_SECONDS_BEFORE_LEAVING}; url={earned['link']}"} if leaves else {}


@routes.get("/game/<handle>/trial/<int:number>")
def trial(number: int) -> Any:
    game = _game()
    return _trial_page(game, number) if game.has_reached(number) else redirect(url_for(".onward"), 303)


def _trial_page(game: LiveGame, number: int, refusal: str = "") -> str:
    order = game.orders[number - 1]
    target = order.index(game.targets[number - 1]) + 1
    shared = {"number": number, "pictures": _pictures(game, number), "refusal": refusal}
    if (message := game.ask(number)) is None:
        played = game.trials[number - 1]
        game.feedback_sent = time.monotonic()
        choice = order.index(game.names.index(played.choice)) + 1
        return render_template("feedback.html", **shared, message=played.message, target=target, choice=choice)
    if game.person_speaks:
        return render_template("speak.html", **shared, target=target, typed=request.form.get("message", ""))
    return render_template("listen.html", **shared, message=message)


@routes.post("/game/<handle>/trial/<int:number>")
def answer(number: int) -> Any:
    game = _study().game(g.game_name)
    if not game.has_reached(number):
        abort(409, "Your game has not reached that trial, so the answer was not stored.")
    try:
        _study().answer(game, number, request.form.get("message", ""), request.form.get("place", 0, type=int))
    except InputError as error:
        return _trial_page(game, number, str(error)), 409 if isinstance(error, Answered) else 422
    except (Full, RunError) as error:
        game.stop_clock(number)
        return _trial_page(game, number, visitors_message(error)), 503
    return redirect(url_for(".trial", number=number), 303)


def _pictures(game: LiveGame, number: int) -> list[str]:
    return [url_for(".picture", item=item) for item in game.orders[number - 1]]


@routes.get("/game/<handle>/picture/<int:item>")
def picture(item: int) -> Any:
    if item >= len(items := _study().game(g.game_name).items):
        abort(404)
    headers = {"Cache-Control": f"private, max-age={_COOKIE_SECONDS}"}
    return flask.Response(current_app.config["JPEG"](items[item]), mimetype="image/jpeg", headers=headers)
