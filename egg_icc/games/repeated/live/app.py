"""The web application around the pages: its limits, its headers, the proxy, and what a fault looks like."""

import functools
import io
from typing import Any

import flask
from flask import abort, render_template, request
from werkzeug.exceptions import HTTPException, SecurityError
from werkzeug.middleware.proxy_fix import ProxyFix

from egg_icc.errors import RunError
from egg_icc.games.repeated.live.live_game import MAX_CHARACTERS
from egg_icc.games.repeated.live.pages import COOKIE_PREFIX, routes, visitors_message, way_back
from egg_icc.games.repeated.live.places import Closed, Full
from egg_icc.games.repeated.live.study import Study
from egg_icc.games.repeated.picture_sets import SHOWN_SIDE
from egg_icc.games.repeated.trials import N_TRIALS

_MAX_REQUEST_BYTES = 64 * 1024
_STATIC_SECONDS = 600
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # the link holds an id
}
_FAULT = "Something went wrong"
_TITLES = {  # for participants, in place of HTTP's names
    400: "This link does not work",
    403: "Please use your own link",
    404: "There is no such page",
    409: "That answer came too early",
    413: "That was too long",
}


def make_app(study: Study) -> flask.Flask:
    @functools.lru_cache(maxsize=256)
    def jpeg(item: int) -> bytes:
        picture = study.stage.world.picture(item)
        content = io.BytesIO()
        picture.thumbnail((SHOWN_SIDE, SHOWN_SIDE))
        picture.save(content, "JPEG", quality=90)
        return content.getvalue()

    app = flask.Flask("egg_icc.games.repeated.live")
    app.config.update(MAX_CONTENT_LENGTH=_MAX_REQUEST_BYTES, SEND_FILE_MAX_AGE_DEFAULT=_STATIC_SECONDS)
    app.config.update(STUDY=study, JPEG=jpeg, COOKIE=COOKIE_PREFIX + study.cookie_suffix)
    # These two headers shape only the reply to whoever sent them, so they need no trust.
    app.wsgi_app = ProxyFix(app.wsgi_app, x_for=0, x_proto=1, x_prefix=1)  # type: ignore[method-assign]
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals.update(n_trials=N_TRIALS, limit=MAX_CHARACTERS, person_speaks=study.config.role == "listener")
    app.register_blueprint(routes)
    app.before_request(_refuse_other_sites)
    app.after_request(_add_headers)
    for kind in (Full, RunError):
        app.register_error_handler(kind, _failed)
    app.register_error_handler(Closed, _closed)
    app.register_error_handler(HTTPException, _refused)
    return app


def _refuse_other_sites() -> None:
    if request.method == "POST" and request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        abort(403, "This form was sent from another site.")


def _add_headers(response: flask.Response) -> flask.Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")  # an address shows different things to different players
    return response


def _notice(title: str, text: str | None, status: int) -> Any:
    """It has a button only where that can lead somewhere, and tries again by itself if waiting may help."""
    action, fields = ("", {}) if status in (400, 403, 410) else way_back()
    page = render_template("notice.html", title=title, text=text, action=action, fields=fields, waits=status == 503)
    return page, status


def _failed(error: Exception) -> Any:
    return _notice("No free place" if isinstance(error, Full) else _FAULT, visitors_message(error), 503)


def _closed(error: Closed) -> Any:
    return _notice("This study is closed", "It has all the games that it can take. Thank you for coming.", 410)


def _refused(error: HTTPException) -> Any:
    if isinstance(error, SecurityError):  # a foreign Host header, for which no link can be built
        return flask.Response("A proxy must send this server its own address as Host.", 400, mimetype="text/plain")
    too_long = f"A description may have {MAX_CHARACTERS} characters."
    status = error.code or 500
    return _notice(_TITLES.get(status, _FAULT), too_long if status == 413 else error.description, status)
