import json

import numpy as np
import pytest
import torch

from tropekit import ExampleIndex, LinguisticEncoder
from tropekit.corpus.passages import located
from tropekit.errors import CheckpointError
from tropekit.pipelines.components import retrieval
from tropekit.pipelines.components.retrieval import Embedder, Retriever, build_bank

NOUNS = ["月亮", "小船", "歌声", "天籁", "时间", "流水", "雪花", "白云", "春风", "书籍"]
ROWS = [{"text": f"{a}像{b}。", "tenor": a, "vehicle": b, "ground": None} for a in NOUNS[:5] for b in NOUNS[5:]]
TEXTS = [row["text"] for row in ROWS]


@pytest.fixture(scope="module")
def encoder(tiny_base):
    torch.manual_seed(0)
    encoder = LinguisticEncoder.from_base(tiny_base, node_size=16, embedding_size=16).eval()
    encoder.index = build_bank(encoder, ROWS)
    return encoder


def texts_of(found):
    return [[example["text"] for example in examples] for examples in found]


@pytest.mark.parametrize("mode", ["gat", "bert"])
def test_neighbours_are_the_nearest_whatever_the_batch(encoder, mode):
    query, embed, retriever = "太阳是火球", Embedder(encoder), Retriever(encoder, mode=mode)
    distances = ((embed(TEXTS, mode) - embed([query], mode)) ** 2).sum(1)
    [found] = retriever.nearest([query])
    assert texts_of([found]) == [[TEXTS[index] for index in distances.argsort()[:3]]]
    assert [example["distance"] for example in found] == pytest.approx(np.sort(distances)[:3], rel=0.02)
    assert list(json.loads(json.dumps(found))[0]) == ["text", "tenor", "vehicle", "ground", "distance"]
    assert texts_of(retriever.nearest(["我们今去学校了，很好。", query]))[1:] == texts_of([found])


@pytest.mark.parametrize("mode", ["gat", "bert", "random", "fixed"])
def test_a_question_never_gets_its_own_passage(encoder, mode):
    own = "她的歌声如同天籁 时间是流水 雪花像白云一样"
    windows = [own, *(f"{noun}很好，时间是流水，雪花像白云" for noun in NOUNS), "时间是流水"]
    metaphors = [located(own, "时间", "流水", None), located(own, "雪花", "白云", None)]
    bank = build_bank(encoder, [*({"text": text, "metaphors": metaphors} for text in windows), *ROWS[:3]])
    retriever = Retriever(encoder, bank, mode)
    assert sorted(texts_of(retriever.nearest([own], k=5, exclude_own=True))[0]) == sorted(TEXTS[:3])
    assert len(set(texts_of(retriever.nearest([own], k=5))[0])) == 5


def test_the_baselines_that_measure_nothing(encoder):
    drawn = texts_of(Retriever(encoder, mode="random").nearest(TEXTS))
    assert len(set(map(tuple, drawn))) > 20
    assert texts_of(Retriever(encoder, mode="random").nearest(TEXTS[::-1])) == drawn[::-1]
    assert texts_of(Retriever(encoder, mode="fixed").nearest(TEXTS[-2:])) == [TEXTS[:3]] * 2
    assert Retriever(None, mode="none").nearest(TEXTS[:2]) == [[], []]


def test_awkward_texts(encoder):
    found = Retriever(encoder).nearest(["月亮像小船，" * 200_000, "", " \n", "\ud800😀", "a" * 5000])
    assert [len(examples) for examples in found] == [3] * 5
    assert Retriever(encoder).nearest([]) == []
    assert len(Retriever(encoder).nearest(TEXTS[:1], k=100)[0]) == len(ROWS)


def test_a_bank_loads_from_a_folder_and_must_be_the_encoders_own(encoder, tiny_base, tmp_path):
    encoder.index.save_pretrained(folder := tmp_path / "bank")
    assert Retriever(encoder, folder).nearest(TEXTS) == Retriever(encoder).nearest(TEXTS)
    other = LinguisticEncoder.from_base(tiny_base)
    with pytest.raises(CheckpointError, match="another encoder"):
        Retriever(other, folder).nearest(TEXTS)
    with pytest.raises(ValueError, match="no bank"):
        Retriever(other).nearest(TEXTS)
    english = ExampleIndex.build(np.ones((1, 4)), [{"text": "a", "label": "literal"}], "x")
    with pytest.raises(ValueError, match="not a bank of Chinese"):
        Retriever(encoder, english, "fixed").nearest(TEXTS)
    with pytest.raises(ValueError, match="Unknown retrieval mode"):
        Retriever(encoder, mode="far")
    with pytest.raises(ValueError, match="nothing to index"):
        build_bank(encoder, [{"text": "下雨了", "metaphors": []}])


def test_cmdag_is_built_once_for_each_mode(encoder, monkeypatch):
    reads = []
    monkeypatch.setattr(retrieval, "read_corpus", lambda *names: reads.append(names) or ROWS)
    for mode in ("gat", "bert", "gat", "bert"):
        assert Retriever(encoder, "cmdag", mode).nearest(TEXTS[:1])[0][0]["text"] == TEXTS[0]
    assert reads == [("cmdag", "train")] * 2
