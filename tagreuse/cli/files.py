"""Files that a command writes. A bad name is refused before the work rather than after it."""

import os
from pathlib import Path
from typing import Any

import click

from tagreuse.cli.options import together
from tagreuse_state.errors import TagreuseError
from tagreuse_state.files import check_writable


class OutputFile(click.Path):
    """A file with one of these suffixes or, without any, a folder that is made if need be."""

    def __init__(self, *suffixes: str) -> None:
        is_file = bool(suffixes)
        super().__init__(file_okay=is_file, dir_okay=not is_file, writable=True, path_type=Path)
        self.suffixes = suffixes

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(str(super().convert(value, param, ctx)))
        if self.suffixes and path.suffix.lower() not in self.suffixes:
            self.fail(f"{str(path)!r} must end in {' or '.join(self.suffixes)}.", param, ctx)
        folder = path.parent if self.suffixes else next(filter(Path.exists, [path, *path.parents]))
        if not folder.is_dir():
            self.fail(f"There is no folder {str(folder)!r}.", param, ctx)
        if not os.access(folder, os.W_OK):
            self.fail(f"The folder {str(folder)!r} is not writable.", param, ctx)
        return path


FOLDER = OutputFile()
FRAME_FILE = OutputFile(".parquet", ".csv")
FIGURE_FILE = OutputFile(".svg", ".pdf", ".png")
ANY_FILE = click.Path(dir_okay=False, path_type=Path)
ANY_FOLDER = click.Path(file_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

log_file_options = together(
    click.option(
        "--out",
        "-o",
        required=True,
        type=ANY_FILE,
        help="Ends with .parquet, .csv, .tsv, .jsonl, or .txt for TagRec; then .gz if you like.",
    ),
    click.option("--overwrite", is_flag=True, help="Replace files that exist."),
)


def refuse_overwriting(inputs: list[str | Path], outputs: list[Path | None]) -> None:
    taken = {Path(path).resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise click.UsageError(f"{str(path)!r} is named twice, and would be overwritten.")
        taken.add(path.resolve())


def check_free(paths: list[Path], overwrite: bool) -> None:
    for path in paths:
        check_writable(path)
        if not overwrite and path.exists() and path.stat().st_size:
            raise TagreuseError(f"{path} exists. To replace it, pass --overwrite.")
