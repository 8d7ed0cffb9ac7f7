"""SVG drawings as pixels."""

import base64
import io
import re
import subprocess
import sys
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
options |= dict(width=int(sys.argv[1]), height=int(sys.argv[1]), dpi=96, skip_system_fonts=True, font_dirs=sys.argv[2:])
sys.stdout.buffer.write(resvg_py.svg_to_bytes(sys.stdin.buffer.read().decode(), **options))
"""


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
    import matplotlib  # slow, and most runs have no SVG

    fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
    command = [sys.executable, "-c", _RENDER, str(side), str(fonts)]
    try:  # Python looks for modules in its working folder, so that is not the user's
        done = subprocess.run(command, input=tostring(root), capture_output=True, timeout=MAX_SECONDS, cwd=fonts)
    except subprocess.TimeoutExpired as error:
        raise ValueError(f"drawing it takes more than {MAX_SECONDS} seconds") from error
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        cause = "it takes more than 1 GB" if "memory allocation" in said else said.rpartition("\n")[2]
        raise ValueError(f"it cannot be drawn: {cause}")
    return done.stdout


def _check_link(link: str, tag: str, max_pixels: int) -> None:
    """A drawing may refer to its own parts and hold pictures, but to nothing outside itself."""
    if embedded := _EMBEDDED.fullmatch(link):
        with Image.open(io.BytesIO(base64.b64decode(embedded[1]))) as picture:
            if picture.width * picture.height > max_pixels:
                raise ValueError(f"it holds a picture of more than {max_pixels:,} pixels")
    elif not link.startswith("#") or tag == "image" or re.search(r"[/\\]", link):
        raise ValueError(f"it links to {link[:60]!r}, which is never opened; embed that as PNG or JPEG")
