"""The tables of an evaluation, and their text in Markdown and LaTeX."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from cbir_core.display import table
from cbir_core.errors import unknown
from cbir_core.evaluation.measures import CUTOFFS
from cbir_core.evaluation.significance import Comparison
from cbir_core.text import printable

USUAL = {"MAP": "map", "nDCG": "ndcg", "P@10": "precision_at_10", "R-prec": "r_precision"}
OF_THE_PAPERS = {
    "duaimi_map": "duaimi_map", "R@10": "recall_at_10", "F@10": "f_at_10", "M P@100": "mansoori_precision_at_100",
    "mean rank": "mean_rank", "rank σ": "rank_deviation",
}  # fmt: skip
RECALL = {f"of exact's top {n}": f"exact_recall_at_{n}" for n in CUTOFFS}
CONFIRMED = {
    "confirmed rightly": "confirmed_rightly", "wrongly": "confirmed_wrongly",
    "with no right answer": "confirmed_without_answer", "rightly as same": "confirmed_rightly_as_same",
    "wrongly as same": "confirmed_wrongly_as_same", "no answer, as same": "confirmed_without_answer_as_same",
}  # fmt: skip
_MINUS = re.compile(r"(?<!\S)-(?=\d)")
_LATEX = {each: f"\\{each}" for each in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": "$<$", ">": "$>$",
    "|": "$|$", "σ": r"$\sigma$", "−": "$-$", "[": "{[}", "*": "{*}",
}  # fmt: skip


def measure_called(name: str) -> str:
    """Return the key of the measure called `name`, which is that key or a table's heading: "nDCG" gives "ndcg".

    Raises:
        UsageError: If there is no such measure.
    """  # noqa: DOC501
    headed = USUAL | OF_THE_PAPERS | RECALL | CONFIRMED
    keys = {*headed.values(), *(f"{kind}_at_{n}" for kind in ("precision", "recall", "f") for n in CUTOFFS)}
    if (key := headed.get(name, name)) not in keys:
        raise unknown("measure", name, keys)
    return key


class Table(NamedTuple):
    """One of the tables that `Evaluation.tables` returns.

    Attributes:
        header: The heading of each column.
        rows: The cells of each row. A float is shown with three decimals.
    """

    header: list[str]
    rows: Sequence[Sequence[object]]

    def to_markdown(self) -> str:
        """Return it as a GitHub table."""
        head, *body = (
            [re.sub(r"[\\|*`<\[&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", cell) for cell in line]
            for line in self._texts()
        )
        rule = [{"l": "---", "r": "---:"}[each] for each in self._alignments()]
        return "\n".join(f"| {' | '.join(line)} |" for line in (head, rule, *body))

    def to_latex(self) -> str:
        """Return it as a `tabular`, with the rules of the package booktabs."""
        escapes = str.maketrans(_LATEX)
        lines = ([_MINUS.sub("−", cell).translate(escapes) for cell in line] for line in self._texts())
        head, *body = (" & ".join(line) + r" \\" for line in lines)
        start = rf"\begin{{tabular}}{{{self._alignments()}}}"
        return "\n".join([start, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"])

    def _repr_html_(self) -> str:
        return table(*self)

    def _texts(self) -> Iterator[list[str]]:
        for line in (self.header, *self.rows):
            yield [f"{cell:.3f}" if isinstance(cell, float) else printable(str(cell)) for cell in line]

    def _alignments(self) -> str:
        columns = zip(self.header, *self.rows, strict=True)
        return "".join("r" if any(isinstance(cell, int | float) for cell in each) else "l" for each in columns)


def of_measures(
    title: str, rows: Sequence[tuple[str, dict[str, float]]], kinds: Sequence[Mapping[str, str]]
) -> Iterator[Table]:
    """Yield a table for each kind of measure, without the rows and columns that it would leave empty."""
    for kind in kinds:
        columns = {heading: key for heading, key in kind.items() if any(key in measures for _, measures in rows)}
        filled = [(name, measures) for name, measures in rows if not measures.keys().isdisjoint(columns.values())]
        if filled:
            cells = [[name, *(measures.get(key, "") for key in columns.values())] for name, measures in filled]
            yield Table([title, *columns], cells)


def of_comparisons(comparisons: Sequence[Comparison]) -> Table:
    def cells(each: Comparison) -> list[object]:
        p_values = ("< 0.001" if p < 0.001 else p for p in (each.p, each.p_holm))
        return [each.first, each.second, each.difference, f"{each.low:+.3f} to {each.high:+.3f}", *p_values]

    measure = {key: heading for heading, key in USUAL.items()}.get(comparisons[0].measure, comparisons[0].measure)
    return Table(["A", "B", f"{measure}, B − A", "95%", "p", "p, Holm"], [*map(cells, comparisons)])
