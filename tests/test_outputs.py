"""The store, its corrections, and every form of output."""

import csv
import io
import json
import random
import re

import openpyxl
import pytest

from tropekit.corpus.files import workbooks
from tropekit.corpus.files.cells import FORMATS, as_text, escape
from tropekit.corpus.files.tables import read_table, write_table
from tropekit.corpus.study import results as store
from tropekit.corpus.study.annotated import COMPONENTS, Document, Run
from tropekit.corpus.study.outputs import check_output, write_output
from tropekit.corpus.study.results import Results, as_batch
from tropekit.corpus.study.rows import Layout
from tropekit.corpus.study.terminal import print_highlighted, print_tsv


def annotated(name, text, **columns):
    """A document in which the words that end in -ed are metaphors."""
    words = list(re.finditer(r"\w+", text))
    labels = [word[0].endswith("ed") for word in words]
    return Document(
        name,
        text,
        columns,
        len(words),
        starts=[word.start() for word in words],
        ends=[word.end() for word in words],
        pos=["VERB" if label else "NOUN" for label in labels],
        lemmas=[word[0].lower().removesuffix("ed") for word in words],
        scores=[0.9 if label else 0.1 for label in labels],
        labels=labels,
    )


def stored(output, *documents, **run):
    return Results.write(output, Run(**run), [as_batch([document]) for document in documents])


A, B = annotated("a", "Prices soared,\nwages crawled.", id="007", Word=3), annotated("b", "Time passed.")


def test_the_store_keeps_everything(tmp_path):
    first = annotated("a", "Prices soared.", tags=["x", 1])
    first.extras, first.ignored = {1: {"explanation": {"senses": []}}}, [[0, 1]]
    stored(tmp_path / "out.csv", first, Document("empty", ""), B, fingerprint="abc", threshold=0.4)
    for path in ("out.csv", "out.csv.results"):
        results = Results(tmp_path / path)
        assert list(results) == [first, Document("empty", ""), B]
        assert (results.run.fingerprint, results.run.threshold, results.output.name) == ("abc", 0.4, "out.csv")


def test_a_newer_or_missing_store_is_refused(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="no finished results"):
        Results(tmp_path / "out.csv")
    stored(tmp_path / "out.csv", A)
    monkeypatch.setattr(store, "VERSION", 0)
    for use in (Results, lambda path: check_output(path, COMPONENTS)):
        with pytest.raises(ValueError, match="newer tropekit"):
            use(tmp_path / "out.csv")


def test_corrections_sit_beside_the_models_labels_and_outlive_a_rerun(tmp_path):
    output = tmp_path / "out.jsonl"
    results = stored(output, A, B)
    results.correct({("a", 0): True, ("a", 1): False, ("b", 1): False})
    write_output(results)
    rows = [(row["word"], row["label"], row["model_label"], row["score"]) for row in read_table(output)]
    assert rows == [("Prices", "metaphor", "literal", 0.1), ("crawled", "metaphor", "metaphor", 0.9)]

    results = stored(output, annotated("renamed", A.text), annotated("b", "Time never passed."))
    assert results.carry_corrections() == (2, 1)
    assert [document.corrections for document in results] == [{0: True, 1: False}, {}]
    assert stored(output, A, B).carry_corrections() == (3, 0)
    with pytest.raises(ValueError, match="no document named 'c'"):
        results.correct({("c", 0): True})


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_row_for_each_word(tmp_path, suffix):
    write_output(stored(tmp_path / f"out{suffix}", A, B, columns={"id": "str", "Word": "int"}))
    rows = [{name: as_text(cell) for name, cell in row.items()} for row in read_table(tmp_path / f"out{suffix}")]
    assert [row["word"] for row in rows] == ["soared", "crawled", "passed"]
    assert rows[0] == {
        **{"doc": "a", "left": "Prices", "word": "soared", "right": ", wages crawled.", "lemma": "soar", "pos": "VERB"},
        **{"label": "metaphor", "score": "0.9", "start": "7", "end": "13", "word_index": "1"},
        **{"id": "007", "input_Word": "3"},
    }


@pytest.mark.parametrize("suffix", FORMATS)
def test_any_text_comes_back(tmp_path, suffix):
    rng = random.Random(0)
    bits = [*"=+-@\"',;\t\n\r\\\x0b\x1b\u2028 aé月😀5", "#N/A", "007", "<b>&", "_x0041_"]
    texts = ["".join(rng.choices(bits, k=rng.randint(1, 5))) + "." for _ in range(300)]
    write_table(path := tmp_path / f"a{suffix}", ({"n": n, "text": text} for n, text in enumerate(texts)))
    if suffix in (".csv", ".tsv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file, delimiter="," if suffix == ".csv" else "\t"))
        assert all(row["text"] in (text, f"'{text}") for row, text in zip(rows, texts, strict=True))
        assert not any(row["text"].startswith(tuple("=+-@\t\r")) for row in rows)
    else:
        assert [row["text"] for row in read_table(path)] == texts


def test_spreadsheets(tmp_path, monkeypatch):
    write_table(tmp_path / "a.csv", [{"a": "=1+1", "b": "-5", "c": "é"}])
    assert (tmp_path / "a.csv").read_bytes() == "\ufeffa,b,c\r\n'=1+1,-5,é\r\n".encode()
    assert [escape(cell) for cell in ("=1+1", "-5")] == ["'=1+1", "-5"]
    monkeypatch.setattr(workbooks, "MAX_ROWS", 4)
    rows = [{"text": f"=A{n}", "id": 10**18 + n} for n in range(7)]
    write_table(tmp_path / "a.xlsx", rows)
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert [sheet.max_row for sheet in book] == [4, 4, 2] and book.worksheets[0]["A2"].data_type == "s"
    assert list(read_table(tmp_path / "a.xlsx")) == [row | {"id": str(row["id"])} for row in rows]


def test_a_long_cell_is_written_once(tmp_path):
    document = annotated("a", "Prices soared, wages crawled and died.", copy="x" * 3000, side="for")
    write_output(stored(tmp_path / "a.csv", document, columns={"copy": "str", "side": "str"}))
    cells = [(row["word"], len(row["copy"]), row["side"]) for row in read_table(tmp_path / "a.csv")]
    assert cells == [("soared", 3000, "for"), ("crawled", 0, "for"), ("died", 0, "for")]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_table(tmp_path / "a.xlsx", [{"text": "old"}])
    with pytest.raises(ValueError, match="32,767"):
        write_table(tmp_path / "a.xlsx", [{"text": "x" * 40_000}])
    assert list(read_table(tmp_path / "a.xlsx")) == [{"text": "old"}] and len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("suffix", FORMATS)
def test_no_metaphors_is_an_empty_table(tmp_path, suffix):
    write_output(stored(tmp_path / f"out{suffix}", annotated("a", "Time flies.")))
    assert list(read_table(tmp_path / f"out{suffix}")) == []


def test_conll_and_parts_of_speech(tmp_path):
    write_output(stored(tmp_path / "out.conll", annotated("a", "It soared. Why?")))
    assert (tmp_path / "out.conll").read_text() == "It\tO\nsoared\tB-METAPHOR\n.\tO\n\nWhy\tO\n?\tO\n\n"
    write_output(stored(tmp_path / "out.csv", A, all_words=True, pos=["NOUN"]))
    assert [row["word"] for row in read_table(tmp_path / "out.csv")] == ["Prices", "wages"]


def test_chinese_rows(tmp_path):
    spans = {"tenor": [4, 6], "vehicle": [7, 9], "ground": None}
    found = {"tenor": "月亮", "vehicle": "小船", "ground": None, "score": 0.9, "spans": spans}
    write_output(
        stored(tmp_path / "out.jsonl", Document("a", "天黑了。月亮像小船。好！", metaphors=[found]), task=COMPONENTS)
    )
    assert json.loads((tmp_path / "out.jsonl").read_bytes()) == {"doc": "a", "context": "月亮像小船。", **found}


def test_a_terminal_is_given_no_control_characters(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    document = annotated("a\x1b[2J", "=It\x1b]0;x\x07 soared\r\x9b\t\u202e.")
    print_highlighted([document], Layout(Run()), screen := io.StringIO(), named=True)
    print_tsv([document], Layout(Run()), pipe := io.StringIO())
    assert "\x1b[1;4;33msoared\x1b[0m" in screen.getvalue()
    assert not re.search("[\x1b\x07\r\x9b\u202e]", re.sub("\x1b\\[[0-9;]+m", "", screen.getvalue()) + pipe.getvalue())
    [row] = csv.DictReader(pipe.getvalue().splitlines(), delimiter="\t")
    assert (row["word"], row["left"][:4]) == ("soared", "'=It")
