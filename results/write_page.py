"""Write docs/results.md from the runs in this folder: `python -m results.write_page`."""

import statistics
from pathlib import Path

import jinja2

from egg_icc import Config
from egg_icc.experiments.collecting import Group, collect
from egg_icc.experiments.description import ResultTable
from egg_icc.experiments.paper import by_cell, cell_of, figures
from egg_icc.experiments.statistics import effects
from egg_icc.games.reference import Reference
from egg_icc.reporting import paper_tables, tables
from egg_icc.reporting.paper_tables import ARCHS
from egg_icc.reporting.tables import markdown, spread

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "results.md"
WAYS = ("trained", "swapped")


def stored(grid: str) -> list[Group]:
    return collect(HERE / grid, {Config.GAME: Config})


def setting(group: Group) -> str:
    both = ", both roles" if group.settings["roles"] == "both" else ""
    return f"{ARCHS[group.settings['arch']]}, {group.settings['dataset'].upper()}{both}"


def accuracy(group: Group, *keys: str) -> list[float]:
    return list(group.values("test", *keys, "mean").values())


def gaps(cells: dict) -> tuple[int, ResultTable]:
    """How many cells of Tables 3 and 4 are compared, and those whose mean is below the paper's figure."""
    compared = [figure for figure in figures() if figure.table > 2 and not figure.is_control]
    means = {figure: statistics.mean(paper_tables.ours(figure, cells)) for figure in compared}
    rows = [
        [
            str(f.table),
            *paper_tables.place(f),
            *(f"{100 * share:.1f}" for share in (mean, f.accuracy, f.accuracy - mean)),
        ]
        for f, mean in means.items()
        if mean < f.accuracy
    ]
    return len(compared), ResultTable("", ["table", "row", "constraint", "ours", "paper", "gap"], rows)


def side_by_side(pairs: list[tuple[Group, Group]], header: list[str], row) -> str:
    rows = [[setting(group), group.settings["recipe"], *row(group)] for pair in pairs for group in pair]
    return markdown(ResultTable("", ["setting", "recipe", *header], rows))


def usual(group: Group) -> list[str]:
    lowest = min(value for way in WAYS for value in accuracy(group, way))
    return [*(spread(accuracy(group, way)) for way in WAYS), f"{100 * lowest:.1f}"]


def harder(group: Group) -> list[str]:
    tests = [("contexts", "20"), ("contexts", "100"), ("near",)]
    return [spread(accuracy(group, *test, way)) for test in tests for way in WAYS]


def language(group: Group) -> list[str]:
    measures = [("speakers", "alice", "tre_score"), ("speakers", "alice", "topsim")]
    measures += [("agreement", "mean"), ("agreement", "shuffled")]
    return [spread(group.values("language", *keys).values(), scale=1, digits=2) for keys in measures]


def collapse(groups: list[Group]) -> str:
    def measures(group: Group, moment: str) -> list[str]:
        names = ("speaker_gradient", "information", "saturation")
        return [f"{statistics.mean(group.values('diagnosis', moment, name).values()):.2g}" for name in names]

    varied = ("constraint", "item_scale", "logit_scale")
    groups = sorted(groups, key=lambda group: [group.settings[name] for name in varied])
    rows = [
        [*(str(group.settings[name]) for name in varied), f"{group.collapsed}/{len(group.results)}"]
        + [spread(accuracy(group, "trained"))]
        + [f"{start} → {end}" for start, end in zip(measures(group, "start"), measures(group, "end"), strict=True)]
        for group in groups
    ]
    header = [
        "constraint",
        "item scale",
        "logit scale",
        "collapsed",
        "trained",
        "speaker gradient",
        "information, bits",
        "saturation",
    ]
    return markdown(ResultTable("", header, rows))


def ablations(groups: list[Group], plus: list[Group]) -> str:
    whole = [group for group in plus if setting(group) in map(setting, groups)]
    named = {
        f"{setting(g)}: " + (" ".join(f"--{name} {value}" for name, value in g.own_settings.items()) or "plus"): g
        for g in sorted([*whole, *groups], key=lambda group: (setting(group), list(group.own_settings)))
    }
    return markdown(tables.settings_table("", named, Reference.measures))


def page() -> str:
    cells, plus = by_cell(stored("paper")), sorted(stored("plus"), key=setting, reverse=True)
    pairs = [(cells[cell_of(group.config)], group) for group in plus]
    n_compared, missed = gaps(cells)
    template = jinja2.Template((HERE / "page.md.jinja").read_text("utf-8"), undefined=jinja2.StrictUndefined)
    tests = [f"{test}, {way}" for test in ("among 20", "among 100", "near") for way in WAYS]
    return template.render(
        legend=tables.LEGEND,
        paper_tables=[(table.title, markdown(table)) for table in paper_tables.paper_tables(cells)],
        n_compared=n_compared,
        n_missed=len(missed.rows),
        missed=markdown(missed),
        controls=[100 * statistics.mean(paper_tables.ours(figure, cells)) for figure in figures() if figure.is_control],
        hypotheses=markdown(paper_tables.hypothesis_table(cells)),
        effect={(effect.direction, effect.constraint): effect for effect in effects(cells)},
        plus=side_by_side(pairs, [*WAYS, "lowest seed"], usual),
        harder=side_by_side(pairs, tests, harder),
        language=side_by_side(
            [pair for pair in pairs if pair[1].settings["roles"] == "one"],
            ["tre_score", "topsim", "agreement", "agreement, shuffled"],
            language,
        ),
        ablations=ablations(stored("ablations"), plus),
        collapse=collapse(stored("collapse")),
    )


if __name__ == "__main__":
    PAGE.write_text(page() + "\n", encoding="utf-8")
