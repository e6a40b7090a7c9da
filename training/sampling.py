"""Seeded samples, for trial runs and for mixing corpora."""

import random
from collections.abc import Sequence
from typing import TypeVar

Row = TypeVar("Row")


def sample(rows: Sequence[Row], limit: int | None, seed: int) -> list[Row]:
    """At most `limit` of the rows, drawn at random."""
    return random.Random(seed).sample(rows, limit) if limit and limit < len(rows) else list(rows)
