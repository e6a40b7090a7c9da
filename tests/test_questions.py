import json
from collections import Counter
from random import Random

import pytest

from tropekit.corpus.questions import Item, read_questions, sample_items, write_questions
from tropekit.corpus.triples import Triple
from tropekit.training.laida.preprocessing import make_questions, parse_triples

MOON, STAR = Triple("月亮", "小船", "弯弯的"), Triple("星星", "眼睛", "明亮")
SINGLE, MULTIPLE = Item("月亮像小船一样弯弯的。", (MOON,)), Item("月亮像小船，星星像眼睛。", (MOON, STAR))


@pytest.mark.parametrize(("limit", "expected"), [(None, (90, 10)), (20, (18, 2)), (500, (90, 10))])
def test_single_and_multiple_are_nine_to_one(limit, expected):
    counts = Counter(sample_items([SINGLE] * 90 + [MULTIPLE] * 40, Random(0), limit))
    assert (counts[SINGLE], counts[MULTIPLE]) == expected


def test_only_arrays_of_three_strings_are_options():
    assert parse_triples('1. ["甲", "乙]", " 丙"]\n["甲", "乙"]\n[甲, 乙, 丙]\n["\\x", "", ""]\n["甲", "乙", "') == [
        ("甲", "乙]", "丙")
    ]


def test_bad_options_are_repaired_and_counted():
    good = Triple("小船", "月亮", "弯弯的")
    draft = [
        MOON,
        Triple("月亮", "小船。", "弯弯"),
        good,
        good,
        Triple("月亮", "", "弯"),
        Triple("月亮", "船" * 99, "弯"),
    ]
    (question,), counts = make_questions([SINGLE], [draft], "writer", Random(0))
    assert counts == {"questions": 1, "repaired_questions": 1, "kept_options": 1, "rule_options": 2}
    assert set(question.options) & set(draft) == {MOON, good} and question.source == "writer+rules"


def test_the_answer_is_in_any_place_and_every_option_lists_as_many_metaphors():
    questions, counts = make_questions([MULTIPLE] * 60, None, "rules", Random(0))
    assert {question.answer for question in questions} == {0, 1, 2, 3} and counts["repaired_questions"] == 0
    for question in questions:
        assert question.options[question.answer] == ("月亮；星星", "小船；眼睛", "弯弯的；明亮")
        assert len(set(question.options)) == 4
        assert {part.count("；") for option in question.options for part in option} == {1}


def test_a_file_round_trips_and_a_newer_or_broken_one_is_refused(tmp_path):
    file = tmp_path / "questions.jsonl"
    questions, _ = make_questions([SINGLE, MULTIPLE], None, "rules", Random(0))
    write_questions(file, questions, {"data": ["cmdag"]})
    assert read_questions(file) == (questions, {"data": ["cmdag"]})
    write_questions(file, [questions[0]._replace(answer=4)], {})
    with pytest.raises(ValueError, match=r"line 2.*0 to 3"):
        read_questions(file)
    file.write_text(json.dumps({"format_version": 2}))
    with pytest.raises(ValueError, match="newer"):
        read_questions(file)
