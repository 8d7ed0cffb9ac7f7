"""The command as a process, and players who ask it for what a browser would."""

import http.client
import re
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager


@contextmanager
def serving(folder, *flags, port=0):
    """The process and its address."""
    command = [sys.executable, "-m", "egg_icc.games.repeated", "--partner=human", f"--port={port}", f"--out={folder}"]
    with subprocess.Popen([*command, *flags], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()


class Visitor:
    """It keeps cookies and pictures. While the server is away it tries again, as a person would."""

    def __init__(self, address, cookie=None):
        self._address, self._pictures = address, {}
        self._browser = urllib.request.build_opener(
            urllib.request.HTTPCookieProcessor(), urllib.request.ProxyHandler({})
        )
        self._browser.addheaders += [("Cookie", cookie)] if cookie else []
        self.n_retries = 0

    def _fetch(self, path, form=None):
        body = None if form is None else urllib.parse.urlencode(form).encode()
        for _ in range(600):
            try:
                return self._browser.open(self._address + path.lstrip("/"), body).read()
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
