import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from egg_icc.data import read_items


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EGG_ICC_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def serve():
    servers = []

    def start(folder):
        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("items")

    def read(content, name="items.csv", like=None):
        path = folder / name
        if isinstance(content, dict):
            np.savez(path := path.with_suffix(".npz"), **content)
        elif isinstance(content, np.ndarray):
            np.save(path := path.with_suffix(".npy"), content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_items(path, like=like)

    return read
