"""Inputs as pandas and `datasets` can give them, with NumPy arrays where a user would write lists."""

from typing import Any


def plain(value: Any) -> Any:
    """A value with its arrays as lists and its NumPy scalars as Python's, at any depth of lists."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    return [plain(item) for item in value] if isinstance(value, list) else value
