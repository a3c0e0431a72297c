"""`python -m benchmarks [NAME...]` runs the benchmarks and prints a Markdown table."""

import importlib
import os
import pkgutil
import sys
from pathlib import Path

from benchmarks.harness import NotRun, Row


def show(row: Row) -> None:
    ratio = "" if row.ratio is None else f"{row.ratio:,.1f}×"
    met = {None: "", True: "met", False: "**not met**"}[row.met]
    print(
        f"| {row.work} | {row.ours} | {row.baseline} | {ratio} | {row.target} | {met} |", flush=True
    )


def main(chosen: list[str]) -> None:
    folder = Path(__file__).parent
    names = [
        module.name
        for module in pkgutil.iter_modules([str(folder)])
        if not module.ispkg and "\ndef measure(" in (folder / f"{module.name}.py").read_text()
    ]
    if unknown := set(chosen) - set(names):
        sys.exit(f"No benchmark is named {', '.join(unknown)}. There are: {', '.join(names)}.")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    print("| Work | tagreuse | Baseline | Ratio | Target | |\n|---|---|---|---|---|---|")
    for name in chosen or names:
        try:
            for row in importlib.import_module(f"benchmarks.{name}").measure():
                show(row)
        except NotRun as reason:
            show(Row(f"`{name}`", f"not run: {reason}"))


main(sys.argv[1:])
