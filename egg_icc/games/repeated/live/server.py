"""Serving a room until Ctrl-C."""

import ipaddress
import logging
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import waitress

from egg_icc.errors import InputError
from egg_icc.games.repeated.config import RepeatedConfig
from egg_icc.games.repeated.live.app import make_app
from egg_icc.games.repeated.live.people import People
from egg_icc.games.repeated.live.room import Room
from egg_icc.games.repeated.live.texts import Texts
from egg_icc.games.repeated.runs import opened, stage_of
from egg_icc.runs.folders import resolved_for_its_folder

_SPARE_THREADS = 8
_CONNECTIONS_PER_BROWSER = 6


def _bind(config: RepeatedConfig) -> socket.socket:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        return socket.create_server((config.host, config.port), family=family)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"cannot serve on {config.host}:{config.port}: {cause}; choose another --port") from error


@contextmanager
def open_server(config: RepeatedConfig) -> Iterator[tuple[Any, str]]:
    """A server that is ready to `run`, and its address. It goes on with the games that are in the folder."""
    config = resolved_for_its_folder(config.changed(resume=True))
    Texts.of(config)  # a mistake in them should not wait for a model, or leave a folder behind
    with _bind(config) as listener, opened(config, stage_of) as stage:
        room = Room(stage)
        app = make_app(room)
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
        try:
            yield server, f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        finally:
            server.close()
            room.close()


def serve(config: RepeatedConfig) -> None:
    """Let people play in their browsers. The address goes to stdout."""
    with open_server(config) as (server, address):
        print(address, flush=True)
        if config.id_parameter is not None:
            print(f"A participant's link must end in ?{config.id_parameter}=ID.", file=sys.stderr)
            print(f"Their ids are kept in {People(config.folder()).private}.", file=sys.stderr)
            if not (config.completion_code or config.completion_url):
                print("They get no --completion_code and no --completion_url.", file=sys.stderr)
        print(f"Open that address to play. Trials are saved in {config.folder()}. Ctrl-C stops.", file=sys.stderr)
        server.run()
    print("Stopped. The same command goes on with the open games.", file=sys.stderr)
