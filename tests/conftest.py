"""Tiny random models, so that tests need no download."""

import string

import pytest

HAN = "月亮像小船一样弯的明她歌声如同天籁是时间流水雪花白云棉糖春风母手温柔书籍"
HAN += "阶梯人类进步我们今去学校了很好大山河星眼睛太阳火球红似在有不他心，。！？、"
ENGLISH = "the a in of and prices soared while wages crawled she he it was is do n t s cat sat on mat time flies"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TROPEKIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("TROPEKIT_DOWNLOAD_WORDNET", "0")
        yield


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    """The folder of a random three-layer BERT that reads English letters and a little Chinese."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = string.ascii_letters + string.digits
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = [*special, *letters, *(f"##{c}" for c in letters), *string.punctuation, *ENGLISH.split(), *HAN]
    vocab = {piece: index for index, piece in enumerate(dict.fromkeys(pieces))}
    folder = tmp_path_factory.mktemp("tiny-base")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 64}
    BertModel(BertConfig(vocab_size=len(vocab), initializer_range=0.1, **sizes)).save_pretrained(folder)
    BertTokenizer(vocab=vocab, do_lower_case=False).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_melbert(tiny_base, tmp_path_factory):
    """The folder of an untrained MelBERT, with an index of a few starter examples."""
    import torch

    from tropekit import MelBertForMetaphorDetection
    from tropekit.corpus.banks import english_bank
    from tropekit.modeling.engine import tuned
    from tropekit.pipelines.detection.datastore import build_datastore
    from tropekit.pipelines.detection.scoring import Scorer

    torch.manual_seed(0)
    model = MelBertForMetaphorDetection.from_base(tiny_base, frozen_layers=1, head_size=16).eval()
    model.classifier.bias.data.zero_()
    model.index = build_datastore(Scorer(tuned(model, "float32")), english_bank()[:60], data=["english-bank"])
    folder = tmp_path_factory.mktemp("models") / "melbert"
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def corpora():
    """Skips a test when the public corpora are not at hand."""
    import os

    if not os.environ.get("TROPEKIT_DATA"):
        pytest.skip("TROPEKIT_DATA is not set")


@pytest.fixture(scope="session")
def tiny_components(tiny_base, tmp_path_factory):
    """The folder of an untrained components model, with a retriever over a few starter examples."""
    import torch

    from tropekit import LinguisticEncoder, MetaphorComponentsModel
    from tropekit.corpus.banks import chinese_bank
    from tropekit.pipelines.components.retrieval import build_bank

    torch.manual_seed(0)
    model = MetaphorComponentsModel.from_base(tiny_base, frozen_layers=1, pointer_size=8, threshold=0.0).eval()
    retriever = LinguisticEncoder.from_base(tiny_base).eval()
    retriever.index = build_bank(retriever, chinese_bank()[:20], data=["chinese-bank"])
    model.retriever = retriever
    folder = tmp_path_factory.mktemp("models") / "components"
    model.save_pretrained(folder)
    return str(folder)
