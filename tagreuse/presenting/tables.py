"""A table, and how it is written for terminals, notebooks, Markdown and LaTeX."""

import html
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from string import Template
from typing import TYPE_CHECKING, Any, NamedTuple

from tagreuse_state.errors import printable

if TYPE_CHECKING:
    import polars as pl
    import rich.table

_LATEX = str.maketrans(
    {special: "\\" + special for special in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
        "·": r"$\cdot$",
        "±": r"$\pm$",
        "²": "$^2$",
    }
)
_LATEX_TABLE = Template(r"""\begin{table}
\centering\small\setlength{\tabcolsep}{4pt}
\caption{$caption}\smallskip
\providecommand{\resizebox}[3]{#3}% Load graphicx, and a table that is too large shrinks to fit.
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%
\resizebox{!}{\ifdim\height>.75\textheight.75\textheight\else\height\fi}{%
\begin{tabular}[b]{$columns}
\toprule
$head
\midrule
$body
\bottomrule
\end{tabular}}}
\end{table}
""")


class Cell(NamedTuple):
    text: str
    aside: str = ""
    """Shown more faintly after the text, such as an interval."""
    bold: bool = False


class Tabular(ABC):
    """A result that shows as a table."""

    @abstractmethod
    def table(self) -> "ResultTable": ...

    def to_frame(self) -> "pl.DataFrame":
        """The unrounded numbers, as a polars frame."""
        import polars as pl

        return pl.DataFrame(self.table().records, infer_schema_length=None)

    def to_markdown(self) -> str:
        table = self.table()
        head, *body = table.written(_markdown, "**{}**".format, str)
        rule = [":--" if column < table.labels else "--:" for column in range(len(head))]
        lines = "\n".join(f"| {' | '.join(row)} |" for row in [head, rule, *body])
        return f"**{_markdown(table.title)}**\n\n{lines}\n\n{_markdown(' '.join(table.notes))}\n"

    def to_latex(self) -> str:
        """A `table` environment. It needs booktabs, and with graphicx it fits the page."""
        table = self.table()
        rows = table.written(_latex, r"\textbf{{{}}}".format, r"{{\scriptsize {}}}".format)
        # The braces keep a row's first [ or * from being read as an option of the \\ before it.
        head, *body = (re.sub(r"^[\[*]", r"{\g<0>}", " & ".join(row)) + r" \\" for row in rows)
        columns = ("l" * table.labels).ljust(len(table.headings), "r")
        title = re.sub(r"^Table \d+\. ", "", table.title)  # LaTeX numbers it
        caption = _latex(" ".join([f"{title}.", *table.notes]))
        return _LATEX_TABLE.substitute(
            caption=caption, columns=columns, head=head, body="\n".join(body)
        )

    def to_html(self) -> str:
        table = self.table()
        faint = '<small style="opacity:.7">{}</small>'
        head, *body = table.written(html.escape, "<b>{}</b>".format, faint.format)

        def row(tag: str, cells: Sequence[str]) -> str:
            sides = ["left"] * table.labels + ["right"] * len(cells)
            pairs = zip(sides, cells, strict=False)
            return "".join(f'<{tag} style="text-align:{s}">{cell}</{tag}>' for s, cell in pairs)

        rows = "".join(f"<tr>{row('td', cells)}</tr>" for cells in body)
        return (
            f'<div class="tagreuse-table tex2jax_ignore mathjax_ignore"><table>'
            f'<caption style="caption-side:top;text-align:left">{html.escape(table.title)}'
            f"</caption><thead><tr>{row('th', head)}</tr></thead><tbody>{rows}</tbody></table>"
            f"<p><small>{html.escape(' '.join(table.notes))}</small></p></div>"
        )

    def __rich__(self) -> "rich.table.Table":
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
            side: Any = "left" if column < table.labels else "right"
            shown.add_column(Text(_one_line(heading)), justify=side, no_wrap=True)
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

    def table(self) -> "ResultTable":
        return self

    def written(
        self, escape: Callable[[str], str], bold: Callable[[str], str], aside: Callable[[str], str]
    ) -> list[list[str]]:
        """The headings and the rows in some markup."""

        def write(cell: Cell) -> str:
            text = bold(escape(cell.text)) if cell.bold else escape(cell.text)
            return f"{text} {aside(escape(cell.aside))}" if cell.aside else text

        return [[*map(escape, self.headings)], *([*map(write, row)] for row in self.rows)]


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


def _latex(text: str) -> str:
    # Two hyphens, as in an option's name, would be set as a dash.
    return re.sub("-(?=-)", "-{}", _one_line(text).translate(_LATEX)).replace("–", "--")
