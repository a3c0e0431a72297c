"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from functools import partial

import fastexcel
import polars as pl

from producers.layouts import columns
from producers.layouts.separated import find_header
from producers.reading import delimited
from producers.reading.files import ZIP_SIGNATURE, File, check_expansion, reporting_damage
from producers.reading.limits import HEADER_SEARCH, MAX_SHEET_CELLS
from producers.reading.table import BATCH_ROWS, Reading, SourceTable
from tagreuse_state.errors import TagreuseError


def read(file: File, reading: Reading) -> SourceTable:
    """The worksheet whose header names the most known columns."""
    content = file.read()
    if content.startswith(ZIP_SIGNATURE):
        _check_workbook(file, content)
    try:
        book = fastexcel.read_excel(content)
        load = partial(book.load_sheet, header_row=None, skip_rows=0, dtypes="string")
        sheets = {name: it for name in book.sheet_names if (it := load(name).to_polars()).height}
    except fastexcel.FastExcelError as error:
        raise TagreuseError(
            f"{file.label} is the wrong kind of file: an archive or a document, but no workbook "
            "that we can open. If it is an archive, unpack it first."
        ) from error
    if not sheets:
        raise TagreuseError(f"{file.label} is empty.")
    tops = {name: sheet.head(HEADER_SEARCH).fill_null("").rows() for name, sheet in sheets.items()}
    found = {name: find_header(top, reading.options) for name, top in tops.items()}
    name = max(found, key=lambda name: found[name][0])
    place, label = found[name][1], f"{file.label}, sheet {name}"
    header = [cell.strip() for cell in tops[name][place]]
    roles = columns.roles(header, label, reading)
    reading.skip("line(s) above the header", sum(map(any, tops[name][:place])))
    reading.skip("other sheet(s)", len(sheets) - 1)
    rows = sheets[name].select(pl.nth(at).alias(role) for role, at in roles.places.items())
    rows = delimited.without_blanks(rows.with_row_index("line", 1)[place + 1 :])
    return roles.table(f"a workbook's sheet {name}", rows.iter_slices(BATCH_ROWS), "row")


def _check_workbook(file: File, content: bytes) -> None:
    """A sheet is read as a full grid, so one far-off cell could take all memory."""
    with reporting_damage(file.label), zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = archive.infolist()
        check_expansion(file.label, sum(part.file_size for part in parts), len(content))
        for part in (it for it in parts if re.fullmatch(r"xl/worksheets/.*\.xml", it.filename)):
            sheet = pl.Series([archive.read(part).decode(errors="replace")])
            # A cell that holds nothing but a style ends with "/>".
            cells = sheet.str.extract_all(r'\sr="[A-Z]+\d+"(?:[^>]*[^/>])?>').explode()
            letters = cells.str.extract("([A-Z]+)").drop_nulls().unique()
            width = max((_column_number(name) for name in letters), default=0)
            height = cells.str.extract(r"(\d+)").cast(pl.Float64).max()
            if isinstance(height, float) and width * height > MAX_SHEET_CELLS:
                raise TagreuseError(
                    f"{file.label} has a sheet that spans more than {MAX_SHEET_CELLS:,} cells, "
                    "which is the limit. Save the table alone, or as CSV."
                )


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters[::-1][:9]))
