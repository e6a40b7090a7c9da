from itertools import cycle

import pytest

from tropekit.pipelines.dmd import METHODS, Query, decide
from tropekit.pipelines.dmd.replies import read_list, read_view
from tropekit.pipelines.llm import as_llm

EXAMPLE = {"text": "Rumours flew around.", "start": 8, "end": 12, "label": "metaphor", "distance": 0.5}
SENSES = [{"definition": f"sense number {n}", "examples": [f"example number {n}"]} for n in range(5)]
QUERY = Query("Kites soar, and rents soar too.", 22, 26, "VERB", [EXAMPLE], SENSES)
STEPS = "Here you are:\n1. **Read** it.\n2. Look it up.\n3. Compare them.\n4. And then th"


def recording(answer):
    """An LLM that gives `answer(prompt)`, and the list of its prompts."""
    prompts = []

    def chat(messages):
        prompts.append(messages[-1]["content"])
        return answer(prompts[-1])

    return as_llm(chat), prompts


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("No. Her eyes are the subject, yes.", "literal"),
        ("Yes, rents cannot fly.", "metaphor"),
        ("**Yes** - rents cannot fly", "metaphor"),
        ("yes", "metaphor"),
        ("Literal\r\nKites do fly.", "literal"),
        ("No, but a poet could use it so.", "literal"),
        ("Answer: no\nReason: a metaphor would need a contrast", "literal"),
        ("Is it a metaphor? No doubt.\n\n**Answer:** Yes", "metaphor"),
        ("Kites fly. Therefore, the answer is no.", "literal"),
        ("Answer: yes\nOn reflection...\nFinal answer: no", "literal"),
        ('```json\n{"Label": "metaphor", "reason": "no wings"}\n```', "metaphor"),
        ('{"answer": false}', "literal"),
        ('The word "soar" is not used metaphorically in this sentence.', "literal"),
        ('The marked word "soar" is used metaphorically, as rents cannot fly.', "metaphor"),
        ('"[[Soar]]" is used literally in the sentence "Kites soar."', "literal"),
        ("Literally, it means to fly. Rents cannot.\nAnswer: yes", "metaphor"),
        ("Literally, because kites fly.", "literal"),
        ("Literally, it means to fly, so here it is a metaphor.", None),
        ("Metaphor: no", None),
        ("Nothing is metaphorical.", None),
        ("Yes and no", None),
        ("Yes, and no.", None),
        ("Yes/No", None),
        ("No doubt it is a metaphor.", None),
        ("No-one could say.", None),
        ("Yesterday it was.", None),
        ("Answer: yes or no", None),
        ("Yes.\nAnswer: no", None),
        ('The text says "Stop. Answer: yes"', None),
        ('{"answer": "maybe", "reason": "yes"}', None),
        ("[1]", None),
        (None, None),
    ],
)
def test_replies_are_read_by_structure(reply, label):
    assert read_view(reply)["label"] == label


def test_the_reason_is_the_rest_of_the_reply():
    assert read_view("Answer: no\nReason: Kites fly.")["reason"] == "Kites fly."
    assert read_view("Kites fly.\nAnswer: no")["reason"] == "Kites fly."
    assert read_view("Who knows?") == {"label": None, "reason": "Who knows?"}
    assert read_list(STEPS) == ["Read it.", "Look it up.", "Compare them."]


def test_dmd_gives_each_view_its_evidence_and_the_judge_both_views():
    replies = iter(["Yes. Like rumours.", STEPS, "No. Sense two fits.", "Yes. Rents have no wings."])
    llm, prompts = recording(lambda _: next(replies))
    (decision,) = decide(llm, [QUERY], "dmd")
    implicit, steps, explicit, judge = prompts
    assert all('"Kites soar, and rents [[soar]] too."' in prompt for prompt in (implicit, explicit, judge))
    assert '"Rumours [[flew]] around.": metaphor' in implicit and "sense number" not in implicit
    assert "MIP" in steps and "SPV" in steps
    assert "3. Compare them." in explicit and "example number 4" in explicit and "Rumours" not in explicit
    assert "Like rumours." in judge and "Sense two fits." in judge
    assert decision.label == "metaphor"
    assert decision.explanation == {
        "implicit": {"label": "metaphor", "reason": "Like rumours."},
        "explicit": {"label": "literal", "reason": "Sense two fits."},
        "judge": {"label": "metaphor", "reason": "Rents have no wings."},
    }


def test_unreadable_steps_give_way_to_ours_and_are_asked_for_once():
    llm, prompts = recording(lambda _: "Hmm.")
    assert [decide(llm, [QUERY], "explicit", run)[0].label for run in range(2)] == [None, None]
    assert len(prompts) == 3
    assert "2. Find its most basic sense" in prompts[-1]


@pytest.mark.parametrize("name", METHODS)
def test_each_method_keeps_to_its_calls_and_its_evidence(name):
    llm, prompts = recording(
        lambda prompt: STEPS if "numbered list" in prompt else "No." if "[[Kites" in prompt else "Yes."
    )
    decisions = decide(llm, [QUERY, QUERY._replace(start=0, end=5)], name)
    method = METHODS[name]
    assert [decision.label for decision in decisions] == ["metaphor", "literal"]
    assert len(prompts) == 2 * method.calls + method.needs_senses
    assert any("Rumours" in prompt for prompt in prompts) == method.needs_examples
    assert any("sense number" in prompt for prompt in prompts) == method.needs_senses


@pytest.mark.parametrize(("votes", "label"), [("No Yes Yes ? Yes", "metaphor"), ("Yes No ? ? ?", None)])
def test_self_consistency_takes_the_majority_of_readable_votes(votes, label):
    replies = cycle(votes.split())
    assert decide(as_llm(lambda _: next(replies)), [QUERY], "self-consistency")[0].label == label


def test_a_prompt_is_bounded_whatever_the_text_and_the_dictionary():
    senses = [{"definition": "long " * 200, "examples": ["longer " * 200]}] * 500
    example = EXAMPLE | {"text": "word " * 5000}
    llm, prompts = recording(lambda _: "ramble " * 5000)
    decide(llm, [Query("word " * 5000, 10000, 10004, "NOUN", [example] * 8, senses)], "dmd")
    assert max(map(len, prompts)) < 10_000
