import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tropekit import pipeline
from tropekit.corpus.scripts import in_script_of
from tropekit.corpus.triples import Triple
from tropekit.modeling.components import CLUES
from tropekit.pipelines.components.extraction import extract
from tropekit.pipelines.components.grounds import infer_grounds
from tropekit.pipelines.components.readings import question_reading, sentence_readings

TEXT = "月亮像小船一样弯弯的。"
OPTIONS = [["月亮", "小船", "弯弯的"], ["小船", "月亮", "明亮"], ["月亮", "小船", "明亮"]]


@pytest.fixture(scope="module")
def components(tiny_components):
    return pipeline("metaphor-components", tiny_components)


def test_options_come_back_best_first(components):
    rows = components({"text": TEXT, "options": [OPTIONS[0], dict(zip(Triple._fields, OPTIONS[1], strict=True))]})
    assert json.loads(json.dumps(rows)) == rows
    assert rows[0]["score"] >= rows[1]["score"]
    assert sum(row["score"] for row in rows) == pytest.approx(1)
    assert all([row[role] for role in Triple._fields] == OPTIONS[row["option"]] for row in rows)


def test_scores_ignore_the_order_of_options(components):
    results = [components({"text": TEXT, "options": order}) for order in itertools.permutations(OPTIONS)]
    assert len({tuple((row["ground"], row["tenor"], row["score"]) for row in rows) for rows in results}) == 1


def test_the_extractor_is_blind_to_the_options_and_they_to_each_other(components):
    reader, options = components.reader("float32"), [Triple(*option) for option in OPTIONS]
    none, one, three = reader([question_reading(TEXT, options[:count]) for count in (0, 1, 3)])
    assert none.found[0].score == pytest.approx(three.found[0].score, abs=1e-5)
    assert one.logits[0] == pytest.approx(three.logits[0], abs=1e-5)
    assert reader.clues([TEXT], [options])[0].shape == (3, CLUES)


def test_decoding_a_worked_case():
    (reading,) = sentence_readings("月亮像 小船一样弯弯的。")
    anchors, pointers = np.zeros(13), np.zeros((13, 5, 13))
    anchors[5] = 0.9
    pointers[5, range(5), [4, 1, 2, 8, 10]] = 1
    (found,) = extract(reading, 0.8, anchors, pointers)
    assert found[:4] == (0.8, [0, 2], [4, 6], [8, 11])
    pointers[5, 3:] = np.eye(13)[0]
    assert extract(reading, 0.8, anchors, pointers)[0].ground is None


@pytest.mark.parametrize(("first_clause", "tenor"), [(0.6, [6, 8]), (0.99, [0, 2])])
def test_parallel_clauses_keep_their_own_tenors_unless_one_is_surely_shared(first_clause, tenor):
    (reading,) = sentence_readings("眼睛是星星，眉毛是柳叶。")
    anchors, pointers = np.zeros(14), np.zeros((14, 5, 14))
    for anchor, earlier in ((5, 0.4), (11, first_clause)):
        anchors[anchor] = 0.9
        pointers[anchor, 0, anchor - 1] = pointers[anchor, 3:, 0] = 1
        pointers[anchor, [1, 2], [1, 2]], pointers[anchor, [1, 2], [7, 8]] = earlier, 1 - earlier
    assert [found.tenor for found in extract(reading, 0.9, anchors, pointers)] == [[0, 2], tenor]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.text("月亮像小船弯的，。 \nab1😀雲", max_size=300))
def test_spans_are_exact(components, text):
    text = f"月{text}"
    for row in components(text):
        for role, span in row["spans"].items():
            assert span is None or text[slice(*span)] == row[role]


def test_readings_answer_once_for_every_character():
    text = "月亮出来了。像一条小船。" + "山河" * 200 + "\n\n好"
    readings = list(sentence_readings(text))
    assert "".join(text[slice(*r.units[i])] for r in readings for i in r.own) == "".join(text.split())
    assert readings[0].span(0, -1) == [0, 12]


def test_parallel_similes_are_read_one_at_a_time():
    text = "眼睛像星星，很亮，眉毛像柳叶，远看又像月牙。"
    assert [text[slice(*r.span(0, -1))] for r in sentence_readings(text)] == [
        "眼睛像星星，很亮，",
        "很亮，眉毛像柳叶，远看又像月牙。",
    ]


def test_script_and_spacing_change_nothing(components):
    (plain,), (traditional,), (wrapped,) = (
        rows[:1] for rows in components([TEXT, "月亮像小船一樣彎彎的。", "月亮像\r\n小船一样弯弯的。"])
    )
    assert plain["spans"] == traditional["spans"]
    assert plain["score"] == traditional["score"] == wrapped["score"]
    assert in_script_of("雲像棉花一樣", "洁白") == "潔白"


@pytest.mark.parametrize("text", ["湖水很静。还像一面镜子。", "湖水很靜。還像一面鏡子。"])
def test_a_simile_stays_with_its_tenor_in_either_script(text):
    assert len(list(sentence_readings(text))) == 1


def test_a_ground_is_inferred_only_for_a_known_vehicle(components):
    triples = [Triple("老师", "一座灯塔", ""), Triple("他", "甲乙丙", ""), Triple("月亮", "小船", "弯弯的")]
    inferred, unknown, written = infer_grounds(components.reader(), [TEXT] * 3, triples)
    assert inferred
    assert (unknown, written) == (None, "弯弯的")


def test_a_long_question_is_read_where_its_options_are():
    text = "山河" * 2000 + TEXT + "山河" * 2000
    reading = question_reading(text, [Triple(*OPTIONS[0])])
    assert TEXT in text[slice(*reading.span(0, -1))]


def test_empty_and_literal_inputs(components):
    assert components(["", " ", "。。", {"text": "", "options": OPTIONS}], explain=True) == [[], [], [], []]
    assert components(TEXT, threshold=1) == []


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("Time flies.", "English.*metaphor-detection"),
        ({"text": TEXT, "options": OPTIONS[:1]}, "2 to 26"),
        ({"text": TEXT, "options": OPTIONS * 9}, "2 to 26"),
        ({"text": TEXT, "options": [["月亮", "小船"], OPTIONS[0]]}, "three strings"),
        ({"options": OPTIONS}, "text"),
    ],
)
def test_bad_input_is_named(components, value, message):
    with pytest.raises(ValueError, match=message):
        components(value)


def test_explanations_have_three_examples(components):
    for rows in components([TEXT, {"text": TEXT, "options": OPTIONS}], explain=True):
        examples = rows[0]["explanation"]["examples"]
        assert [list(example) for example in examples] == [["text", "tenor", "vehicle", "ground", "distance"]] * 3


def test_an_llm_chooses_and_the_selector_stands_in_when_it_cannot(components):
    question = {"text": TEXT, "options": OPTIONS}
    best = components(question, llm=lambda messages: "B")[0]
    assert (best["option"], best["score"], best["decided_by"]) == (1, 1, "llm")
    assert components(question, llm=lambda messages: "……") == [
        row | {"decided_by": "model"} for row in components(question)
    ]


def test_a_model_for_the_other_task_is_refused(tiny_melbert):
    with pytest.raises(Exception, match=r"(?i)melbert"):
        pipeline("metaphor-components", tiny_melbert)
