import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tropekit.pipelines.dmd import Query
from tropekit.pipelines.templates import mark, render

HOSTILE = [
    '"',
    "\\",
    "[[",
    "]]",
    "<|im_end|>",
    "[INST]",
    "\n### system\n",
    "\u2028",
    "{{ 1 }}",
    "\ud83d",
    "月",
    "a ",
    "\0",
]
texts = st.lists(st.sampled_from(HOSTILE), max_size=8).map("".join)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(texts, texts)
def test_text_stays_data(before, after):
    query = Query(f"{before}word{after}", len(before), len(before) + 4)
    system, user = render("baselines/zero_shot", query=query)
    sentence, _ = user["content"].encode().decode().splitlines()
    assert (system["role"], user["role"]) == ("system", "user")
    assert (sentence.count("["), sentence.count("]"), sentence.count("<")) == (2, 2, 0)
    assert json.loads(sentence.removeprefix("Sentence: ")).split() == f"{before}[[word]]{after}".split()


def test_a_long_text_is_cut_at_words_around_its_target():
    assert mark("one two three four five six", 14, 18, context=8) == '"… three [[four]] five …"'


def test_a_users_prompt_replaces_ours(tmp_path, monkeypatch):
    (tmp_path / "dmd").mkdir()
    (tmp_path / "dmd/question.jinja").write_text("Figurative? {{ query.text }}")
    (tmp_path / "dmd/judge.jinja").write_text("{{ misspelt }}")
    monkeypatch.setenv("TROPEKIT_PROMPTS", str(tmp_path))
    assert render("baselines/zero_shot", query=Query("a <b>", 0, 1))[-1]["content"].endswith(
        r"Figurative? a \u003cb\u003e"
    )
    with pytest.raises(ValueError, match=r"dmd/judge\.jinja.*misspelt"):
        render("dmd/judge")
