import itertools
import json
import pickle
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tropekit import ExampleIndex, pipeline
from tropekit.errors import CheckpointError

TEXT = "Prices soared while wages crawled."


@pytest.fixture(scope="module")
def detect(tiny_melbert):
    return pipeline("metaphor-detection", tiny_melbert, all_words=True, dictionary=False)


def scores(rows):
    return [row["score"] for row in rows]


def test_rows(detect):
    rows = detect(TEXT)
    assert json.loads(json.dumps(rows)) == rows
    assert list(rows[1]) == ["word", "start", "end", "word_index", "pos", "label", "score"]
    assert [rows[1][key] for key in ("word", "start", "end", "word_index")] == ["soared", 7, 13, 1]
    middle = sorted(scores(rows))[2]
    flagged = detect(TEXT, all_words=False, threshold=middle)
    assert [row["word"] for row in flagged] == [row["word"] for row in rows if row["score"] >= middle]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(st.characters() | st.sampled_from(" a'’-.\n\ud800"), max_size=60))
def test_offsets_hold_for_any_text(detect, text):
    text = f"a {text}"
    rows = detect(text)
    assert all(text[row["start"] : row["end"]] == row["word"] for row in rows)
    assert [row["word_index"] for row in rows] == list(range(len(rows)))


def test_callers_tokens_get_one_row_each(detect):
    words = ["(Time", "", "\u200b", "New York", ",", "https://a.org/" + "x" * 2000, "[SEP]", "flies."]
    rows = detect({"words": words})
    assert [row["word"] for row in rows] == words
    assert all(" ".join(words)[row["start"] : row["end"]] == row["word"] for row in rows)


def test_targets(detect):
    text = "Time flies, and flies bite butterflies."
    assert [row["start"] for row in detect({"text": text, "target": "flies"}, threshold=1)] == [5, 16]
    assert [row["word_index"] for row in detect({"text": text, "target": [16, 21]})] == [3]
    assert [row["word"] for row in detect({"words": ["time", "flies"], "target": 1})] == ["flies"]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"text": TEXT, "target": "soar"}, "'soar'"),
        ({"text": TEXT, "target": [0, 13]}, "whole word"),
        ({"text": TEXT, "target": 1}, "a word or"),
        ({"words": ["a"], "target": 1}, "from 0 to 0"),
        ({"words": "a b"}, "list of strings"),
        ({"text": None}, "must be a string"),
        (None, "string"),
        (b"bytes", "string"),
        ("月亮像小船。", "Chinese.*metaphor-components"),
        ("Цены взлетели", "Cyrillic"),
        pytest.param("a" * 20_000_001, "20,000,000", id="too long"),
    ],
)
def test_bad_input_is_named(detect, value, message):
    with pytest.raises(ValueError, match=message):
        detect(value)


def test_bad_keywords_are_named(detect):
    with pytest.raises(TypeError, match="treshold"):
        detect(TEXT, treshold=0.2)
    with pytest.raises(ValueError, match="between 0 and 1"):
        detect(TEXT, threshold=50)
    with pytest.raises(ValueError, match="needs an LLM"):
        detect(TEXT, method="dmd")


def test_empty_inputs_keep_their_place(detect):
    assert detect([]) == detect("") == []
    results = detect(["", TEXT, " \n", {"words": []}, "?!"], explain=True)
    assert list(map(len, results)) == [0, 5, 0, 0, 0]
    assert detect(["", " "], explain=True) == [[], []]


def test_other_scripts_are_never_flagged(detect):
    assert [row["word"] for row in detect("the 月亮 цены rose", all_words=False, threshold=0)] == ["the", "rose"]


def test_spacing_and_company_change_nothing(detect):
    clean = scores(detect(TEXT))
    assert scores(detect("Prices\tsoared\r\nwhile  wages\ncrawled.")) == clean
    assert scores(detect(["the cat sat " * 30, TEXT])[1]) == pytest.approx(clean, abs=2e-4)
    assert scores(detect(f"A title\n\n{TEXT}"))[2:] == pytest.approx(clean, abs=2e-4)


def test_a_long_text_with_no_full_stop(detect):
    assert len(detect("the cat sat " * 1000)) == 3000


def test_an_endless_generator_is_read_lazily(detect):
    assert len(next(detect(TEXT * 100 for _ in itertools.count()))) > 0


def test_datasets(detect):
    from datasets import Dataset

    data = Dataset.from_dict({"text": [TEXT, "Time flies."]})
    assert [len(rows) for rows in detect(data["text"])] == [5, 2]
    mapped = data.map(lambda batch: {"rows": detect(batch["text"])}, batched=True)
    assert mapped[1]["rows"][1]["word"] == "flies"
    assert pickle.loads(pickle.dumps(detect))(TEXT) == detect(TEXT)


def test_a_bank_example_is_its_own_nearest(detect):
    example = detect.model.index.rows.to_pylist()[7]
    (row,) = detect({"text": example["text"], "target": [example["start"], example["end"]]}, explain=True)
    nearest = row["explanation"]["examples"]
    assert len(nearest) == 8
    assert nearest[0] == example | {"distance": pytest.approx(0, abs=0.01)}
    assert [item["distance"] for item in nearest] == sorted(item["distance"] for item in nearest)


def test_an_index_from_another_encoder_is_refused(detect):
    own = detect.model.index
    with pytest.raises(CheckpointError, match="another encoder"):
        detect(TEXT, explain=True, examples=ExampleIndex(own.vectors, own.rows, "0" * 16))


def test_the_judge_decides_each_target_in_its_own_prompt(detect):
    prompts = []

    def llm(messages):
        prompts.append(messages[-1]["content"])
        return "Verdict: metaphor\nReason: Time has no wings."

    rows = detect({"text": "Time flies and flies bite.", "target": "flies"}, llm=llm, method="zero-shot", threshold=1)
    assert [(row["label"], row["decided_by"]) for row in rows] == [("metaphor", "judge")] * 2
    assert len(set(prompts)) == 2


def test_only_the_least_sure_words_go_to_the_llm(detect):
    plain = detect(TEXT)
    threshold = plain[3]["score"]
    rows = detect(TEXT, llm=lambda messages: "Verdict: literal", threshold=threshold, max_llm_words=1)
    assert [row["decided_by"] for row in rows] == ["model", "model", "model", "judge", "model"]
    assert rows[3]["label"] == rows[3]["explanation"]["judge"]["label"] == "literal"


def test_an_unreadable_judge_leaves_the_models_label(detect):
    (row,) = detect({"text": TEXT, "target": "soared"}, llm=lambda messages: "Yes and no", threshold=0)
    assert (row["label"], row["decided_by"], row["explanation"]["judge"]["label"]) == ("metaphor", "model", None)


def test_importing_is_light_and_registers_the_tasks(tiny_melbert):
    script = f"""
import sys, tropekit
assert not {{"torch", "transformers", "numpy"}} & set(sys.modules)
import transformers
rows = transformers.pipeline("metaphor-detection", model={tiny_melbert!r}, dtype="float32", all_words=True)("a cat")
assert len(rows) == 2
assert not {{"datasets", "faiss", "torch_geometric", "evaluate", "nltk", "openai"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
