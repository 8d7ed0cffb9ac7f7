"""Write docs/results.md from the runs in this folder: `python -m results.write_page`."""

import jinja2

from egg_icc.experiments.conditions import n_collapsed
from egg_icc.reporting.tables import spread
from results import field, paper, recipes, slots, teaching
from results.stored import HERE, condition, figure_of, percent

PAGE = HERE.parent / "docs" / "results.md"


def page() -> str:
    template = jinja2.Template((HERE / "page.md.jinja").read_text("utf-8"), undefined=jinja2.StrictUndefined)
    tables = {name: shown for part in (paper, recipes, slots, teaching, field) for name, shown in part.tables().items()}
    for_sentences = {one.__name__: one for one in (condition, figure_of, n_collapsed, percent, spread)}
    return template.render(tables | for_sentences)


if __name__ == "__main__":
    PAGE.write_text(page() + "\n", encoding="utf-8")
    paper.plot_seeds()
    teaching.plot_budgets()
