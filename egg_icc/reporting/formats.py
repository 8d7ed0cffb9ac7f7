"""A table as text, Markdown or LaTeX. A user's text stays text in each."""

import re
import unicodedata

from tabulate import tabulate

from egg_icc.runs.game import ResultTable

_ROWS_A_PAGE, _LETTERS_A_COLUMN = 36, 70
_COMMANDS = {
    **{"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "<": "textless", ">": "textgreater"},
    **{"|": "textbar", "–": "textendash", "—": "textemdash", "‘": "textquoteleft", "’": "textquoteright"},
    **{"ß": "ss", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "ı": "i"},
}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_SYMBOLS = dict(zip("±×≤≥ΔΣαβγδεζηθικλμνξπρστφχψω", f"pm times leq geq Delta Sigma {_GREEK}".split(), strict=True))
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    **{letter: f"{{{letter}}}" for letter in "[]*`"},  # they would extend the command or the ligature before them
    **{letter: f"\\{name}{{}}" for letter, name in _COMMANDS.items()},
    **{letter: f"$\\{name}$" for letter, name in _SYMBOLS.items()},
    '"': "''",
}


def latex_text(text: str) -> str:
    r"""It needs no package. For a letter that it lacks, pdfLaTeX shows the code; XeLaTeX and LuaLaTeX get the letter.

    >>> print(latex_text("50% of a_b, é"))
    50\% of a\_b, \'{e}
    """

    def escaped(letter: str) -> str:
        base, *marks = list(unicodedata.normalize("NFD", letter))
        if letter in _LATEX or " " <= letter <= "~":
            return _LATEX.get(letter, letter)
        if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
            return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
        code = f"U+{ord(letter):04X}"
        return f"{{\\ifdefined\\Umathcode {letter}\\else[{code}]\\fi}}" if letter.isprintable() else f"{{[{code}]}}"

    return re.sub(r"-(?=-)", "-{}", "".join(map(escaped, " ".join(unicodedata.normalize("NFC", text).split()))))


def latex(table: ResultTable) -> str:
    """It needs booktabs. A wide table spans both columns, and with graphicx shrinks until it fits."""

    def line(cells: list[str]) -> str:
        labels, figures = [*map(latex_text, cells[: table.n_labels])], map(latex_text, cells[table.n_labels :])
        return " & ".join(labels + [re.sub(r"(?<!\w)-(?=\d)", "$-$", text) for text in figures]) + r" \\"

    title, floats = re.sub(r"^Table \d: (.)", lambda start: start[1].upper(), table.title), []
    width = sum(max(map(len, column)) + 2 for column in zip(table.header, *table.rows, strict=True))
    kind = "table*" if width > _LETTERS_A_COLUMN else "table"
    for start in range(0, len(table.rows), _ROWS_A_PAGE):
        caption = f"{title}, continued." if start else f"{title}. {table.caption}"
        floats += [
            f"\\begin{{{kind}}}",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            f"\\caption[{{{latex_text(title)}}}]{{{latex_text(caption)}}}\\smallskip",
            r"\providecommand{\resizebox}[3]{#3}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            f"\\begin{{tabular}}{{{'l' * table.n_labels}{'r' * (len(table.header) - table.n_labels)}}}",
            *(r"\toprule", line(table.header), r"\midrule"),
            *map(line, table.rows[start : start + _ROWS_A_PAGE]),
            *(r"\bottomrule", r"\end{tabular}}", f"\\end{{{kind}}}"),
        ]
    return "\n".join(floats)


def _markdown_text(text: str) -> str:
    text = "".join(f"\\{letter}" if letter in "\\|<>*`!" else letter for letter in " ".join(text.split()))
    return text.replace("](", "]\\(")


def markdown(table: ResultTable) -> str:
    rows = [[*map(_markdown_text, row)] for row in table.rows]
    return tabulate(rows, [*map(_markdown_text, table.header)], "github", disable_numparse=True)


def remark(text: str, format: str) -> str:
    """A line beside a table, and no part of it."""
    return {"latex": f"% {' '.join(text.split())}", "markdown": _markdown_text(text)}.get(format, text)


def formatted(table: ResultTable, format: str) -> str:
    """With its title, its caption and its note."""
    note = [remark(table.note, format)] if table.note else []
    if format == "latex":
        return "\n".join([*note, latex(table)])
    if format == "markdown":
        return "\n\n".join(
            [f"### {_markdown_text(table.title)}", markdown(table), remark(table.caption, format), *note]
        )
    sides = ["left"] * table.n_labels + ["right"] * (len(table.header) - table.n_labels)
    body = tabulate(table.rows, table.header, disable_numparse=True, colalign=sides)
    return "\n".join([table.title, body, table.caption, *note])
