import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tropekit import MelBertForMetaphorDetection
from tropekit.corpus.words import split_tokens
from tropekit.modeling.engine import choose_precision, tuned
from tropekit.modeling.int8 import Int8Linear, Int8Matrix, Rounded, Rounder, supports_int8
from tropekit.pipelines.batching import inference_batches, token_batches
from tropekit.pipelines.detection import word_vectors
from tropekit.pipelines.detection.scoring import Scorer

needs_int8 = pytest.mark.skipif(not supports_int8(), reason="needs an x86 CPU with AVX2")


@pytest.fixture(scope="module")
def model(tiny_melbert):
    return MelBertForMetaphorDetection.from_pretrained(tiny_melbert)


@torch.no_grad()
def test_equations_one_to_five(model):
    """Worked for "soared", the second word, with nothing but the encoder and the heads' weights."""

    def encode(text):
        return model.encoder(**model.tokenizer(text, return_tensors="pt"), output_hidden_states=True)

    sentence = encode("prices soared .").last_hidden_state[0]
    v_s, v_st, v_t = sentence[0], sentence[2], encode("soared").hidden_states[1][0, 1]
    h_t = torch.cat([model.mip(torch.cat([v_st, v_t])), model.spv(torch.cat([v_s, v_st]))])

    output = Scorer(model)([["prices", "soared", "."]], vectors=True)
    assert output.h_t[1] == pytest.approx(h_t.numpy(), abs=2e-3)
    assert output.scores[1] == pytest.approx(model.classifier(h_t).sigmoid().item(), abs=1e-3)


def test_typed_and_corpus_tokens_give_the_same_pieces(model):
    maker = Scorer(model).maker
    (typed,) = maker.windows(split_tokens("“It’s  sunk--don’t\r\ngo,” she said…"))
    (corpus,) = maker.windows(["‘", "It", "'s", "sunk", "—", "do", "n't", "go", ",", "’", "she", "said", "..."])
    assert typed.ids == corpus.ids


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.sampled_from(["cat", "unbelievable", ",", "don't", "", "x" * 300]), min_size=1, max_size=400))
def test_windows_score_each_token_once_with_context(model, tokens):
    maker = Scorer(model).maker
    windows = list(maker.windows(tokens))
    assert [window.first + i for window in windows for i in range(len(window.words))] == list(range(len(tokens)))
    assert all(len(window.ids) <= maker.size + 2 for window in windows)
    for window in windows:
        own = [piece for word in window.words for piece in word.ids]
        assert window.ids[window.offset : window.offset + len(own)] == own
        assert window is windows[0] or window.offset > 20
        assert window is windows[-1] or len(window.ids) - window.offset - len(own) > 20


@settings(derandomize=True)
@given(st.lists(st.integers(1, 80)), st.integers(1, 200))
def test_batches_hold_each_item_once_within_the_budget(lengths, budget):
    batches = token_batches(lengths, budget)
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * max(lengths[i] for i in batch) <= budget for batch in batches)


def test_only_common_words_reach_the_disk(model, tmp_path, monkeypatch):
    monkeypatch.setattr(word_vectors, "SAVE_AFTER", 1)
    sentence = [["the", "cat", "Zyxwold"]]
    before = Scorer(model, tmp_path / "words")(sentence).scores
    again = Scorer(model, tmp_path / "words")
    assert set(again.word_vectors.rows) == {(model.tokenizer.vocab[word],) for word in ("the", "cat")}
    assert again(sentence).scores == pytest.approx(before, abs=1e-4)
    (tmp_path / "words").write_bytes(b"damaged")
    assert Scorer(model, tmp_path / "words")(sentence).scores == pytest.approx(before, abs=1e-4)


def test_the_word_cache_is_bounded(model, monkeypatch):
    monkeypatch.setattr(word_vectors, "CAPACITY", 4)
    small = Scorer(model)
    for words in (["a", "b", "c"], ["c", "d", "e"], ["f"]):
        assert small([words]).scores == pytest.approx(Scorer(model)([words]).scores, abs=1e-4)
        assert len(small.word_vectors.rows) <= 4


@needs_int8
def test_int8_matches_fp32_forwards_and_backwards_despite_outliers():
    torch.manual_seed(0)
    linear = torch.nn.Linear(64, 48).requires_grad_(False)
    x = torch.randn(40, 64) + 30 * torch.eye(64)[3]
    results = []
    for layer in (linear, Int8Linear(linear, Rounder(x[:20]), backward=True)):
        rows = x.clone().requires_grad_()
        y = layer(rows[None])
        (y * torch.linspace(-1, 1, 48)).sum().backward()
        results.append((y.detach(), rows.grad))
    for exact, rounded in zip(*results, strict=True):
        assert (exact - rounded).norm() / exact.norm() < 0.02


@needs_int8
@pytest.mark.parametrize(("vnni", "top"), [(False, 63), (True, 127)])
@pytest.mark.parametrize("tokens", [1, 15, 300])
def test_both_int8_kernels_give_the_exact_sums(monkeypatch, vnni, top, tokens):
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: vnni)
    torch.manual_seed(0)
    weight = torch.randint(-top, top + 1, (37, 19)).float().index_fill(1, torch.tensor(0), top)
    data = torch.randint(0, 129 if vnni else 256, (tokens, 19), dtype=torch.uint8)  # cannot overflow on any CPU
    product = Int8Matrix(weight).multiply(Rounded(data, torch.ones(tokens, 1)))
    assert torch.equal(product, (data.float() - 128) @ weight.T)


@needs_int8
def test_an_engine_leaves_the_model_exact_and_ignores_the_batch(model):
    before = copy.deepcopy(model.state_dict())
    engine = Scorer(tuned(model, "int8"))
    assert all(torch.equal(weight, before[key]) for key, weight in model.state_dict().items())
    words = ["the", "cat", "sat"]
    alone = engine([words]).scores
    assert engine([words, ["time", "flies"] * 9]).scores[:3] == pytest.approx(alone, abs=1e-6)
    assert alone == pytest.approx(Scorer(model)([words]).scores, abs=0.02)


def test_precision_follows_the_hardware():
    assert choose_precision(None, torch.device("cuda")) == "float16"
    assert choose_precision("auto", torch.device("mps")) == "float32"
    assert choose_precision(torch.float32, torch.device("cpu")) == "float32"
    with pytest.raises(ValueError, match="int4"):
        choose_precision("int4", torch.device("cpu"))


def test_cores_share_out_batches_and_change_no_score(model):
    sentences, before = (
        [["the", "cat", "sat", "on", "mat"][: 1 + n % 5] * 9 for n in range(200)],
        torch.get_num_threads(),
    )
    scores = []
    for cores in (1, 2):
        torch.set_num_threads(cores)
        scores.append(Scorer(model)(sentences).scores)
        with ThreadPoolExecutor(1) as pool:
            assert torch.get_num_threads() == pool.submit(torch.get_num_threads).result() == cores
    torch.set_num_threads(before)
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)


def test_inference_batches_waste_little_on_a_cpu():
    lengths = list(range(3, 60))
    for batch in inference_batches(lengths, torch.device("cpu")):
        assert sum(lengths[batch[-1]] - lengths[index] for index in batch) <= 32
