"""Serving a study until Ctrl-C."""

import ipaddress
import logging
import socket
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import waitress

from egg_icc.errors import InputError
from egg_icc.flags import result_settings
from egg_icc.games.repeated.config import PLAYERS, RepeatedConfig
from egg_icc.games.repeated.live.app import make_app
from egg_icc.games.repeated.live.study import Study
from egg_icc.games.repeated.live.texts import Texts
from egg_icc.games.repeated.runs import opened, stage_of
from egg_icc.runs.config import CONFIG
from egg_icc.runs.folders import read_config, resolved_for_its_folder
from egg_icc.store import migrations
from egg_icc.store.files import read_json, write_json

_SPARE_THREADS = 8
_CONNECTIONS_PER_BROWSER = 6
_MAY_CHANGE = ("n_games", "completion_code", "completion_url")
"""A restart may give these new values. One that it leaves out stays as it was."""


def _bind(config: RepeatedConfig) -> socket.socket:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        return socket.create_server((config.host, config.port), family=family)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"cannot serve on {config.host}:{config.port}: {cause}; choose another --port") from error


def _in_its_folder(config: RepeatedConfig) -> RepeatedConfig:
    """Without `--out`, a folder is named by its settings, and a study must be found under its first `--n_games`."""
    if config.out is None and not config.folder().exists():
        settings = {name: value for name, value in result_settings(config).items() if name not in _MAY_CHANGE}
        for path in sorted(config.folder().parent.glob(f"{config.folder().name.rpartition('_')[0]}_*/{PLAYERS}")):
            if settings.items() <= read_config(path.parent).settings.items():
                return config.changed(out=path.parent)
    return config


@contextmanager
def open_study(config: RepeatedConfig) -> Iterator[Study]:
    """It goes on with the games that are in the folder."""
    config = _in_its_folder(config.changed(resume=True))
    Texts.of(config)  # a mistake in them should not wait for a model, or leave a folder behind
    migrations.study(config.folder())
    path = config.folder() / CONFIG
    stored = read_json(path) if path.is_file() else {}
    changes = {name: value for name in _MAY_CHANGE if (value := getattr(config, name)) is not None}
    begun = {name: stored[name] for name in _MAY_CHANGE if name in stored and stored.get("partner") == "human"}
    with opened(resolved_for_its_folder(config.changed(out=path.parent, **begun)), stage_of) as stage:
        if begun and begun | changes != begun:
            write_json(path, stored | changes)
        stage.config = stage.config.changed(**changes)
        with closing(Study(stage)) as study:
            yield study


@contextmanager
def open_server(config: RepeatedConfig) -> Iterator[tuple[Any, str, Study]]:
    """A server that is ready to `run`, its address, and its study."""
    with _bind(config) as listener, open_study(config) as study:
        app = make_app(study)
        host, port = listener.getsockname()[:2]
        if ipaddress.ip_address(host).is_loopback and ":" not in host:
            app.config["TRUSTED_HOSTS"] = ["localhost", host, config.host]  # against DNS rebinding
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        server = waitress.create_server(
            app,
            sockets=[listener],
            threads=min(config.max_open_games, 64) + _SPARE_THREADS,  # a player who waits for an update holds one
            connection_limit=100 + _CONNECTIONS_PER_BROWSER * config.max_open_games,
            clear_untrusted_proxy_headers=False,  # the app reads X-Forwarded-Proto
            asyncore_use_poll=True,
            max_request_body_size=2**24,
        )
        with closing(server):
            yield server, f"http://{f'[{host}]' if ':' in host else host}:{port}/", study


def _introduction(study: Study) -> Iterator[str]:
    config = study.config
    if config.id_parameter is not None:
        yield f"A participant's link must end in ?{config.id_parameter}=ID. Ids are kept in {study.people.private}."
        if not (config.completion_code or config.completion_url):
            yield "They get no --completion_code and no --completion_url."
    if study.records.games:
        yield f"{len(study.records.sample())} of {study.places.sample_size} first games are finished."
    if not study.places.why_closed():
        yield "Open that address to play."
    yield f"Trials are saved in {config.folder()}. Ctrl-C stops."


def serve(config: RepeatedConfig) -> None:
    """Let people play in their browsers. The address goes to stdout."""
    config.refuse_unused_flags()
    with open_server(config) as (server, address, study):
        print(address, flush=True)
        print(*_introduction(study), sep="\n", file=sys.stderr)
        server.run()
    print("Stopped. The same command goes on with the open games.", file=sys.stderr)
