"""Spreadsheets: Excel and OpenDocument."""

import io
from functools import partial

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from distevo.data.limits import check_size
from distevo.data.spelling import TWO_WAY_NUMBER, listing
from distevo.errors import InputError
from distevo.reading.layout import Known, Row, find_layout, sample_size
from distevo.reading.options import ReadOptions
from distevo.reading.sheet import Sheet, match_names, text_columns


def read_workbook(source: str, content: bytes, options: ReadOptions, known: Known) -> Sheet:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        page = _choose_page(source, book, options.sheet)
    except CalamineError as error:
        raise InputError(
            f"{source}: not a readable workbook ({error}). Save it again as .xlsx or CSV."
        ) from None
    check_size(source, page.height, page.width)
    top = page.start[0] + 1 if page.start else 1
    grid = (
        Row(n, [_text(cell) for cell in cells]) for n, cells in enumerate(page.to_python(), top)
    )
    rows = [row for row in grid if any(row.cells)]
    layout = find_layout(source, rows[: sample_size(page.width)], options.header, known)
    rows = [row for row in rows if layout.holds_data(row.line)]
    columns = text_columns([row.cells for row in rows], layout.width)
    return layout.sheet(source, columns, [row.line for row in rows], "row")


def _choose_page(source: str, book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    """The sheet that is named, or the only one that is more than a few notes."""
    names, load = book.sheet_names, partial(book.get_sheet_by_name, load_merged_cells=False)
    if wanted is None:
        pages = [load(name) for name in names]
        largest = max(page.height * page.width for page in pages)
        tables = [page for page in pages if 10 * page.height * page.width >= largest]
        if len(tables) == 1 or not largest:
            return tables[0]
    elif found := match_names([wanted], names):
        return load(found[wanted])
    problem = "several sheets hold data" if wanted is None else f"no sheet is named {wanted!r}"
    raise InputError(f"{source}: {problem}. Set `sheet` to one of {listing(names)}.")


def _text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    # A stored 1.234 must not pass for a thousand among text cells that have decimal commas.
    text = repr(cell).removesuffix(".0")
    return text + "0" if TWO_WAY_NUMBER.fullmatch(text) else text
