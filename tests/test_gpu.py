"""What only a GPU can show. The other tests also run on one if it is there."""

import pytest
import torch

from tropekit import pipeline

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_detection_runs_in_half_precision_and_agrees_with_the_cpu(tiny_melbert):
    texts = ["Prices soared while wages crawled.", "the cat sat " * 100]
    gpu = pipeline("metaphor-detection", tiny_melbert, all_words=True)
    cpu = pipeline("metaphor-detection", tiny_melbert, all_words=True, device="cpu", dtype="float32")
    assert (gpu.device.type, gpu.precision) == ("cuda", "float16")
    for ours, exact in zip(gpu(texts), cpu(texts), strict=True):
        assert [row["score"] for row in ours] == pytest.approx([row["score"] for row in exact], abs=2e-3)


def test_choosing_agrees_with_the_cpu(tiny_components):
    question = {"text": "月亮像小船。", "options": [["月亮", "小船", "弯弯的"], ["小船", "月亮", "明亮"]]}
    gpu = pipeline("metaphor-components", tiny_components)(question)
    cpu = pipeline("metaphor-components", tiny_components, device="cpu", dtype="float32")(question)
    assert [row["score"] for row in gpu] == pytest.approx([row["score"] for row in cpu], abs=2e-3)
