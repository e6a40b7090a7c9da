import json

import pytest

from tropekit.cli import main
from tropekit.corpus import chinese
from tropekit.training.components.evaluation import (
    ERROR_TYPES,
    evaluate,
    longest_options,
    score_choices,
    score_extraction,
    score_similes,
)

RIGHT = ["月亮", "弯弯的小船", "明亮"]
OPTIONS = [RIGHT, RIGHT, ["太阳", "弯弯的小船", "明亮"], ["月亮", "火球", "红红的火一样红"]]
QUESTION = {"text": "月亮像弯弯的小船。", "options": OPTIONS, "answer": 0}
SIMILES = [{"text": "月亮像小船。", "metaphors": [{}]}, {"text": "他像他母。", "metaphors": []}]


def found(tenor, vehicle, score=0.9):
    return {"tenor": tenor, "vehicle": vehicle, "ground": None, "score": score}


@pytest.fixture(autouse=True)
def small_corpora(monkeypatch):
    monkeypatch.setattr(chinese, "read_corpus", lambda name, split: SIMILES if name == "similes" else [QUESTION] * 2)


def test_choices_are_scored_by_component_and_a_twin_of_the_answer_is_right():
    scores = score_choices([QUESTION] * 5, [0, 1, 2, 3, None])
    assert [scores[f"{role}accuracy"] for role in ("", "tenor_", "vehicle_", "ground_")] == [0.4, 0.6, 0.6, 0.6]
    assert [3 * scores[f"errors_{kind}"] for kind in ERROR_TYPES] == [1, 0, 0, 0, 0, 1, 1]
    assert scores["accuracy_low"] < 0.4 < scores["accuracy_high"]
    assert longest_options([QUESTION]) == [3]


def test_extraction_scores_the_best_metaphor_at_half_the_characters():
    predicted = [
        [found("太阳", "火球", 0.6), found("月亮", "弯弯的小船")],
        [found("月光", "小船")],
        [found(None, "船")],
        [],
    ]
    scores = score_extraction([QUESTION] * 4, predicted)
    assert [scores[name] for name in ("pair", "pair_exact", "ground", "any_found")] == [0.5, 0.25, 0, 0.75]


def test_similes_and_literal_sentences_are_scored_apart():
    scores = score_similes(SIMILES * 2, [[found("月亮", "小船")], [], [], []])
    assert (scores["literal_empty"], scores["similes_found"]) == (1, 0.5)


def test_an_llm_gets_no_credit_for_unreadable_replies_and_is_also_asked_blind(tiny_components):
    from tropekit import pipeline

    def llm(messages):
        return "B" if QUESTION["text"] in messages[-1]["content"] else "不知道"

    pipe = pipeline("metaphor-components", tiny_components, llm=llm)
    scores = evaluate(pipe, "nlpcc2024", [QUESTION | {"options": [RIGHT, RIGHT]}])
    assert (scores["accuracy"], scores["accuracy_options_only"]) == (1, 0)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["nlpcc2024"], ["nlpcc2024 (test), n = 2", "95% interval", "T-V-G", "withheld", "longest", "paper's"]),
        (["nlpcc2024", "--extract"], ["extracted exactly"]),
        (["similes"], ["give []", "similes found"]),
    ],
)
def test_the_command_reports(tiny_components, capsys, words, expected):
    assert main(["evaluate", *words, "--model", tiny_components]) == 0
    out = capsys.readouterr().out
    assert [phrase for phrase in expected if phrase not in out] == []


def test_a_split_that_was_trained_on_is_never_scored(tiny_components, tmp_path, capsys):
    from tropekit import MetaphorComponentsModel

    model = MetaphorComponentsModel.from_pretrained(tiny_components)
    stored = {"dataset": "nlpcc2024", "split": "dev, out of fold", "n": 500, "metrics": {"accuracy": 12.5}}
    model.facts = {"data": ["similes", "nlpcc2024"], "results": [stored]}
    model.save_pretrained(tmp_path / "model")
    command = ["--model", str(tmp_path / "model"), "--json", "--split"]
    assert main(["evaluate", "nlpcc2024", *command, "dev"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["results"] == [stored] and "was trained on the dev split" in err
    assert main(["evaluate", "similes", *command, "train"]) == 1
    assert "no out-of-fold results" in capsys.readouterr().err
    assert main(["evaluate", "nlpcc2024", *command, "test"]) == 0
    assert json.loads(capsys.readouterr().out)["results"][0]["n"] == 2
