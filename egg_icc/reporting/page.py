"""The shell of every report: one HTML file that needs no network and runs no script.

A page is a template in `templates/` that extends `base.html`. Every value is escaped. The filters `percent`,
`number` and `interval` format figures, and the macros in `parts.html` lay out plots and tiles.
"""

import base64
import io
import itertools
import math
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.rcsetup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from egg_icc import __version__
from egg_icc.errors import InputError
from egg_icc.metrics.intervals import format_interval
from egg_icc.store.files import write_bytes

COLOURS = ("#0072b2", "#e69f00", "#222222", "#009e73", "#cc79a7", "#56b4e9")
"""Safe for colour blindness. The first three also differ in grey, and `look` adds dashes and markers."""
GREY = "#6b737d"
COLUMN_WIDTH = 3.25
"""In inches: a column of a two-column paper."""
FIGURE_FORMATS = ("pdf", "svg", "png")

_HEIGHT = 2.1
_LONG_WORD = 20
_JOINT = "\t"  # textwrap breaks lines at it
_DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))
_MARKERS = "os^DvPX"
_STYLE: Any = {
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlesize": 9,
    "font.size": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "pdf.fonttype": 42,  # publishers refuse matplotlib's usual Type 3 fonts
    "savefig.dpi": 300,
    "svg.hashsalt": "egg_icc",  # the same figure gives the same bytes
    "text.usetex": False,
}
_plots: ContextVar[dict[str, Figure] | None] = ContextVar("plots", default=None)


class PaperFigure(Figure):
    """It is saved in our style, whoever saves it."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context(_STYLE):
            super().savefig(*arguments, **options)


@contextmanager
def figure(width: float = COLUMN_WIDTH, height: float = _HEIGHT) -> Iterator[Figure]:
    """A figure in the reports' style, in inches. Draw it and `embed` it inside the block. pyplot is not touched."""
    with matplotlib.rc_context(_STYLE | {"text.parse_math": False}):  # a dollar sign in a user's name is not TeX
        yield PaperFigure(figsize=(width, height), layout="constrained")


@contextmanager
def drawing_on(axes: Axes | None) -> Iterator[Axes]:
    """A user's axes, in their own style. For None, new ones in ours, which pyplot and a notebook show."""
    drawn = None
    if axes is None:  # before the style, whose end would undo what a notebook sets up at its first figure
        from matplotlib import pyplot

        drawn = pyplot.figure(figsize=(COLUMN_WIDTH, _HEIGHT), dpi=150, layout="constrained", FigureClass=PaperFigure)
    with matplotlib.rc_context(_STYLE if drawn else {}):
        axes = axes or drawn.add_subplot()  # type: ignore[union-attr]
        theirs = {text: text.get_text() for text in axes.findobj(Text)}
        yield axes
        for text in axes.findobj(Text):
            if "$" in text.get_text() != theirs.get(text):
                text.set_parse_math(False)


def set_height(axes: Axes, inches: float) -> None:
    """Only a figure of ours is changed."""
    if isinstance(axes.figure, PaperFigure) and axes.figure.get_figwidth() == COLUMN_WIDTH:
        axes.figure.set_figheight(inches)


def look(number: int, n_points: int = 1) -> dict[str, Any]:
    """How a plot's line of this number is drawn: it differs from the others in colour, dashes and marker."""
    colour, dashes, marker = (some[number % len(some)] for some in (COLOURS, _DASHES, _MARKERS))
    every = math.ceil(n_points / 8)
    marked = (2 * number % every, every) if n_points > 12 else 1
    return {"color": colour, "linestyle": dashes, "marker": marker, "markersize": 3.2, "markevery": marked}


def legend_above(axes: Axes) -> None:
    """There it hides no curve. The figure grows to hold it."""
    lines = [line for line in axes.lines if not re.fullmatch(r"|_child\d+", str(line.get_label()))]
    if not lines:
        return
    labels, n_lines = wrapped((str(line.get_label()) for line in lines), 36)
    spacing: Any = {
        "borderaxespad": 0.2,
        "borderpad": 0,
        "columnspacing": 1.0,
        "labelspacing": 0.25,
        "handletextpad": 0.5,
    }
    place: Any = {"loc": "lower left", "bbox_to_anchor": (0, 1.02), "frameon": False, "handlelength": 2.4}
    for n_columns in range(min(len(lines), 4), 0, -1):
        legend = axes.legend(lines, labels, ncols=n_columns, **place, **spacing)
        if legend.get_window_extent().width <= 1.05 * axes.get_window_extent().width:  # the layout widens them
            break
    set_height(axes, _HEIGHT + 0.14 * n_lines * math.ceil(len(labels) / n_columns))


def embed(drawn: Figure, name: str = "plot") -> str:
    """A figure as the `src` of an image. `name` is that of its file, if the plots of the page are saved."""
    if (plots := _plots.get()) is not None:
        stem = re.sub(r"\W+", "_", name.lower()).strip("_")[:60] or "plot"
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        plots[next(name for name in names if name not in plots)] = drawn
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, so any script shows
        drawn.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


@contextmanager
def embedded_plots() -> Iterator[dict[str, Figure]]:
    """Gathers the figures that are embedded inside the block, by name."""
    token = _plots.set(plots := dict[str, Figure]())
    try:
        yield plots
    finally:
        _plots.reset(token)


def save_figure(drawn: Figure, path: Path) -> None:
    """The same figure gives the same bytes."""
    if (format := path.suffix.lower()[1:]) not in FIGURE_FORMATS or path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write a figure to {path}; give a .pdf, .svg or .png file in a folder that exists")
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(format)
    drawn.savefig(content := io.BytesIO(), format=format, metadata=undated)
    write_bytes(path, content.getbuffer())


def _with_joints(text: str, least: int) -> str:
    """Marks the places after an underscore or an equals sign, in words of at least so many letters."""
    return re.sub(rf"\S{{{least},}}", lambda word: re.sub("(?<=[_=])", _JOINT, word[0]), text)


def wrapped(labels: Iterable[str], width: int) -> tuple[list[str], int]:
    """Labels broken into lines, and the most lines that one has. A label that was cut could equal another."""
    no_break = "\0"

    def with_breaks(label: str) -> str:
        """A line ends at a comma if it can, or else at a space, or else at a joint of a word."""
        parts = _with_joints(" ".join(label.split()), width + 1).replace(" (%)", f"{no_break}(%)").split(", ")
        return ", ".join(part.replace(" ", no_break) if len(part) < width else part for part in parts)

    wrapper = textwrap.TextWrapper(width, expand_tabs=False, replace_whitespace=False, break_on_hyphens=False)
    lines = [wrapper.wrap(with_breaks(label)) for label in labels]
    texts = ["\n".join(label).replace(no_break, " ").replace(_JOINT, "") for label in lines]
    return texts, max(map(len, lines))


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
    environment.filters |= {
        "number": _number,
        "percent": _percent,
        "interval": format_interval,
        "breakable": _breakable,
    }
    return environment.get_template(path.name).render(version=__version__, **values)


def _breakable(text: object) -> str:
    """The text for a page, where a long word may break at its joints and so not elsewhere."""
    return jinja2.filters.do_mark_safe("<wbr>").join(_with_joints(str(text), _LONG_WORD).split(_JOINT))


def _number(value: float | None, digits: int = 2) -> str:
    return "–" if value is None or not math.isfinite(value) else f"{round(value, digits) + 0.0:,.{digits}f}"


def _percent(share: float | None, digits: int = 1) -> str:
    return "–" if share is None or not math.isfinite(share) else f"{round(100 * share, digits) + 0.0:.{digits}f}%"
