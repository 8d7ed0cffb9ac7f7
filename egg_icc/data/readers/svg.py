"""SVG drawings as pixels."""

import atexit
import base64
import io
import os
import re
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import ParseError, tostring

from defusedxml.ElementTree import fromstring
from PIL import Image

from egg_icc.data.readers.text import read_text

MAX_SVG_BYTES = 16 * 2**20
MAX_SECONDS = 30

_EMBEDDED = re.compile(r"data:image/(?:png|jpe?g|gif|webp);base64,([\w+/=\s]*)")
# One pattern can make resvg ask for any amount of memory, and a refusal ends its process. So it gets its own.
_RENDER = """
import contextlib, sys, resvg_py
with contextlib.suppress(ImportError, ValueError):
    import resource
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
options = {f"{kind}_family": "DejaVu Sans" for kind in ("font", "serif", "sans_serif", "monospace")}
options |= dict(dpi=96, skip_system_fonts=True, font_dirs=sys.argv[1:])
for line in sys.stdin.buffer:
    side, size = map(int, line.split())
    png = resvg_py.svg_to_bytes(sys.stdin.buffer.read(size).decode(), width=side, height=side, **options)
    sys.stdout.buffer.write(b"%d\\n" % len(png) + png)
    sys.stdout.buffer.flush()
"""


class _Renderer:
    """One process draws picture after picture, since starting it takes far longer. A drawing that fails ends it."""

    def __init__(self) -> None:
        import matplotlib  # slow, and most runs have no SVG

        fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the process)
        self.process = subprocess.Popen(  # Python looks for modules in its working folder, so that is not the user's
            [sys.executable, "-c", _RENDER, str(fonts)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            cwd=fonts,
        )
        atexit.register(self.close)

    def draw(self, svg: bytes, side: int) -> bytes:
        requests, replies = self.process.stdin, self.process.stdout
        assert requests and replies
        (alarm := threading.Timer(MAX_SECONDS, self.process.kill)).start()
        try:
            with suppress(OSError):  # it has ended, and has said why
                requests.write(b"%d %d\n" % (side, len(svg)) + svg)
                requests.flush()
                if (size := int(replies.readline() or 0)) and len(png := replies.read(size)) == size:
                    return png
        finally:
            alarm.cancel()
        self.process.wait()
        self._errors.seek(0)
        if not (said := self._errors.read().decode(errors="replace").strip()):
            raise ValueError(f"drawing it takes more than {MAX_SECONDS} seconds")
        cause = "it takes more than 1 GB" if "memory allocation" in said else said.rpartition("\n")[2]
        raise ValueError(f"it cannot be drawn: {cause}")

    def close(self) -> None:
        atexit.unregister(self.close)
        self.process.kill()
        with suppress(OSError), self._errors, self.process:  # which closes the pipes, and waits
            pass


_idle: dict[int, _Renderer] = {}
"""By the id of the process that started it. A renderer is taken out while it draws, so no two threads share one."""


def render_svg(path: Path, side: int, max_pixels: int) -> bytes:
    """A PNG whose longer side has `side` pixels. Text is set in Matplotlib's fonts, so every machine sees the same."""
    try:
        root = fromstring(read_text(path, MAX_SVG_BYTES).lstrip(), forbid_entities=False)  # Illustrator declares some
    except ParseError as error:
        raise ValueError(f"it is not well-formed XML: {error}") from error
    for element in root.iter():
        for name, link in element.items():
            if name.rpartition("}")[2] == "href" and element.tag.rpartition("}")[2] != "a":
                _check_link(link, element.tag.rpartition("}")[2], max_pixels)
    if (renderer := _idle.pop(os.getpid(), None)) is None or renderer.process.poll() is not None:
        renderer = _Renderer()
    try:
        png = renderer.draw(tostring(root), side)
    except BaseException:
        renderer.close()
        raise
    if _idle.setdefault(os.getpid(), renderer) is not renderer:
        renderer.close()
    return png


def _check_link(link: str, tag: str, max_pixels: int) -> None:
    """A drawing may refer to its own parts and hold pictures, but to nothing outside itself."""
    if embedded := _EMBEDDED.fullmatch(link):
        with Image.open(io.BytesIO(base64.b64decode(embedded[1]))) as picture:
            if picture.width * picture.height > max_pixels:
                raise ValueError(f"it holds a picture of more than {max_pixels:,} pixels")
    elif not link.startswith("#") or tag == "image" or re.search(r"[/\\]", link):
        raise ValueError(f"it links to {link[:60]!r}, which is never opened; embed that as PNG or JPEG")
