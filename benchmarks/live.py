"""Reply times of the live page, for one player and for eight at once: `python -m benchmarks.live`.

The players are threads that ask the real server for what a browser would. Times are wall-clock, so other work on the
machine lengthens them.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil

MESSAGES = ("a big blicket next to a red star", "the dax with two spotted moons", "a wug", "toma above a small boat")


def play(address: str, pause: float, player: int) -> list[float]:
    """The seconds from sending each description until the page with the model's choice and its pictures are in."""
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(), urllib.request.ProxyHandler({}))

    def visit(path: str, number: int, form: dict[str, str] | None = None) -> None:
        browser.open(address + path, None if form is None else urllib.parse.urlencode(form).encode()).read()
        for place in range(1, 5):
            browser.open(f"{address}trial/{number}/picture/{place}").read()

    replies = []
    visit("start", 1, {})
    for number in range(1, 25):
        time.sleep(pause)
        start = time.perf_counter()
        visit(f"trial/{number}", number, {"message": MESSAGES[(number + player) % 4]})
        replies.append(time.perf_counter() - start)
        visit("", min(number + 1, 24))
    return replies


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "egg_icc.games.repeated", "--partner=human", "--port=0", f"--out={folder}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                address = server.stdout.readline().strip()
                for n_players, pause in ((1, 1.0), (8, 5.0), (8, 0.0)):
                    before = sum(psutil.Process(server.pid).cpu_times()[:2])
                    with ThreadPoolExecutor(n_players) as pool:
                        times = sorted(sum(pool.map(partial(play, address, pause), range(n_players)), []))
                    cpu = (sum(psutil.Process(server.pid).cpu_times()[:2]) - before) / len(times)
                    print(
                        f"{n_players} at once, {pause:g} s to type: median {statistics.median(times):.3f} s, "
                        f"95% {times[int(0.95 * len(times))]:.3f} s, slowest {times[-1]:.3f} s "
                        f"({cpu:.2f} s of CPU a trial, load average {os.getloadavg()[0]:.1f})",
                        flush=True,
                    )
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
