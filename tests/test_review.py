import csv
import random

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import SENTENCES, english, essays, speeches, store

from tropekit.cli import main
from tropekit.corpus.english import UNKNOWN
from tropekit.corpus.files.tables import read_table, write_table
from tropekit.corpus.study.review import labelled_from_sheet, read_sheet, write_sheet
from tropekit.corpus.study.review_agreement import Review, cohens_kappa
from tropekit.corpus.study.review_items import _word_cells, least_certain, random_sample, split_marked
from tropekit.corpus.words import split_tokens


@pytest.fixture
def results(tmp_path):
    return speeches(tmp_path)


def fill(path, verdict, copy=None):
    """Answer each row with `verdict(row)`."""
    write_table(copy or path, [row | {"verdict": verdict(row)} for row in read_table(path)])
    return copy or path


def verbs_only(row):
    return "yes" if row["pos"] == "VERB" else "no"


def review(results, *arguments):
    return main(["review", str(results.output), *map(str, arguments)])


def test_the_least_certain_are_chosen_once_and_in_no_telling_order(tmp_path):
    text = "a b c d e f g h"
    scores = dict(zip(text.split(), [0.71, 0.68, 0.73, 0.66, 0.75, 0.5, 0.99, 0.0], strict=True))
    results = store(tmp_path / "w.csv", [english(name, text, scores) for name in ("post", "repost")], threshold=0.7)
    places = least_certain(results, 5)
    assert sorted(places) == [(0, index) for index in range(5)] != places
    results.correct({("post", 0): True})
    assert least_certain(results, 1) == [(0, 1)]


def test_a_random_sample_is_seeded_even_and_blind_to_verdicts(results):
    sample = random_sample(results, 20)
    results.correct({(f"{number}.txt", index): True for number, index in sample})
    assert random_sample(results, 20) == sample != random_sample(results, 20, seed=1)
    drawn = [number for seed in range(30) for number, _ in random_sample(results, 20, seed=seed)]
    assert all(115 < drawn.count(number) < 185 for number in range(4))
    assert len(random_sample(results, 1000, pos=["VERB"])) == 8


def test_nobody_is_asked_about_punctuation_among_a_users_own_tokens(tmp_path):
    document = english("a", "Prices soared x")
    document.text, document.length = "Prices soared .", 2
    assert sorted(random_sample(store(tmp_path / "w.csv", [document]), 9)) == [(0, 0), (0, 1)]


def test_a_sheet_gives_nothing_away_and_runs_no_formula(results, tmp_path):
    for name in ("sheet.xlsx", "sheet.csv"):
        assert review(results, "-o", tmp_path / name) == 0
        assert list(next(read_table(tmp_path / name))) == ["word", "pos", "sentence", "verdict", "comment", "id"]
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "sheet.xlsx").active for cell in row if cell.value]
    assert {cell.data_type for cell in cells} == {"s"}
    assert "=SUM(A1) is what the [[café]] typed, in 007 boxes." in [cell.value for cell in cells]
    assert not any(row["sentence"].startswith(("=", "-")) for row in read_table(tmp_path / "sheet.csv"))


@pytest.mark.parametrize(("encoding", "delimiter"), [("cp1252", ";"), ("utf-16", "\t"), ("utf-8", ",")])
@pytest.mark.parametrize("name", ["sheet.xlsx", "sheet.csv"])
def test_a_sheet_survives_a_spreadsheet(results, tmp_path, name, encoding, delimiter):
    write_sheet(results, tmp_path / name, random=True)
    rows = list(read_table(fill(tmp_path / name, verbs_only)))
    random.Random(0).shuffle(rows)
    with (tmp_path / "saved.csv").open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(["ID", "my notes", " Verdict ", "word", "Sentence"])
        writer.writerows([row["id"], "", row["verdict"], row["word"].lstrip("0"), row["sentence"]] for row in rows)
    settled, conflicts = Review(results, [tmp_path / "saved.csv"]).settle()
    assert not conflicts
    assert settled == {(n, i): tag == "VERB" for n, doc in enumerate(results) for i, tag in enumerate(doc.pos)}


def test_verdicts_are_read_as_people_type_them(results, tmp_path):
    typed = [
        "Yes",
        " y ",
        1,
        True,
        "METAPHOR.",
        "m",
        "是",
        "No",
        0,
        False,
        "Literal",
        "not a metaphor",
        "ｎ",
        None,
        " ",
    ]
    write_sheet(results, tmp_path / "a.xlsx", len(typed))
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    for row, value in enumerate(typed, 2):
        book.active.cell(row, 4, value)
    book.save(tmp_path / "a.xlsx")
    assert [verdict.metaphor for verdict in read_sheet(tmp_path / "a.xlsx")] == [True] * 7 + [False] * 6


@pytest.mark.parametrize("typed", ["maybe", "x", "?", "yes and no", "no?", "0.5"])
def test_an_unclear_verdict_names_its_row_and_merges_nothing(results, tmp_path, capsys, typed):
    write_sheet(results, tmp_path / "a.csv", 3)
    answers = iter(["yes", typed, "no"])
    assert review(results, fill(tmp_path / "a.csv", lambda _: next(answers)), "--merge") == 1
    assert f"{typed!r} in row 3 (" in capsys.readouterr().err
    assert not results.corrected


def test_kappa_on_a_worked_case():
    pairs = [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10 + [(False, False)] * 15
    assert cohens_kappa(pairs) == pytest.approx((0.7 - 0.5) / (1 - 0.5))
    assert cohens_kappa([(True, False), (False, True)]) == -1
    assert cohens_kappa([(False, False)] * 4) is None


def test_agreement_is_with_the_models_own_labels_and_kappa_needs_a_random_sample(tmp_path):
    results = store(tmp_path / "w.csv", [english("a", SENTENCES[0], {"soared": 0.9, "wages": 0.6})])
    write_sheet(results, tmp_path / "sample.csv", random=True)
    write_sheet(results, tmp_path / "hard.csv", 1)
    anna = fill(tmp_path / "sample.csv", verbs_only, tmp_path / "anna.csv")
    ben = fill(
        tmp_path / "sample.csv", lambda row: (row["word"] != "Prices" and verbs_only(row)) or "", tmp_path / "ben.csv"
    )
    sheets = [anna, ben, fill(tmp_path / "hard.csv", verbs_only)]
    expected = [("random", 5, 0.6, 1 / 6, 1, 1), ("random", 4, 0.5, 0, 1, 1), ("random", 4, 1, 1, 0, 0)]
    for _ in range(2):
        found = [agreement[2:] for agreement in Review(results, sheets).agreements()]
        assert found == [*expected, ("least certain", 1, 0, None, 0, 1)]
        assert review(results, *sheets, "--merge") == 0


def test_merging_corrects_the_output_and_leaves_conflicts_alone(tmp_path, capsys):
    results = store(tmp_path / "w.csv", [english("a", SENTENCES[0], {"soared": 0.9, "wages": 0.6, "while": 0.7})])
    blank = tmp_path / "blank.csv"
    write_sheet(results, blank)

    def merged(name, verdicts, *options):
        sheet = fill(blank, lambda row: verdicts.get(row["word"]), tmp_path / name)
        assert review(results, sheet, *options, "--merge") == 0
        return [row["word"] for row in read_table(results.output) if row["label"] == "metaphor"]

    ben = fill(blank, lambda row: {"while": "yes"}.get(row["word"]), tmp_path / "ben.csv")
    assert review(results, ben) == 0 and not results.corrected
    assert merged("anna.csv", {"crawled": "y", "wages": "n", "while": "n"}, ben) == ["soared", "while", "crawled"]
    assert "Conflict in a: Prices soared [[while]] wages crawled." in capsys.readouterr().out
    assert merged("later.csv", {"crawled": "no"}) == ["soared", "while", "crawled"]
    assert "metaphor  merged earlier" in capsys.readouterr().out
    assert merged("later.csv", {"crawled": "no"}, "--replace") == ["soared", "while"]


def test_a_sheet_from_other_results_is_refused(results, tmp_path):
    write_sheet(results, tmp_path / "a.csv", 5)
    sheet = fill(tmp_path / "a.csv", verbs_only)
    assert len(Review(speeches(tmp_path, "again.csv"), [sheet]).verdicts) == 5
    for other in (speeches(tmp_path, "b.csv", fingerprint="b"), store(tmp_path / "c.csv", list(results)[::-1])):
        with pytest.raises(ValueError, match="other results"):
            Review(other, [sheet])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: [row | {"id": row["id"].replace("tk1", "tk2")} for row in rows], "newer tropekit"),
        (lambda rows: [row | {"id": ""} for row in rows], "row 2 .* has the id"),
        (lambda rows: [{"sentence": row["sentence"], "verdict": "no"} for row in rows], "lost its 'id' column"),
        (lambda rows: [row | {"id": rows[n - 1]["id"]} for n, row in enumerate(rows)], "sorted without the others"),
        (lambda rows: [rows[0] | {"verdict": "y"}, rows[0] | {"verdict": "n"}], "opposite verdicts"),
        (lambda rows: [row | {"verdict": ""} for row in rows], "no verdicts yet"),
    ],
)
def test_a_spoilt_sheet_is_refused(results, tmp_path, spoil, message):
    write_sheet(results, tmp_path / "a.csv", 5)
    write_table(tmp_path / "a.csv", spoil(list(read_table(fill(tmp_path / "a.csv", verbs_only)))))
    with pytest.raises(ValueError, match=message):
        Review(results, [tmp_path / "a.csv"])


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
def test_only_a_blank_sheet_is_overwritten(results, tmp_path, name):
    path = tmp_path / name
    write_sheet(results, path, 5)
    assert write_sheet(results, path, 6) == 6
    rows = list(read_table(path))
    for table in ([*rows, rows[0] | {"verdict": "hm"}], [rows[0] | {"comment": "ask Ben"}], [{"text": "An input."}]):
        write_table(path, table)
        before = path.read_bytes()
        with pytest.raises(ValueError, match="Choose another name"):
            write_sheet(results, path)
        assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
def test_a_sheet_alone_is_labelled_data(tmp_path, name):
    write_sheet(store(tmp_path / "w.csv", [english("a", "\n\n".join(SENTENCES))]), tmp_path / name)
    answers = {"soared": "yes", "wages": "no", "007": "no", "path": "yes", "grew": "yes"}
    sentences = labelled_from_sheet(fill(tmp_path / name, lambda row: answers.get(row["word"])))
    assert [sentence["words"] for sentence in sentences] == list(map(split_tokens, SENTENCES))
    assert sentences[0]["labels"] == [UNKNOWN, 1, UNKNOWN, 0, UNKNOWN, UNKNOWN]
    assert sentences[0]["pos"] == ["", "VERB", "", "NOUN", "", ""]
    known = {w: label for s in sentences for w, label in zip(s["words"], s["labels"], strict=True) if label != UNKNOWN}
    assert known == {word: int(answer == "yes") for word, answer in answers.items()}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("ab[].! \n\x00=é🙂", max_size=30))
def test_every_word_is_found_again_in_its_sentence(text):
    document = english("a", text)
    found = [split_marked(_word_cells(document, index)["sentence"])[1] for index in range(document.length)]
    assert found == document.words


def test_an_endless_sentence_is_cut_between_words():
    left, word, right = split_marked(_word_cells(english("a", "abcdefghijk " * 500), 250)["sentence"])
    assert set(f"{left}{word}{right}".split()) == {"abcdefghijk"} and 300 < len(left) < 401 > len(right) > 300


def test_chinese_metaphors_are_reviewed(tmp_path):
    results, path = essays(tmp_path), tmp_path / "a.csv"
    write_sheet(results, path, random=True)
    rows = {row["vehicle"]: row for row in read_table(path)}
    assert rows["小船"]["sentence"] == "𠮷家的月亮像[[小船]]一样弯弯的。"
    fill(path, lambda row: "不是" if row["vehicle"] == "流水" else "是")
    path.write_bytes(path.read_text("utf-8-sig").encode("gb18030"))
    assert [agreement[3:6] for agreement in Review(results, [path]).agreements()] == [(3, 1 - 1 / 3, None)]
    assert review(results, path, "--merge") == 0
    assert [document.verdicts for document in results] == [[True], [True, False], []]
    with pytest.raises(ValueError, match="Chinese"):
        labelled_from_sheet(path, "gb18030")


def test_a_chinese_sheet_whose_ids_were_left_out_of_a_sort(tmp_path):
    results, path = essays(tmp_path), tmp_path / "a.csv"
    write_sheet(results, path)
    rows = list(read_table(fill(path, lambda _: "yes")))
    path.write_bytes(path.read_text("utf-8-sig").encode("cp1252", "replace"))
    assert len(Review(results, [path]).verdicts) == 3
    write_table(path, [row | {"id": rows[n - 1]["id"]} for n, row in enumerate(rows)])
    with pytest.raises(ValueError, match="sorted without the others"):
        Review(results, [path])
