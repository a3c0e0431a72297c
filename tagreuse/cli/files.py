"""Files that a command writes. A bad name is refused before the work rather than after it."""

from pathlib import Path
from typing import Any

import click


class OutputFile(click.Path):
    def __init__(self, *suffixes: str) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)
        self.suffixes = suffixes

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(str(super().convert(value, param, ctx)))
        if path.suffix.lower() not in self.suffixes:
            self.fail(f"{str(path)!r} must end in {' or '.join(self.suffixes)}.", param, ctx)
        if not path.parent.is_dir():
            self.fail(f"There is no folder {str(path.parent)!r}.", param, ctx)
        return path


FRAME_FILE = OutputFile(".parquet", ".csv")
FIGURE_FILE = OutputFile(".svg", ".pdf", ".png")


def refuse_overwriting(inputs: list[str | Path], outputs: list[Path | None]) -> None:
    taken = {Path(path).resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise click.UsageError(f"{str(path)!r} is named twice, and would be overwritten.")
        taken.add(path.resolve())
