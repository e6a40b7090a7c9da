"""Making an Excel review sheet comfortable to work in."""

from pathlib import Path

import openpyxl
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.worksheet.datavalidation import DataValidation

from ..files.disk import drafting
from .review_items import CLOSE, OPEN, split_marked

_WIDTHS = {"pos": 8, "sentence": 90, "verdict": 12, "comment": 28, "id": 26}


def lay_out(path: Path) -> None:
    """Wrap the sentences, put each item in bold, and offer the two verdicts in a menu."""
    book = openpyxl.load_workbook(path)
    sheet = book.worksheets[0]
    columns = {head.value: (head, cells) for head, *cells in sheet.iter_cols()}
    wrapped, bold, grey = Alignment(wrap_text=True, vertical="top"), Font(bold=True), Font(color="888888")
    for name, (head, cells) in columns.items():
        sheet.column_dimensions[head.column_letter].width = _WIDTHS.get(name, 16)
        head.font = bold
        for cell in cells:
            cell.alignment = wrapped
    for cell in columns["id"][1]:
        cell.font = grey
    for cell in columns["sentence"][1]:
        left, item, right = split_marked(cell.value or "")
        if item:
            marked = TextBlock(InlineFont(b=True, color="FF96590A"), f"{OPEN}{item}{CLOSE}")
            cell.value = CellRichText([piece for piece in (left, marked, right) if piece])

    head, cells = columns["verdict"]
    for cell in cells:
        cell.fill = PatternFill("solid", fgColor="FFF6DD")
    menu = DataValidation(type="list", formula1='"metaphor,literal"', allow_blank=True, showErrorMessage=False)
    menu.add(f"{cells[0].coordinate}:{cells[-1].coordinate}")
    sheet.add_data_validation(menu)
    sheet.auto_filter.ref = sheet.dimensions
    with drafting(path) as draft:
        book.save(draft)
