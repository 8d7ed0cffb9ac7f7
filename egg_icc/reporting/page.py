"""The shell of every report: one HTML file that needs no network and runs no script.

A page is a template in `templates/` that extends `base.html`. Every value is escaped. The filters `percent` and
`number` format figures, and the macros in `parts.html` lay out plots and tiles.
"""

import base64
import io
import math
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.rcsetup
from matplotlib.figure import Figure

from egg_icc import __version__

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # safe for colour blindness

_STYLE: Any = {
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a929c",
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser draws the text, so names in any script show
    "svg.hashsalt": "egg_icc",  # the same figure gives the same bytes
    "text.parse_math": False,  # a dollar sign in a user's name is not TeX
    "text.usetex": False,
}


@contextmanager
def figure(width: float, height: float) -> Iterator[Figure]:
    """A figure in the reports' style, in inches. Draw it and `embed` it inside the block. pyplot is not touched."""
    with matplotlib.rc_context(_STYLE):
        yield Figure(figsize=(width, height), layout="constrained")


def embed(drawn: Figure) -> str:
    """A figure as the `src` of an image."""
    svg = io.BytesIO()
    drawn.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def wrapped(labels: Iterable[str], width: int) -> tuple[list[str], int]:
    """Labels broken into lines, and the most lines that one has. A label that was cut could equal another."""
    lines = [textwrap.wrap(label, width, break_on_hyphens=False) for label in labels]
    return ["\n".join(label) for label in lines], max(map(len, lines))


def render(template: str | Path, **values: Any) -> str:
    """Fill a template: one of `templates/` by its name, or a game's own by its path. A missing value is an error."""
    shared = Path(__file__).with_name("templates")
    path = shared / template
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([path.parent, shared]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _number, "percent": _percent}
    return environment.get_template(path.name).render(version=__version__, **values)


def _number(value: float | None, digits: int = 2) -> str:
    return "–" if value is None or not math.isfinite(value) else f"{round(value, digits) + 0.0:,.{digits}f}"


def _percent(share: float | None, digits: int = 1) -> str:
    return "–" if share is None or not math.isfinite(share) else f"{round(100 * share, digits) + 0.0:.{digits}f}%"
