"""A table, and how it is written for terminals, notebooks, Markdown and LaTeX."""

from __future__ import annotations  # Or `help` would look up names that are never imported.

import html
import itertools
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from tagreuse.presenting import latex
from tagreuse_state.errors import printable

if TYPE_CHECKING:
    import polars as pl
    import rich.table


class Cell(NamedTuple):
    text: str
    aside: str = ""
    """Shown more faintly after the text, such as an interval."""
    bold: bool = False


class Tabular(ABC):
    """A result that shows as a table."""

    @abstractmethod
    def table(self) -> ResultTable: ...

    def to_frame(self) -> pl.DataFrame:
        """The unrounded numbers, as a polars frame."""
        import polars as pl

        return pl.DataFrame(self.table().records, infer_schema_length=None)

    def to_markdown(self) -> str:
        table = self.table()
        head, *body = table.written(_markdown, "**{}**".format, str)
        rule = [":--" if column < table.labels else "--:" for column in range(len(head))]
        lines = "\n".join(f"| {' | '.join(row)} |" for row in [head, rule, *body])
        notes = (_markdown(" ".join(it)) for it in (table.notes, table.sources) if it)
        return "\n\n".join([f"**{_markdown(table.title)}**", lines, *notes]) + "\n"

    def to_latex(
        self,
        label: str | None = None,
        caption: str | None = None,
        names: Mapping[str, str] | None = None,
    ) -> str:
        r"""A `table` environment. It needs booktabs, and with graphicx it fits the page.

        `label` is its `\label`. `caption` is LaTeX, and so are the values of `names`, which stand
        for algorithms, metrics and datasets: `{"bll_ac": r"BLL$_{AC}$"}`.
        """
        return latex.environments(self.table(), label, caption, names or {})

    def to_html(self) -> str:
        table = self.table()
        faint = '<small style="opacity:.7">{}</small>'
        head, *body = table.written(html.escape, "<b>{}</b>".format, faint.format)

        def row(tag: str, cells: Sequence[str]) -> str:
            if cells[0].startswith("<b>") and not any(cells[1:]):  # It heads the rows below.
                return f'<th colspan="{len(cells)}" style="text-align:left">{cells[0]}</th>'
            sides = ["left"] * table.labels + ["right"] * len(cells)
            pairs = zip(sides, cells, strict=False)
            return "".join(f'<{tag} style="text-align:{s}">{cell}</{tag}>' for s, cell in pairs)

        rows = "".join(f"<tr>{row('td', cells)}</tr>" for cells in body)
        notes = "<br>".join(map(html.escape, [" ".join(table.notes), *table.sources]))
        return (
            '<div class="tagreuse-table tex2jax_ignore mathjax_ignore">'
            '<div class="scrolls" style="overflow-x:auto"><table>'
            f'<caption style="caption-side:top;text-align:left"><span>{html.escape(table.title)}'
            f"</span></caption><thead><tr>{row('th', head)}</tr></thead><tbody>{rows}</tbody>"
            f"</table></div><p><small>{notes}</small></p></div>"
        )

    def __rich__(self) -> rich.table.Table:
        from rich import box
        from rich.table import Table as RichTable
        from rich.text import Text

        table = self.table()
        shown = RichTable(
            title=Text(_one_line(table.title), "bold"),
            caption=Text("\n".join(map(_one_line, table.notes))),
            title_justify="left",
            caption_justify="left",
            box=box.SIMPLE_HEAD,
            pad_edge=False,
            collapse_padding=True,
            min_width=76,
        )
        for column, heading in enumerate(table.headings):
            above = "".join(f"{_one_line(it)}\n" for it in table.spans[column:][:1])
            side: Any = "left" if column < table.labels else "right"
            shown.add_column(Text(above + _one_line(heading)), justify=side, no_wrap=True)
        for row in table.rows:
            shown.add_row(
                *(
                    Text.assemble((_one_line(text), "bold" * bold), (aside and f" {aside}", "dim"))
                    for text, aside, bold in row
                )
            )
        return shown

    def to_text(self, colour: bool = False) -> str:
        """As wide as the table needs, so that no digit is cut off."""
        from rich.console import Console

        console = Console(width=sys.maxsize, force_terminal=colour, force_jupyter=False)
        with console.capture() as captured:
            console.print(self)
            for line in self.table().sources:  # Unbroken, so that it can be copied.
                console.print(
                    _one_line(line), style="dim", markup=False, highlight=False, emoji=False
                )
        return re.sub(r" +$", "", captured.get(), flags=re.MULTILINE)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()


@dataclass(frozen=True, repr=False)
class ResultTable(Tabular):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str]
    """Sentences that give the protocol and define the columns."""
    records: Sequence[Mapping[str, Any]] = ()
    """The same content, unrounded."""
    labels: int = 1
    """How many of the columns are text rather than numbers."""
    sources: Sequence[str] = ()
    """Lines that give the command, the data's checksums, and what was sampled or skipped."""
    spans: Sequence[str] = ()
    """By column: a heading above its own, which neighbours may share."""

    def table(self) -> ResultTable:
        return self

    def spanned(self) -> list[tuple[str, list[int]]]:
        """Each of the upper headings, with its columns."""
        runs = itertools.groupby(range(len(self.spans)), self.spans.__getitem__)
        return [(text, list(columns)) for text, columns in runs]

    def written(
        self, escape: Callable[[str], str], bold: Callable[[str], str], aside: Callable[[str], str]
    ) -> list[list[str]]:
        """The headings and the rows in some markup."""

        def write(cell: Cell) -> str:
            text = bold(escape(cell.text)) if cell.bold else escape(cell.text)
            return f"{text} {aside(escape(cell.aside))}" if cell.aside else text

        pairs = itertools.zip_longest(self.spans, self.headings)
        headings = (f"{above}: {own}" if above else own for above, own in pairs)
        return [[*map(escape, headings)], *([*map(write, row)] for row in self.rows)]


def number(value: float | None, digits: int = 3, signed: bool = False) -> str:
    if value is None:
        return "–"
    return f"{value:{'+' if signed else ''}z.{digits}f}".replace("-", "−")


def span(interval: Sequence[float] | None, digits: int = 3, signed: bool = False) -> str:
    if not interval:
        return ""
    return f"[{', '.join(number(end, digits, signed) for end in interval)}]"


def _one_line(text: str) -> str:
    return printable(text.replace("\n", " "))


def _markdown(text: str) -> str:
    # Brackets that make no link, and underscores within words, are plain text as they stand.
    special = r"[\\`*<>|&$~]|(?<=\])[(\[]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", _one_line(text))
