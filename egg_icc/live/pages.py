"""The routes. Every page is plain HTML from the server, and every form ends in a redirect, so a reload is harmless."""

import functools
import io
from typing import Any

import flask
from flask import abort, redirect, render_template, request, url_for
from werkzeug.exceptions import HTTPException

from egg_icc.adaptation.repeated.trials import measure
from egg_icc.adaptation.worlds.pictures import SHOWN_SIDE
from egg_icc.errors import InputError, RunError
from egg_icc.live.room import N_TRIALS, Full, Room
from egg_icc.live.seat import MAX_CHARACTERS, Seat

_MAX_REQUEST_BYTES = 64 * 1024
_COOKIE_SECONDS = 30 * 24 * 3600
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # an address shows different things to different players
}

routes = flask.Blueprint("game", __name__)


def make_app(room: Room) -> flask.Flask:
    app = flask.Flask("egg_icc.live")
    app.config.update(MAX_CONTENT_LENGTH=_MAX_REQUEST_BYTES, ROOM=room, COOKIE=f"egg_icc_{room.id}")
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals.update(n_trials=N_TRIALS, limit=MAX_CHARACTERS, person_speaks=room.config.role == "listener")
    app.register_blueprint(routes)

    @functools.lru_cache(maxsize=256)
    def jpeg(item: int) -> bytes:
        picture, content = room.stage.world.picture(item), io.BytesIO()
        picture.thumbnail((SHOWN_SIDE, SHOWN_SIDE))
        picture.save(content, "JPEG", quality=90)
        return content.getvalue()

    app.config["JPEG"] = jpeg
    return app


def _find_seat() -> Seat | None:
    config = flask.current_app.config
    return config["ROOM"].seat(request.cookies.get(config["COOKIE"], ""))


def _seat_at(number: int) -> Seat:
    """The visitor's game, if it has reached that trial. Otherwise the visitor is sent to where the game is."""
    seat = _find_seat()
    if seat is None or not 1 <= number <= min(len(seat.trials) + 1, N_TRIALS):
        abort(redirect(url_for(".home"), 303))
    return seat


@routes.before_app_request
def _refuse_other_sites() -> None:
    if request.method == "POST" and request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        abort(403, "This form was sent from another site.")


@routes.after_app_request
def _add_headers(response: flask.Response) -> flask.Response:
    response.headers.update(_HEADERS)
    return response


@routes.get("/")
def home() -> Any:
    seat = _find_seat()
    if seat is None:
        return render_template("welcome.html")
    if not seat.finished:
        return redirect(url_for(".trial", number=len(seat.trials) + 1), 303)
    lines = [("model", "adapting", "correct"), ("frozen", "if it had not learnt", "frozen_correct")]
    lines = lines if seat.person_speaks else [("model", "", "correct")]
    return render_template(
        "summary.html",
        score=sum(bool(one.correct) for one in seat.trials),
        accuracy=[(kind, label, (100 * measure(seat.trials, field)[0]).tolist()) for kind, label, field in lines],
        words=measure(seat.trials, "words")[0].tolist(),
        rows=[[one for one in seat.trials if one.target == seat.names[item]] for item in seat.orders[-1]],
    )


@routes.post("/start")
def start() -> Any:
    response, seat, config = redirect(url_for(".home"), 303), _find_seat(), flask.current_app.config
    if seat is None or seat.finished:
        response.set_cookie(config["COOKIE"], config["ROOM"].join(), _COOKIE_SECONDS, httponly=True, samesite="Lax")
    return response


@routes.get("/trial/<int:number>")
def trial(number: int, refusal: str = "") -> Any:
    seat = _seat_at(number)
    order = seat.orders[number - 1]
    target = order.index(seat.targets[number - 1]) + 1
    shared = {"number": number, "places": range(1, len(order) + 1), "refusal": refusal}
    if seat.person_speaks and number > len(seat.trials):
        return render_template("speak.html", **shared, target=target, typed=request.form.get("message", ""))
    if not seat.person_speaks and (message := seat.message(number)) is not None:
        return render_template("listen.html", **shared, message=message)
    played = seat.trials[number - 1]
    choice = order.index(seat.names.index(played.choice)) + 1
    return render_template("feedback.html", **shared, message=played.message, target=target, choice=choice)


@routes.post("/trial/<int:number>")
def answer(number: int) -> Any:
    try:
        _seat_at(number).play(number, request.form.get("message", ""), request.form.get("place", 0, type=int))
    except InputError as error:
        return trial(number, refusal=str(error)), 422
    return redirect(url_for(".trial", number=number), 303)


@routes.get("/trial/<int:number>/picture/<int:place>")
def picture(number: int, place: int) -> Any:
    """Named by its place alone, so that its address says nothing about it."""
    seat = _seat_at(number)
    if not 1 <= place <= len(seat.items):
        abort(404)
    item = seat.items[seat.orders[number - 1][place - 1]]
    return flask.Response(flask.current_app.config["JPEG"](item), mimetype="image/jpeg")


@routes.app_errorhandler(Full)
def _full(error: Full) -> Any:
    return render_template("notice.html", title="No free place", text=str(error)), 503


@routes.app_errorhandler(RunError)
def _not_saved(error: RunError) -> Any:
    flask.current_app.logger.error("%s", error)
    text = "The server could not complete that step. Your earlier trials are safe. Please try again."
    return render_template("notice.html", title="Something went wrong", text=text), 503


@routes.app_errorhandler(HTTPException)
def _refused(error: HTTPException) -> Any:
    too_long = f"That was far too long. A description may have {MAX_CHARACTERS} characters."
    text = too_long if error.code == 413 else error.description
    if request.url_rule is None and error.code == 400:  # a foreign Host header, for which no link can be built
        return error
    return render_template("notice.html", title=error.name, text=text), error.code
