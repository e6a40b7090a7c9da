import random
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import pytest
import torch
from accelerate import Accelerator

from tropekit import ExampleIndex, MelBertForMetaphorDetection, MetaphorComponentsModel, pipeline
from tropekit.cli import main
from tropekit.cli.train import add_arguments
from tropekit.cli.train_bundled import commands
from tropekit.corpus import banks, unlabelled
from tropekit.corpus.english import UNKNOWN, labelled
from tropekit.corpus.triples import Triple
from tropekit.modeling.engine import layer_stack
from tropekit.modeling.melbert import POS_TAGS
from tropekit.pipelines.components.reader import Reader
from tropekit.pipelines.detection.scoring import Scorer
from tropekit.training.components.data import Lesson, question
from tropekit.training.components.heads import fit_components, fit_judge
from tropekit.training.detection.calibration import best_threshold, calibrate, sigmoid
from tropekit.training.detection.correcting import anchor, learn_rules
from tropekit.training.detection.data import has_seen, split_off
from tropekit.training.detection.decision import set_decision_rule
from tropekit.training.frozen import remembered
from tropekit.training.loop import Schedule, fit

WORDS = ["the", "cat", "sat", "on", "mat", "soared", "in", "time"]


def write_conll(path, metaphors, count=150):
    rng = random.Random(0)
    sentences = (rng.choices(WORDS, k=6) for _ in range(count))
    tagged = ("".join(f"{w}\t{'B-METAPHOR' if w in metaphors else 'O'}\n" for w in words) for words in sentences)
    path.write_text("\n".join(tagged))
    return str(path)


def flagged(folder):
    return [row["word"] for row in pipeline("metaphor-detection", folder)("the cat soared in time on mat")]


class Line(torch.nn.Module):
    """Fits y = 3x, and can be made to fail at a given step."""

    def __init__(self, fail_at=None):
        super().__init__()
        self.slope, self.calls, self.fail_at = torch.nn.Parameter(torch.zeros(1)), 0, fail_at

    def forward(self, x):
        self.calls, x = self.calls + 1, x.to(self.slope.device)
        if self.calls == self.fail_at:
            raise KeyboardInterrupt
        self.loss = (torch.nn.functional.dropout(self.slope * x, 0.2) - 3 * x).square().mean()
        return self


def fit_line(model, output, score=None, epochs=3, origin=None):
    schedule = Schedule(epochs=epochs, learning_rate=0.2, batch_size=2, average=0.3, checkpoint_seconds=0)
    fit(
        model,
        range(10),
        [1] * 10,
        lambda xs: {"x": torch.tensor(xs) / 5},
        schedule,
        output,
        Accelerator(),
        score,
        origin,
    )
    return model.slope.item()


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        fit_line(Line(fail_at=8), tmp_path / "broken")
    with pytest.raises(ValueError, match="other data or settings"):
        fit_line(Line(), tmp_path / "broken", epochs=4)
    with pytest.raises(ValueError, match="other data or settings"):
        fit_line(Line(), tmp_path / "broken", origin="other weights")
    resumed = Line()
    assert fit_line(resumed, tmp_path / "broken") == fit_line(Line(), tmp_path / "whole")
    assert resumed.calls == 15 - 7


def test_the_best_epoch_is_kept(tmp_path):
    model, seen = Line(), []

    def score():
        seen.append(model.slope.item())
        return [0.1, 0.9, 0.5][len(seen) - 1]

    assert fit_line(model, tmp_path / "run", score) == seen[1] != seen[2]


def test_calibration_recovers_the_true_curve():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 4, 20_000)
    truth = sigmoid(0.5 * logits - 1)
    labels = (rng.random(len(logits)) < truth).astype(int)
    assert calibrate(logits, labels) == pytest.approx((0.5, -1), abs=0.05)
    threshold, f1 = best_threshold(truth, labels)
    assert threshold == pytest.approx(f1 / 2, abs=0.06)  # the optimum for calibrated scores
    assert abs((truth >= threshold).sum() - labels.sum()) < abs((truth >= f1 / 2).sum() - labels.sum())


@pytest.mark.parametrize("method", [[], ["--full", "--frozen-layers", "0"]], ids=["lora", "full"])
def test_training_learns_and_can_be_corrected(tiny_base, tmp_path, method):
    quick = ["--learning-rate", "0.01", "--batch-tokens", "120"]
    data, first, second = write_conll(tmp_path / "a.conll", {"soared", "in"}), tmp_path / "first", tmp_path / "second"
    assert main(["train", "melbert", "--base", tiny_base, "--data", data, "-o", str(first), *quick, *method]) == 0
    assert flagged(first) == ["soared", "in"]
    assert not (tmp_path / "first.checkpoint").exists()

    data = write_conll(tmp_path / "b.conll", {"soared"})
    assert main(["train", "melbert", "--from", str(first), "--data", data, "-o", str(second), *quick]) == 0
    assert flagged(second) == ["soared"]
    model = MelBertForMetaphorDetection.from_pretrained(second)
    assert model.index.encoder == model.fingerprint
    assert model.facts["data"] == ["a.conll", "b.conll"]


def test_a_student_learns_from_its_teacher(tiny_base, tiny_melbert, tmp_path):
    data = write_conll(tmp_path / "a.conll", {"soared"})
    arguments = ["--base", tiny_base, "--teacher", tiny_melbert, "--data", data, "--learning-rate", "0.01"]
    assert main(["train", "melbert", *arguments, "--batch-tokens", "120", "-o", str(tmp_path / "student")]) == 0
    assert flagged(tmp_path / "student") == ["soared"]


def test_plain_text_passes_on_what_the_labels_do_not_say(tiny_base, tmp_path, capsys):
    def train(name, *arguments):
        quick = ["--learning-rate", "0.01", "--batch-tokens", "120", "-o", str(tmp_path / name)]
        return main(["train", "melbert", *map(str, arguments), *quick])

    rng, text, few = random.Random(1), tmp_path / "text.txt", tmp_path / "few.conll"
    text.write_text("\n\n".join(" ".join(rng.choices(WORDS, k=6)) for _ in range(150)))
    few.write_text("the\tO\ncat\tO\n")
    data = write_conll(tmp_path / "a.conll", {"soared"})
    assert train("teacher", "--base", tiny_base, "--data", data) == 0
    student = ["--base", tiny_base, "--layers", 2, "--data", few, "--dev", data, "--unlabelled", text]
    assert train("student", *student) == 1
    assert "needs a --teacher" in capsys.readouterr().err
    student += ["--teacher", tmp_path / "teacher"]
    assert train("student", *student, "--unlabelled-limit", 140) == 0
    assert MelBertForMetaphorDetection.from_pretrained(tmp_path / "student").facts["settings"]["sentences"] == 141
    assert flagged(tmp_path / "student") == ["soared"]
    assert MelBertForMetaphorDetection.from_pretrained(tmp_path / "student").encoder.config.num_hidden_layers == 2


def test_ratings_label_only_their_words_and_only_when_asked_for(monkeypatch):
    rated, other = ["Prices", "soared", "in", "May"], ["The", "cat", "sat"]
    monkeypatch.setattr(unlabelled, "_mix", lambda: [rated, other])
    monkeypatch.setattr(banks, "_read", lambda _: [{"sentence": banks.sentence_key(rated), "ratings": "1:9 2:0"}])

    def labels(name):
        return [sentence["labels"] for sentence in unlabelled.load_unlabelled([name], print)]

    assert labels("nltk-mix-rated") == [[UNKNOWN, 0.95, 0.05, UNKNOWN], [UNKNOWN] * 3]
    assert labels("nltk-mix") == [[UNKNOWN] * 4, [UNKNOWN] * 3]


def test_the_bundled_ratings_are_chances_under_keys_that_stay_the_same():
    ratings = banks.english_ratings()
    assert all(0 < chance < 1 and place >= 0 for row in ratings.values() for place, chance in row.items())
    assert ratings[banks.sentence_key(["It", "all", "went", "very", "well", "."])][2] > 0.5


def test_a_delta_with_fewer_layers_loads_as_it_was_saved(tiny_base, tmp_path, monkeypatch):
    model = MelBertForMetaphorDetection.from_base(tiny_base).eval()
    layers = [f"encoder.encoder.layer.{layer}.attention.self.value" for layer in range(3)]
    shapes = {"lora_A": (2, 32), "lora_B": (32, 2)}
    model.merge_lora({f"{layer}.{side}": torch.randn(shape) for layer in layers for side, shape in shapes.items()})
    whole = model.fingerprint
    model.keep_layers(2)
    monkeypatch.chdir(Path(tiny_base).parent)
    model.config.base_model = Path(tiny_base).name  # an absolute path would be saved merged
    model.save_pretrained(tmp_path / "model")
    loaded = MelBertForMetaphorDetection.from_pretrained(tmp_path / "model")
    assert loaded.config.is_delta and len(loaded.lora) == 4 and loaded.lora_rank == 2
    assert loaded.fingerprint == model.fingerprint != whole
    assert Scorer(loaded)([WORDS]).logits == pytest.approx(Scorer(model)([WORDS]).logits, abs=1e-5)
    with pytest.raises(ValueError, match="has 2 layers"):
        loaded.keep_layers(3)


def test_frozen_layers_read_each_sentence_once(tiny_melbert):
    model = MelBertForMetaphorDetection.from_pretrained(tiny_melbert)
    scorer, sentences, names = Scorer(model), [WORDS, WORDS[:3]], list(model.state_dict())
    exact, calls = scorer(sentences).logits, []
    layer_stack(model.encoder)[1].register_forward_hook(lambda *_: calls.append(1))
    with remembered(model.encoder, 2):
        assert scorer(sentences).logits == pytest.approx(exact, abs=2e-3)
        assert scorer(sentences).logits == pytest.approx(exact, abs=2e-3)
        assert scorer(sentences[1:]).logits == pytest.approx(exact[-3:], abs=2e-3)
    assert len(calls) == 1
    assert list(model.state_dict()) == names


def test_bundled_stages_run_in_order_and_only_once(tmp_path):
    def planned():
        add_arguments(parser := ArgumentParser())
        return [parser.parse_args(words).output.name for words in commands("fast", Path("out"), tmp_path / "a b")]

    later = ["small", "large", "five", "three", "pupil", "out"]
    assert planned() == ["base", *later]
    (tmp_path / "a b/base").mkdir(parents=True)
    (tmp_path / "a b/base/config.json").touch()
    assert planned() == later


@pytest.mark.parametrize("seed", range(20))
def test_sentences_of_no_document_are_not_held_out_as_one(seed):
    named = [labelled(["a", str(n)], [0, 1], doc=f"text {n}") for n in range(10)]
    loose = [labelled(["b", str(n)], [0, 1]) for n in range(190)]
    assert list(map(len, split_off(named + loose, seed))) == [180, 20]


def test_the_lexicon_learns_spellings_and_stems_from_other_documents(tiny_melbert):
    def texts(doc, verb):
        return [labelled(["the", "cat", verb], [0, 0, 1], doc=doc), labelled(["the", "cat", "sat"], [0, 0, 0], doc=doc)]

    def gain(dev_doc):
        model = MelBertForMetaphorDetection.from_pretrained(tiny_melbert)
        model.classifier.weight.data.zero_()
        set_decision_rule(model, Scorer(model), texts("a", "soared") * 30, texts(dev_doc, "soars") * 30)
        soaring, unseen = Scorer(model)([["soaring"], ["crawled"]]).logits
        return soaring - unseen

    assert gain("b") > 1
    assert gain("a") == 0


def test_anchoring_leaves_corrected_words_free(tiny_melbert):
    model = MelBertForMetaphorDetection.from_pretrained(tiny_melbert)
    model.config.threshold = 1.0
    (sentence,) = anchor(Scorer(model), [labelled(["in", "cat", "In"], [1, UNKNOWN, UNKNOWN], ["ADP", "NOUN", "ADP"])])
    held = Scorer(model)([sentence["words"]]).scores[1]
    assert sentence["labels"] == [1, pytest.approx(held, abs=1e-3), UNKNOWN]


@pytest.mark.parametrize(
    ("logit", "labels", "earlier", "rules"),
    [
        (4, [0] * 8, {}, {"ADP": 0}),
        (-4, [1] * 8, {}, {"ADP": 1}),
        (0.5, [0] * 8, {}, {}),  # only unsure words were overturned
        (4, [0] * 7 + [1], {}, {}),  # not unanimous
        (4, [0] + [UNKNOWN] * 7, {}, {}),  # all about one word
        (4, [0] * 8, {"ADP": 0, "DET": 0}, {"ADP": 0, "DET": 0}),
        (4, [0, 1] * 4, {"ADP": 0}, {}),
    ],
)
def test_only_clear_corrections_become_rules(tiny_melbert, logit, labels, earlier, rules):
    model = MelBertForMetaphorDetection.from_pretrained(tiny_melbert, rules=earlier)
    model.classifier.weight.data.zero_()
    model.classifier.bias.data.fill_(logit)
    model.tagger.bias.data[POS_TAGS.index("ADP")] = 100
    assert learn_rules(Scorer(model), [labelled(WORDS, labels)] * 30) == rules


def test_a_rule_is_saved_and_touches_only_its_part_of_speech(tiny_melbert, tmp_path):
    before = pipeline("metaphor-detection", tiny_melbert, all_words=True)(" ".join(WORDS))
    tag = before[0]["pos"]
    MelBertForMetaphorDetection.from_pretrained(tiny_melbert, rules={tag: 0}).save_pretrained(tmp_path / "ruled")
    after = pipeline("metaphor-detection", tmp_path / "ruled", all_words=True)(" ".join(WORDS))
    assert {row["pos"] for row in before} > {tag}
    assert [row["score"] for row in after] == [0 if row["pos"] == tag else row["score"] for row in before]


@pytest.mark.parametrize(("data", "message"), [("mohx", "test set"), ("missing.csv", "neither a file")])
def test_unusable_data_is_refused(tmp_path, capsys, data, message):
    assert main(["train", "melbert", "--data", data, "-o", str(tmp_path / "model")]) == 1
    assert message in capsys.readouterr().err


def test_sets_that_a_model_has_seen_are_known():
    facts = {"data": ["vua20"], "results": [{"dataset": "mine.csv+english-dev"}]}
    assert has_seen(facts, "vua18", "dev") and has_seen(facts, "work/mine.csv", None)
    assert not has_seen(facts, "vua18", "test") and not has_seen(facts, "other.csv", None)


def test_index_command(tiny_melbert, tiny_components, tmp_path):
    data = write_conll(tmp_path / "a.conll", {"soared"}, count=5)
    assert main(["index", data, "--model", tiny_melbert, "-o", str(tmp_path / "english")]) == 0
    assert len(ExampleIndex.from_pretrained(tmp_path / "english")) == 30
    (tmp_path / "zh.csv").write_text("text,tenor,vehicle,ground\n月亮像小船。,月亮,小船,弯\n", encoding="utf-8")
    assert main(["index", str(tmp_path / "zh.csv"), "--model", tiny_components, "-o", str(tmp_path / "chinese")]) == 0
    rows = pipeline("metaphor-components", tiny_components)("雪花像糖。", explain=True, examples=tmp_path / "chinese")
    assert [example["vehicle"] for example in rows[0]["explanation"]["examples"]] == ["小船"]


def test_both_heads_learn(tiny_base, tmp_path):
    torch.manual_seed(0)
    answer, swapped = Triple("月亮", "小船", "弯弯的"), Triple("小船", "月亮", "明亮")
    text, literal = "月亮像小船一样弯弯的。", "我们今天去学校了。"
    model = MetaphorComponentsModel.from_base(tiny_base, pointer_size=8)
    schedule = Schedule(epochs=40, learning_rate=0.01)
    fit_components(
        model, [question(text, answer, [swapped]), Lesson(literal, [])], schedule, 4, tmp_path, Accelerator()
    )
    (found,), (nothing,) = Reader(model).find([text, literal])
    assert (found.triple(text), found.score > 0.5 > nothing.score) == (answer, True)
    assert Reader(model).choose([text], [[swapped, answer]])[0][1] > 0.9


def test_a_reworded_answer_is_found_in_its_text():
    lesson = question("友谊如同沙漠中的珍贵雪花。", Triple("友情", "沙漠中的雪花", "稀有"), [])
    (metaphor,) = lesson.metaphors
    assert (metaphor["vehicle_span"], metaphor["ground_span"]) == ([4, 12], None)


def test_the_judge_trusts_the_clue_that_tells():
    rng = np.random.default_rng(0)
    tables = [rng.normal(size=(size, 2)).astype(np.float32) for size in rng.integers(2, 5, 200)]
    for table in tables:
        table[0, 1] += 3
    noise, telling = fit_judge(tables)
    assert telling > 5 * abs(noise)


def test_components_command_reports_out_of_fold(tiny_base, tiny_components, tmp_path):
    data = ["--pretrain", "chinese-bank", "--data", "chinese-bank", "--limit", "24", "--folds", "2", "--epochs", "1"]
    models = ["--base", tiny_base, "--retriever", f"{tiny_components}/retriever"]
    assert main(["train", "components", *data, *models, "-o", str(tmp_path / "model")]) == 0
    model = MetaphorComponentsModel.from_pretrained(tmp_path / "model")
    (result,) = model.facts["results"]
    assert "out of fold" in result["split"]
    assert 0 < result["n"] <= 24
    assert model.judge[1:].any()
    assert model.retriever.index is not None

    def adapted(*more):
        start = ["--from", str(tmp_path / "model"), "-o", str(tmp_path / "more")]
        assert main(["train", "components", *data, *more, *start]) == 0
        return MetaphorComponentsModel.from_pretrained(tmp_path / "more")

    on_new_data = adapted("--data", "chinese-questions")
    assert on_new_data.facts["results"] and torch.equal(on_new_data.judge, model.judge)
    assert not adapted().facts["results"]
