"""The command as a process, and players who ask it for what a browser would."""

import copy
import http.client
import re
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager

from waitress import wasyncore

from egg_icc.adaptation import RepeatedConfig
from egg_icc.games.repeated.live.server import open_server
from tests.adaptation.quick import QUICK


@contextmanager
def serving(folder, *flags, port=0):
    """The process and its address."""
    command = [sys.executable, "-m", "egg_icc.games.repeated", "--partner=human", f"--port={port}", f"--out={folder}"]
    with subprocess.Popen([*command, *flags], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()


@contextmanager
def in_a_thread(folder, **settings):
    """The same server without a process of its own, which is quicker. Gives its address."""
    config = RepeatedConfig(
        **{**QUICK, "partner": "human", "port": 0, "out": folder, **settings}
    ).without_unused_flags()
    with open_server(config) as (server, address, _):
        (thread := threading.Thread(target=server.run)).start()
        try:
            yield address
        finally:
            server.trigger.pull_trigger(lambda: wasyncore.close_all(server._map))
            thread.join()
            server.task_dispatcher.shutdown()


def port_of(address):
    return urllib.parse.urlsplit(address).port


class Visitor:
    """It keeps cookies and pictures. While the server is away it tries again, as a person would."""

    def __init__(self, address, cookie=None):
        self._address, self._pictures = address, {}
        self._browser = urllib.request.build_opener(
            urllib.request.HTTPCookieProcessor(), urllib.request.ProxyHandler({})
        )
        self._browser.addheaders += [("Cookie", cookie)] if cookie else []
        self.n_retries, self._game = 0, ""

    def other_tab(self):
        return copy.copy(self)

    def _fetch(self, path, form=None):
        body = None if form is None else urllib.parse.urlencode(form).encode()
        for _ in range(600):
            try:
                reply = self._browser.open(self._address + path.lstrip("/"), body)
                self._game = "".join(re.findall(r"game/\w+/", reply.url)) or self._game
                return reply.read()
            except urllib.error.HTTPError:
                raise
            except (OSError, http.client.HTTPException):
                self.n_retries += 1
                time.sleep(0.2)
        raise TimeoutError("the server has not come back")

    def visit(self, path, form=None):
        page = self._fetch(path, form).decode()
        for picture in set(re.findall(r'<img src="([^"]+)"', page)) - self._pictures.keys():
            self._pictures[picture] = self._fetch(picture)
        return page

    def start(self, link=""):
        self.visit(link)
        return self.visit(f"start{link}", {})

    def answer(self, number, **form):
        return self.visit(f"{self._game}trial/{number}", form)

    def press_next(self):
        return self.visit(self._game)
