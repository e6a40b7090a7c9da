import random
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from studies import english, essays, speeches, store

from tropekit.cli import main
from tropekit.cli.printing import aligned
from tropekit.corpus.files.tables import read_table, write_table
from tropekit.corpus.study.annotated import parts_of_speech
from tropekit.corpus.study.review import write_sheet
from tropekit.corpus.study.stats import _student, densities, density_by

SCORES = {"soared": 0.9, "crawled": 0.8, "in": 0.7}


@pytest.fixture
def results(tmp_path):
    documents = [
        english("a", "Prices soared while wages crawled.", SCORES, Party="red"),
        english("b", "The cat sat on it.", SCORES, Party="red "),
        english("c", "", SCORES, Party="red"),
        english("d", "Prices soared in June.", SCORES, Party="$5 to $10"),
        english("e", "Nothing here.", SCORES),
    ]
    return store(tmp_path / "words.csv", documents)


def test_documents_with_no_metaphor_count_and_one_document_has_no_interval(results):
    blank, single, red = density_by(results, [" party"])
    assert red[:5] == (("red",), 3, 10, 2, 20.0)
    assert red.low < 20 < red.high
    assert single[1:] == (1, 4, 2, 50.0, None, None)
    assert (blank.name, blank.per_100) == ("(blank)", 0)


def test_corrections_and_parts_of_speech_change_the_count_but_not_the_length(results):
    results.correct({("a", 1): False})
    assert density_by(results)[0][2:4] == (16, 3)
    assert density_by(results, pos=["VERB"])[0][2:4] == (16, 2)


def test_doc_means_what_it_does_in_the_table(tmp_path):
    results = store(tmp_path / "w.csv", [english(name, "Prices soared.", SCORES, Doc="memo") for name in "ab"])
    assert [row.name for row in density_by(results, ["doc"])] == ["a", "b"]
    assert [row.name for row in density_by(results, ["input_Doc"])] == ["memo"]


def test_chinese_is_counted_in_characters(tmp_path, capsys):
    assert main(["stats", str(essays(tmp_path).output), "--by", "grade"]) == 0
    header, third, fourth = (line.split() for line in capsys.readouterr().out.splitlines())
    assert header[2] == "characters"
    assert (third[:4], fourth) == (["三年级", "2", "33", "3"], ["四年级", "1", "8", "0", "0.00", "-", "-"])


def test_no_interval_is_made_up():
    alike = [(("same",), 1, 10), (("same",), 2, 20), (("zero",), 0, 5), (("zero",), 0, 9), (("empty",), 0, 0)]
    assert [density[4:] for density in densities(alike)] == [(None, None, None), (10, None, None), (0, None, None)]


def test_order_has_no_effect_and_groups_sort_naturally():
    rng = random.Random(0)
    documents = [((f"week {rng.randint(9, 11)}",), rng.randint(0, 9), rng.randint(20, 60)) for _ in range(60)]
    found = densities(documents)
    assert found == densities(documents[::-1]) != densities(documents, seed=1)
    assert [density.name for density in found] == ["week 9", "week 10", "week 11"]


def test_student_matches_the_printed_table():
    assert [_student(freedom) for freedom in (1, 3, 5, 30)] == pytest.approx([12.706, 3.182, 2.571, 2.042], abs=0.005)


@pytest.mark.parametrize("n", [3, 30])
def test_intervals_cover_the_truth_when_documents_differ(n):
    rng = np.random.default_rng(0)
    sizes = rng.integers(300, 900, (200, n))
    counts = rng.binomial(sizes, rng.beta(6, 44, sizes.shape))  # 12 per 100, and each document has a rate of its own
    found = densities(((str(group),), counts[group, i], sizes[group, i]) for group in range(200) for i in range(n))
    assert 0.89 <= np.mean([density.low <= 12 <= density.high for density in found]) <= 0.99


def test_many_posts_take_little_memory():
    rng = random.Random(0)
    tracemalloc.start()
    (density,) = densities(((), rng.randint(0, 9), rng.randint(10, 300)) for _ in range(30_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert density.low < density.per_100 < density.high < density.low + 0.2
    assert peak < 30e6


def test_the_command_saves_a_table_and_a_plot(results, tmp_path):
    table, plot = tmp_path / "density.xlsx", tmp_path / "plots" / "density.svg"
    for _ in range(2):
        assert main(["stats", str(results.output), "--by", "party", "-o", str(table), "--plot", str(plot)]) == 0
    assert [(row["Party"], row["per_100"]) for row in read_table(table)][1:] == [("$5 to $10", 50), ("red", 20)]
    assert "$5 to $10 (n = 1)" in plot.read_text()


def test_mistakes_are_named_and_nothing_is_overwritten(results, tmp_path, capsys):
    (tmp_path / "input.csv").write_text("file,party\na,red\n")
    for options, message in [
        (["--by", "year"], "Choose from Party, doc"),
        (["-o", str(tmp_path / "input.csv")], "not a table from"),
        (["--pos", "verbs"], "--pos takes"),
        (["--plot", "a.doc"], "ends in .png"),
    ]:
        assert main(["stats", str(results.output), *options]) == 1
        assert message in capsys.readouterr().err
    assert (tmp_path / "input.csv").read_text() == "file,party\na,red\n"


def test_review_stats_and_report_load_no_model(tmp_path):
    write_sheet(speeches(tmp_path), tmp_path / "a.csv")
    write_table(tmp_path / "a.csv", [row | {"verdict": "no"} for row in read_table(tmp_path / "a.csv")])
    script = """
import sys
from tropekit.cli import main
for line in ("review words.csv -o b.xlsx", "review words.csv a.csv --merge", "stats words.csv", "report words.csv"):
    assert main(line.split()) == 0
assert not {"torch", "transformers", "datasets", "nltk"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "words.html").exists()


def test_tables_line_up():
    rows = [["side", "n", "low"], ["三年级", 12, 0.5], ["a\nb", 3, None]]
    assert aligned(rows).splitlines() == ["side     n   low", "三年级  12  0.50", "a b      3     -"]


def test_parts_of_speech_as_typed():
    assert parts_of_speech([]) == parts_of_speech(["Content"]) == ["NOUN", "VERB", "ADJ", "ADV"]
    assert (parts_of_speech(["verb,adp"]), parts_of_speech(["ALL"])) == (["VERB", "ADP"], [])
