"""Every command of docs/tutorial.md, in order, with a reader who fills in each sheet."""

import re
import shlex
import shutil
from pathlib import Path

import openpyxl
import pytest

from tropekit.cli import main
from tropekit.corpus.files.tables import read_table
from tropekit.corpus.study.results import Results

DOCS = Path(__file__).parents[1] / "docs"


def follow_tutorial():
    blocks = re.findall(r"```sh\n(.*?)```", (DOCS / "tutorial.md").read_text("utf-8"), re.DOTALL)
    answers = {}
    for program, *words in map(shlex.split, "".join(blocks).splitlines()):
        assert program == "tropekit"
        assert main(words) == 0, words
        if words[0] == "review" and "-o" in words:
            answers |= fill_in(words[-1])

    results = Results("words.csv")
    assert results.run.model == "my-model"
    merged = {(n, index): verdict for n, doc in enumerate(results) for index, verdict in doc.corrections.items()}
    assert merged == answers and len(merged) == 160
    assert not any("Applause" in document.words for document in results)
    densities = {row["side"]: row for row in read_table("density.csv")}
    assert {side: row["documents"] for side, row in densities.items()} == {"government": "3", "opposition": "3"}
    assert sum(int(row["metaphors"]) for row in densities.values()) == len(list(read_table("words.csv")))
    assert Path("density.png").read_bytes().startswith(b"\x89PNG")
    assert "drowning in bills" in Path("report.html").read_text("utf-8")
    return {side: float(row["per_100"]) for side, row in densities.items()}


def fill_in(path):
    """Answer by a rule that needs no reading: long verbs are metaphors. Returns the answers by place."""
    book, answers = openpyxl.load_workbook(path), {}
    for word, pos, _, verdict, _, id_ in book.active.iter_rows(min_row=2):
        metaphor = pos.value == "VERB" and len(word.value) > 5
        verdict.value = "metaphor" if metaphor else "literal"
        answers[tuple(map(int, id_.value.split("-")[-2:]))] = metaphor
    book.save(path)
    return answers


@pytest.fixture
def sample(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(DOCS / "sample", tmp_path / "sample"))


@pytest.mark.bundled
def test_the_tutorial(sample):
    density = follow_tutorial()
    assert density["opposition"] > density["government"] > 0


def test_the_tutorial_with_a_tiny_model(sample, tiny_melbert):
    shutil.copytree(tiny_melbert, "melbert")  # a folder of that name comes before the bundled model
    follow_tutorial()
    assert main(["index", "hard.xlsx", "-o", "my-examples"]) == 0
