"""`tropekit evaluate` for English, and the scores behind it."""

import json

import numpy as np
import pytest
from loopback import completion, serving

import tropekit
from tropekit.cli import main
from tropekit.corpus.english import from_prefixed
from tropekit.training.detection.evaluation import Evaluation, Gold
from tropekit.training.detection.metric import MetaphorMetric
from tropekit.training.detection.published import published
from tropekit.training.metrics import bootstrap_interval, calibration_error

SENTENCES = ["Prices M_soared , wages M_crawled .", "The cat does n't sit .", "Time M_flies ( she said ) ."]


@pytest.fixture
def labelled_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TROPEKIT_DOWNLOAD_WORDNET", "0")
    path = tmp_path / "gold.tsv"
    path.write_text("\n".join(["sentence", *SENTENCES]))
    return str(path)


def evaluate(capsys, *words):
    assert main(["evaluate", *words]) == 0
    output = capsys.readouterr().out
    return json.loads(output)["results"] if "--json" in words else output


def knows_all_but_flies(request):
    prompt = request.body["messages"][-1]["content"].rpartition("Sentence:")[2]
    return completion("Hmm." if "[[flies]]" in prompt else "Yes." if "ed]]" in prompt else "No.")


def test_the_metric_on_a_worked_case():
    predictions, references = [1, 1, 1, 0, 0, 0, 0, 0], [1, 1, 0, 1, 1, 0, 0, 0]
    scores = MetaphorMetric(keep_in_memory=True).compute(predictions=predictions, references=references)
    expected = {"precision": 2 / 3, "recall": 1 / 2, "f1": 4 / 7, "macro_f1": (4 / 7 + 6 / 9) / 2, "accuracy": 5 / 8}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert scores["f1_low"] < scores["f1"] < scores["f1_high"]


def test_the_interval_is_the_normal_one_and_respects_sentences():
    assert bootstrap_interval([1] * 500 + [0] * 500) == pytest.approx((0.469, 0.531), abs=0.004)
    columns = {"predictions": [1] * 100 + [0] * 100, "references": [1] * 200}
    metric = MetaphorMetric(keep_in_memory=True)
    assert (
        metric.compute(**columns, sentences=np.arange(200) // 20)["f1_low"] < metric.compute(**columns)["f1_low"] - 0.1
    )


def test_calibration_error():
    assert calibration_error([0.25] * 4 + [1.0], [1, 0, 0, 0, 1]) == pytest.approx(0)
    assert calibration_error([0.9, 0.9, 0.1, 0.1], [1, 0, 0, 0]) == pytest.approx((0.4 + 0.1) / 2)


def test_a_sample_is_balanced_and_seeded(labelled_file):
    gold = Gold.load(labelled_file)
    assert gold.sample(4, seed=1).labels.sum() == 2
    assert set(gold.sample(4, seed=1).places) < set(gold.sample(6, seed=1).places)
    assert gold.sample(4, seed=1).places != gold.sample(4, seed=2).places


def test_typed_text_is_scored_on_the_corpus_tokens_and_by_genre(tiny_melbert):
    sentences = [from_prefixed(text) | {"genre": genre} for text, genre in zip(SENTENCES, "aba", strict=True)]
    gold = Gold("mine", None, sentences, [(i, j) for i in range(3) for j in range(len(sentences[i]["words"]))])
    flags_all = tropekit.pipeline("metaphor-detection", tiny_melbert, threshold=0, dtype="float32")
    evaluation = Evaluation(flags_all, gold, typed=True)
    assert "".join(map(str, evaluation.labels)) == "110110" + "111010" + "1101100"
    assert evaluation.predictions[8].question == {"text": "The cat doesn't sit.", "target": [8, 15]}
    assert evaluation.of_model()["genres"] == {
        "a": {"n": 8, "gold": 37.5, "predicted": 100},
        "b": {"n": 5, "gold": 0, "predicted": 80},
    }


def test_the_models_scores_are_those_of_its_rows(tiny_melbert, labelled_file, capsys):
    (result,) = evaluate(capsys, labelled_file, "--model", tiny_melbert, "--dtype", "float32", "--json")
    detect, right = tropekit.pipeline("metaphor-detection", tiny_melbert, dtype="float32", all_words=True), []
    for sentence in map(from_prefixed, SENTENCES):
        rows = detect({"words": sentence["words"]})
        right += [(row["label"] == "metaphor") == label for row, label in zip(rows, sentence["labels"], strict=True)]
    assert (result["n"], result["metaphors"], result["published"]) == (19, 3, [])
    assert result["metrics"]["accuracy"] == pytest.approx(100 * np.mean(right), abs=0.01)


def test_llm_methods_runs_and_unreadable_replies(tiny_melbert, labelled_file, capsys):
    common = [labelled_file, "--limit", "6", "--runs", "2", "--method", "table3"]
    planned = sum(row["calls"] for row in evaluate(capsys, *common, "--dry-run", "--json"))
    with serving(knows_all_but_flies) as server:
        common += ["--model", tiny_melbert, "--llm", "m", "--base-url", server.url, "--dictionary", "none"]
        results = evaluate(capsys, *common, "--unreadable", "wrong", "--json")
        text = evaluate(capsys, *common)
    assert [result["method"] for result in results] == ["zero-shot", "implicit", "explicit", "dmd"]
    for result in results:
        assert [result["metrics"][name] for name in ("accuracy", "precision", "unreadable")] == [83.33, 100, 16.67]
    assert sum(result["usage"]["calls"] for result in results) == len(server.requests) <= planned == 6 * 6 * 2 + 2
    assert results[0]["usage"] == {"calls": 12, "cached": 0, "prompt_tokens": 120, "completion_tokens": 24}
    assert "16.7 ± 0.0" in text and "left to the model; 0 calls" in text


def test_published_figures_are_marked_as_such(tiny_melbert, corpora, capsys):
    text = evaluate(capsys, "mohx-300", "trofi-300", "--model", tiny_melbert, "--limit", "10")
    assert text.count("n = 10 (a sample), 5 metaphorical") == text.count("published: MelBERT") == 2
    assert "not measured here" in text
    assert published("vua18", "dev", "model") == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("mohxx", "neither a file nor"),
        ("mohx --method dmd", "--llm"),
        ("mohx --split dev", "no 'dev' split"),
        ("mohx --extract", "for the Chinese sets"),
        ("similes --typed", "for the English sets"),
        ("mohx similes", "separate commands"),
    ],
)
def test_mistakes_get_one_line(words, message, capsys):
    assert main(["evaluate", *words.split()]) == 1
    assert message in capsys.readouterr().err
