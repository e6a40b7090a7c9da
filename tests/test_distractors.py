from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tropekit.corpus.banks import chinese_bank
from tropekit.corpus.triples import Triple, as_triple, character_f1, wording, wordings
from tropekit.training.components.distractors import rule_distractors

PHRASES = st.text("月亮像小船的弯，a ", max_size=6)


def test_an_option_is_a_sequence_or_a_dict():
    assert as_triple(["月亮", "小船", None]) == as_triple({"tenor": "月亮", "vehicle": "小船", "ground": "", "x": 1})


@pytest.mark.parametrize("option", ["月亮船", ["月亮", "小船"], {"tenor": "月亮"}, [1, 2, 3], None])
def test_a_malformed_option_is_refused(option):
    with pytest.raises(ValueError, match="three strings"):
        as_triple(option)


def test_character_f1_counts_repeats():
    assert character_f1("弯弯的小船", "弯船") == pytest.approx(2 * 2 / 7)
    assert (character_f1(None, "船"), character_f1(None, "")) == (0, 1)


def test_a_respelling_has_the_same_wording():
    assert wording("弯弯的， 亮亮的") == wording("弯弯、亮亮") != wording("弯弯")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text("月亮像小船的弯，a ", max_size=20), PHRASES, PHRASES, st.none() | PHRASES, st.integers())
def test_there_are_always_three_distinct_wrong_options(text, tenor, vehicle, ground, seed):
    answer = Triple(tenor, f"{vehicle}船", ground)
    options = rule_distractors(text, answer, Random(seed), [answer])
    assert len(options) == len({wordings(option) for option in options} - {wordings(as_triple(answer))}) == 3
    assert ground or all(option.ground == "" for option in options)
    assert options == rule_distractors(text, answer, Random(seed), [answer])


def test_another_metaphor_of_the_text_is_never_a_distractor():
    answer, other = Triple("月亮", "小船", ""), Triple("星星", "眼睛", "")
    for seed in range(200):
        assert other not in rule_distractors("月亮像小船，星星像眼睛。", answer, Random(seed), [other], [other])


def test_an_empty_answer_is_refused():
    with pytest.raises(ValueError, match="no tenor"):
        rule_distractors("月亮像小船。", Triple("", "，", ""), Random(0))


@pytest.mark.parametrize(
    ("tell", "most"),
    [
        (lambda option, options, text: len("".join(option)), 0.33),
        (lambda option, options, text: -len("".join(option)), 0.33),
        (lambda option, options, text: sum(a == b for o in options for a, b in zip(option, o, strict=True)), 0.33),
        (lambda option, options, text: sum(part in text for part in option), 0.4),
    ],
    ids=["longest", "shortest", "most agreed with", "most written in the text"],
)
def test_no_cheap_tell_finds_the_answer(tell, most):
    rng, rows = Random(0), chinese_bank()[:300]
    pool = [as_triple(row) for row in rows]
    found = 0
    for row, answer in zip(rows, pool, strict=True):
        options = rng.sample([answer, *rule_distractors(row["text"], answer, rng, pool)], 4)
        found += max(options, key=lambda option: tell(option, options, row["text"])) == answer
    assert found / len(rows) < most
