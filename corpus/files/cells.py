"""The values in a table's cells."""

import json
import re
from typing import Any

FORMATS = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet")
FORMULA = re.compile(r"^(?:\s*[=+\-@]|[\t\r])")
NUMBER = re.compile(r"^[+-]?[0-9]+([.,][0-9]+)?$")


def as_text(value: Any) -> str:
    """Any cell as a string, so that the same table compares equal in every format."""
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def kind_of(value: Any, so_far: str = "") -> str:
    """The kind of column that holds `value` and values of the kind `so_far`: bool, int, float, str, or else json."""
    if value is None:
        return so_far
    kind = "float" if isinstance(value, float) else type(value).__name__
    if kind not in ("bool", "int", "float", "str") or (kind == "int" and abs(value) >= 2**63):
        return "json"
    if {kind, so_far} == {"int", "float"}:
        return "float"
    return kind if so_far in ("", kind) else "json"


def escape(cell: str) -> str:
    """A cell with a leading apostrophe if a spreadsheet would run it as a formula."""
    return f"'{cell}" if FORMULA.match(cell) and not NUMBER.match(cell) else cell


def unescape(cell: str) -> str:
    """A cell of one of our own CSV files, less the apostrophe that kept it from being a formula."""
    return cell[1:] if cell.startswith("'") and cell[1:].lstrip().startswith(tuple("=+-@")) else cell
