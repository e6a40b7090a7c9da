import json
import math
import os
import random
import sys
from importlib.util import find_spec

import pytest
import torch
from torch.nn import functional

from tropekit import LinguisticEncoder
from tropekit.cli import main
from tropekit.corpus.banks import chinese_bank
from tropekit.corpus.parses import PARSER, Parse, parse, stored_parse
from tropekit.corpus.passages import located
from tropekit.errors import TropekitError
from tropekit.modeling.linguistic import contrastive_loss
from tropekit.pipelines.components.retrieval import Retriever
from tropekit.training.laida.encoder_data import clauses, load_parses
from tropekit.training.laida.likeness import central_words, feature_matrix, positives, profiles

NOUNS = ["月亮", "小船", "歌声", "天籁", "时间", "流水", "雪花", "白云", "春风", "书籍", "阶梯", "太阳"]
FRAMES = {
    "{}像{}一样弯": (["NN", "P", "NN", "AD", "VA"], [4, 2, 3, 4, 4], ["nsubj", "case", "prep", "advmod", "ROOT"]),
    "{}是{}。": (["NN", "VC", "NN", "PU"], [2, 2, 2, 2], ["nsubj", "cop", "ROOT", "punct"]),
    "{}如同{}": (["NN", "VV", "NN"], [1, 1, 1], ["nsubj", "ROOT", "dobj"]),
    "在{}的{}": (["P", "NN", "DEG", "NN"], [3, 3, 1, 3], ["case", "assmod", "case", "ROOT"]),
}


def random_parse(rng):
    count = rng.randint(1, 25)
    order = rng.sample(range(count), count)
    heads = {word: rng.choice(order[:place] or [word]) for place, word in enumerate(order)}
    return Parse("", rng.choices("NVP", k=count), [heads[word] for word in range(count)], rng.choices("abc", k=count))


def plain_similarity(first, second):
    """Equation 1, word by word."""

    def cell(parse, a, b):
        if not 0 <= b < len(parse.heads):
            return None, None
        if a == b:
            return parse.tags[b], None
        if parse.heads[b] == a:
            return parse.tags[b], ("down", parse.relations[b])
        return (parse.tags[b], ("up", parse.relations[a])) if parse.heads[a] == b else (None, None)

    def centres(parse):
        words = range(len(parse.heads))
        counts = [sum(cell(parse, a, b)[1] is not None for b in words) for a in words]
        return [a for a in words if counts[a] == max(counts)]

    def matches(x, y):
        total = sum(
            math.exp(-(offset**2) / 8) * (one == other)
            for i in centres(x)
            for j in centres(y)
            for offset in range(-25, 26)
            for one, other in zip(cell(x, i, i + offset), cell(y, j, j + offset), strict=True)
        )
        return total / len(centres(x)) / len(centres(y))

    return matches(first, second) / math.sqrt(matches(first, first) * matches(second, second))


@pytest.fixture
def model(tiny_base):
    torch.manual_seed(0)
    model = LinguisticEncoder.from_base(tiny_base, node_size=8, embedding_size=6).eval()
    torch.nn.init.normal_(model.w_lig, std=0.5)
    return model


@pytest.fixture
def stored(tmp_path):
    rng = random.Random(0)
    rows = [
        Parse(frame.format(*rng.sample(NOUNS, 2)), *lists)._asdict()
        for frame, lists in FRAMES.items()
        for _ in range(40)
    ]
    (file := tmp_path / "parses.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return str(file)


def test_similarity_equals_the_plain_version_and_peaks_at_the_sentence_itself():
    rng = random.Random(0)
    parses = [random_parse(rng) for _ in range(16)]
    assert any(len(central_words(feature_matrix(parse, {}))) > 1 for parse in parses)
    similarity = profiles(parses) @ profiles(parses).T
    plain = torch.tensor([[plain_similarity(a, b) for b in parses] for a in parses])
    torch.testing.assert_close(similarity, plain, atol=1e-5, rtol=0)
    assert similarity.argmax(1).tolist() == list(range(16))


def test_one_changed_tag_costs_its_gaussian_weight():
    first = Parse("", ["NN", "VV", "NN"], [1, 1, 1], ["nsubj", "ROOT", "dobj"])
    a, b = profiles([first, first._replace(tags=["PN", "VV", "NN"])])
    assert float(a @ b) == pytest.approx(1 - math.exp(-1 / 8) / (2 * 2 * math.sqrt(2 * math.pi)), abs=1e-5)


def test_positives_are_the_nearest_fifth_of_the_others():
    vectors = functional.normalize(torch.rand(21, 5, generator=torch.Generator().manual_seed(0)))
    mask, similarity = positives(vectors), (vectors @ vectors.T).fill_diagonal_(-1)
    assert mask.sum(1).tolist() == [4] * 21
    assert not mask.diagonal().any()
    assert all(row[kept].min() >= row[~kept].max() for row, kept in zip(similarity, mask, strict=True))


def test_attention_is_equations_2_and_3(model):
    h, mask = torch.randn(2, 5, 8), torch.tensor([[True] * 5, [True] * 3 + [False] * 2])
    found, dropped = model.attend(h, mask), 0
    for sentence, count in enumerate((5, 3)):
        nodes = h[sentence, :count]
        adjacency, messages = torch.sigmoid(nodes @ model.w_lig @ nodes.T), model.gat.lin(nodes)
        a = torch.cat([model.gat.att_dst.flatten(), model.gat.att_src.flatten()])
        for i in range(count):
            linked = [j for j in range(count) if j == i or adjacency[i, j] > model.config.delta]
            scores = torch.stack([a @ torch.cat([messages[i], messages[j]]) for j in linked])
            alpha = functional.leaky_relu(scores, 0.2).softmax(0)
            expected = model.norm((alpha * adjacency[i, linked]) @ messages[linked])
            torch.testing.assert_close(found[sentence, i], expected, atol=1e-4, rtol=1e-4)
            dropped += count - len(linked)
    assert dropped


def test_both_losses_on_a_worked_case():
    embeddings = torch.tensor([[1.0, 0.0], [1.0, 0.0], [0.0, 1.0]])
    labels = torch.tensor([[True, True, False], [False] * 3, [False] * 3])
    sigmoid = 1 / (1 + math.exp(-2))
    assert float(contrastive_loss(embeddings, labels, 0.5, "paper")) == pytest.approx(0.5 - sigmoid, abs=1e-6)
    assert float(contrastive_loss(embeddings, labels, 0.5, "bce")) == pytest.approx(math.log(1 + math.exp(-1)))
    for kind in ("paper", "bce"):
        assert contrastive_loss(embeddings[:1], labels[:1, :1], 0.5, kind) == 0


@pytest.mark.parametrize("loss", ["bce", "paper"])
def test_every_graph_weight_gets_a_gradient_and_bert_none(model, loss):
    model.config.contrastive_loss = loss
    inputs = model.tokenizer([f"{noun}像小船" for noun in NOUNS], padding=True, return_tensors="pt")
    model(**inputs, labels=positives(functional.normalize(torch.rand(12, 4)))).loss.backward()
    for name, weight in model.named_parameters():
        assert weight.grad is None if name.startswith("encoder.") else weight.grad.abs().sum() > 0, name


def test_the_command_trains_from_stored_parses_with_no_parser(tiny_base, stored, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    output = tmp_path / "encoder"
    command = ["train", "encoder", "--data", stored, "--base", tiny_base, "--epochs", "6", "-o", str(output)]
    assert main([*command, "--batch-size", "4"]) == 1
    assert "at least 6" in capsys.readouterr().err
    assert main([*command, "--batch-size", "24"]) == 0
    assert "gat - bert: " in capsys.readouterr().out

    model = LinguisticEncoder.from_pretrained(output)
    metrics = model.facts["results"][0]["metrics"]
    assert metrics["gat_similarity"] >= metrics["bert_similarity"] > metrics["random_similarity"]
    assert str(tmp_path) not in json.dumps(model.facts)
    assert model.facts["command"].endswith("--epochs 6 -o encoder --batch-size 24")
    torch.manual_seed(0)
    assert (model.w_lig - LinguisticEncoder.from_base(tiny_base).w_lig).abs().mean() > 1e-3
    assert len(model.index) == len(chinese_bank())
    assert Retriever(model).nearest([chinese_bank()[0]["text"]])[0][0]["distance"] < 1e-3
    with pytest.raises(TropekitError, match="spacy download"):
        parse(["月亮像小船"])


def test_splits_share_no_sentence(stored):
    splits = load_parses([stored, stored], PARSER, 50, None, seed=0)
    texts = [parse.text for parses in splits.values() for parse in parses]
    assert len(texts) == len(set(texts)) > 100
    with pytest.raises(ValueError, match="too few"):
        load_parses([stored], PARSER, 3, None, seed=0)


def test_bad_settings_and_parses_are_refused(tiny_base):
    with pytest.raises(ValueError, match="delta"):
        LinguisticEncoder.from_base(tiny_base, delta=1.0)
    with pytest.raises(ValueError, match="count from 0"):
        stored_parse({"text": "云像船", "tags": ["N", "V"], "heads": [2, 0], "relations": ["a", "b"]})


def test_a_passage_is_cut_to_its_metaphors_clauses():
    text = "天黑了 那阵风啊 像一把梳子，梳过麦田。"
    metaphors = [located(text, "风", "梳子", None), located(text, "风", "手", None)]
    assert list(clauses({"id": 0, "text": text, "metaphors": metaphors})) == ["那阵风啊，像一把梳子"]


@pytest.mark.skipif(not (os.environ.get("TROPEKIT_PARSER") or find_spec(PARSER)), reason="no Chinese parser")
def test_the_real_parser_finds_like_sentences_alike():
    parses = parse(
        ["我们今天去学校。", "他们明天去公园。", "啊，多么蓝的天空"], os.environ.get("TROPEKIT_PARSER") or PARSER
    )
    assert [stored_parse(one._asdict()) for one in parses] == parses
    first, alike, unlike = profiles(parses)
    assert first @ alike > first @ unlike
