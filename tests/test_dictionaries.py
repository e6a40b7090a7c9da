import json
import os
import subprocess
import sys
from difflib import SequenceMatcher

import pytest
from loopback import completion, serving

from tropekit.corpus.english import BENCHMARKS, UNKNOWN
from tropekit.pipelines import dictionaries
from tropekit.pipelines.dictionaries import DictionaryError, Oxford, WordNet, as_dictionary, lemma, senses_for, wordnet
from tropekit.pipelines.dmd import Query, decide
from tropekit.pipelines.llm import OpenAIChat

SENSE = {"definitions": ["hold a boat still"], "examples": [{"text": "we anchored off the reef"}, {}]}
ENTRY = {
    "results": [
        {},
        {
            "lexicalEntries": [
                {"lexicalCategory": {"id": "noun"}, "entries": [{"senses": [{"definitions": ["a ship's hook"]}]}, {}]},
                {"lexicalCategory": {"id": "verb"}, "entries": [{"senses": [{"subsenses": [SENSE]}]}]},
            ]
        },
    ]
}


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    monkeypatch.setenv("TROPEKIT_DOWNLOAD_WORDNET", "0")


@pytest.fixture
def installed():
    try:
        WordNet().senses("run", "VERB")
    except DictionaryError:
        pytest.skip("WordNet is not installed")


@pytest.fixture
def failed_downloads(monkeypatch, tmp_path):
    """A machine with no WordNet and no network. Yields the attempts to download it."""
    import nltk

    attempts, remembered = [], [wordnet._database, wordnet._senses, dictionaries._lemmas, dictionaries._say_once]
    monkeypatch.setattr(nltk, "download", lambda name, **_: attempts.append(name))
    monkeypatch.setattr(nltk.data, "path", [])
    monkeypatch.setenv("TROPEKIT_CACHE", str(tmp_path))
    monkeypatch.delenv("TROPEKIT_DOWNLOAD_WORDNET")
    for function in remembered:
        function.cache_clear()
    yield attempts
    for function in remembered:
        function.cache_clear()


def test_lemmas(installed):
    cases = """Soared/VERB/soar fell/VERB/fall taped/VERB/tape was/AUX/be geese/NOUN/goose boss/NOUN/boss
        nation’s/NOUN/nation don't/VERB/do won't/VERB/will colder/ADJ/cold as/ADP/as Wales/PROPN/wales
        blorked/VERB/blorked ran//run"""
    for word, pos, expected in (case.split("/") for case in cases.split()):
        assert lemma(word, pos) == expected
    assert lemma("", "NOUN") == ""
    assert lemma("a\ud83d", "NOUN") == "a?"


def test_a_later_process_needs_no_nltk(installed):
    code = "import sys, tropekit.pipelines.dictionaries as d; print(d.lemma('ran', 'VERB'), 'nltk' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-P", "-c", code], text=True, env=os.environ)
    assert output.split() == ["run", "False"]


def test_senses_are_all_those_of_the_part_of_speech(installed):
    noun, verb = (senses_for(WordNet(), "runs", pos, "Zebras.") for pos in ("NOUN", "VERB"))
    assert (len(noun), len(verb)) == (16, 41)
    assert not {sense["definition"] for sense in noun} & {sense["definition"] for sense in verb}
    assert senses_for(WordNet(), "in", "ADP", "Zebras.") == []
    assert senses_for(WordNet(), "devoured", "NOUN", "Zebras.") == senses_for(WordNet(), "devour", "VERB", "Zebras.")


def test_no_mohx_sentence_is_shown_its_own_example(installed, corpora):
    def examples(word, sentence):
        return [text for sense in senses_for(WordNet(), word, "VERB", sentence) for text in sense["examples"]]

    def likeness(example, sentence):
        matcher = SequenceMatcher(None, example, sentence)
        return matcher.ratio() * sum(block.size for block in matcher.get_matching_blocks()) / len(example)

    everything = kept = 0
    for row in BENCHMARKS["mohx"]["test"]():
        (word,) = (word for word, label in zip(row["words"], row["labels"], strict=True) if label != UNKNOWN)
        sentence = " ".join(row["words"])
        offered, shown = examples(word, "Zebras."), examples(word, sentence)
        own = max(offered, key=lambda text: likeness(text.lower(), sentence.lower()))
        assert own not in shown, sentence
        everything, kept = everything + len(offered) - 1, kept + len(shown)
    assert kept > 0.95 * everything


def test_without_wordnet_only_dmd_stops(failed_downloads, capsys):
    assert [lemma(word, "VERB") for word in ("Soared", "fell")] == ["soared", "fell"]
    assert senses_for(WordNet(), "soared", "VERB", "It soared.") == []
    with pytest.raises(DictionaryError, match=r"nltk\.downloader wordnet"):
        senses_for(WordNet(), "soared", "VERB", "It soared.", required=True)
    assert failed_downloads == ["wordnet"]
    assert capsys.readouterr().err.count("nltk.downloader") == 1


def test_a_users_senses(tmp_path):
    table, mapping = tmp_path / "senses.csv", tmp_path / "senses.json"
    table.write_text(
        "Lemma,pos,definition,examples\nanchor,verb,hold still,anchor a raft|They anchor the deal\nanchor,n,hook,\n"
    )
    mapping.write_text(json.dumps({"Anchor": [{"definition": "hold still", "examples": ["anchor a raft"]}]}))
    for path in (table, str(mapping)):
        found = senses_for(as_dictionary(path), "anchor", "VERB", "They anchor the deal, at last.")
        assert found == [{"definition": "hold still", "examples": ["anchor a raft"]}]
    table.write_text("word,definition\nanchor,hook\n")
    mapping.write_text("[1]")
    for bad, message in [(table, "needs both"), (mapping, "JSON object"), ("wordnett", "'wordnet', 'oxford'")]:
        with pytest.raises(ValueError, match=message):
            as_dictionary(bad)
    assert as_dictionary(False) is None


def test_oxford(monkeypatch):
    monkeypatch.delenv("OXFORD_APP_ID", raising=False)
    with pytest.raises(ValueError, match="OXFORD_APP_ID"):
        as_dictionary("oxford")
    with serving(lambda request: (200, ENTRY) if request.path.endswith("/anchor") else (404, {})) as server:
        for name, value in {"APP_ID": "me", "APP_KEY": "secret", "BASE_URL": server.url}.items():
            monkeypatch.setenv(f"OXFORD_{name}", value)
        oxford = as_dictionary("oxford")
        verb, noun = (senses_for(oxford, "Anchor", pos, "Anchor it.") for pos in ("VERB", "NOUN"))
        assert oxford.senses("a/b?", "") == []
    assert verb == [{"definition": "hold a boat still", "examples": ["we anchored off the reef"]}]
    assert noun == [{"definition": "a ship's hook", "examples": []}]
    assert [request.path for request in server.requests] == ["/v1/entries/en-gb/anchor", "/v1/entries/en-gb/a%2Fb%3F"]
    assert (server.requests[0].headers["app_id"], server.requests[0].headers["app_key"]) == ("me", "secret")


@pytest.mark.parametrize(("answer", "calls"), [((429, {}, {"Retry-After": 0}), 3), ((403, {}), 1), ((200, "<p>"), 1)])
def test_oxford_is_left_alone_after_it_refuses(answer, calls):
    with serving(lambda _: answer) as server:
        oxford = Oxford("me", "secret", server.url)
        for word in ("anchor", "apple"):
            with pytest.raises(DictionaryError, match=server.url):
                oxford.senses(word, "")
    assert len(server.requests) == calls


def test_a_run_with_oxford_leaves_nothing_on_disk(tmp_path, monkeypatch):
    with serving(lambda request: completion("Yes.") if request.body else (200, ENTRY)) as server:
        senses = senses_for(Oxford("me", "secret", server.url), "anchor", "VERB", "Habits anchor us.")
        monkeypatch.setenv("TROPEKIT_CACHE", str(tmp_path))
        llm = OpenAIChat("m", server.url)
        for _ in range(2):
            decide(llm, [Query("Habits anchor us.", 7, 13, "VERB", [], senses)], "dmd")
    assert llm.usage.calls == 4
    assert not list(tmp_path.iterdir())
