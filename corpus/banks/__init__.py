"""Examples written for this project by a language model. All their labels are model-labelled."""

import csv
from pathlib import Path


def read_bank(name: str) -> list[dict[str, str]]:
    """The rows of one of this folder's tables."""
    with Path(__file__).with_name(f"{name}.tsv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
