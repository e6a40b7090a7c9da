"""What the two pipelines share: keywords, forms of input, threads, and registration with transformers."""

import gc
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from huggingface_hub import constants
from loopback_hub import TOKEN, serving
from tiny_llm import save_tiny_llm

from tropekit import LinguisticEncoder, pipeline
from tropekit.cli import main
from tropekit.corpus.questions import Question, write_questions
from tropekit.corpus.triples import Triple
from tropekit.errors import CheckpointError
from tropekit.pipelines.components.laida import as_chooser

TARGET = {"text": "Prices soared.", "target": "soared"}
OPTIONS = [["月亮", "小船", "弯弯的"], ["小船", "月亮", "明亮"]]
QUESTION = {"text": "月亮像小船一样弯弯的。", "options": OPTIONS}


@pytest.fixture(scope="module")
def detect(tiny_melbert):
    return pipeline("metaphor-detection", tiny_melbert, dictionary=False)


@pytest.fixture(scope="module")
def components(tiny_components):
    return pipeline("metaphor-components", tiny_components)


def test_token_and_cache_reach_examples_llms_and_adapters(detect, tiny_base, tiny_components, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serving(tmp_path / "first") as hub:
        for name, folder in (("me/base", tiny_base), ("me/llm", save_tiny_llm(tmp_path / "llm"))):
            hub.repos[hub.add(name, folder)].private = True
        detect.model.index.push_to_hub("me/index")
        LinguisticEncoder.from_base("me/base").eval().save_pretrained("encoder")
        triples = [Triple(*option) for option in OPTIONS]
        write_questions(tmp_path / "questions", [Question(QUESTION["text"], triples, 0, triples[:1], "rules")], {})
        stage = "laida-finetune --base me/llm --questions questions --retriever encoder --rank 1 --epochs 1"
        assert main(["train", *stage.split(), "-o", "adapter", "--push-to-hub", "me/adapter"]) == 0

        monkeypatch.setenv("HF_TOKEN", "someone-else")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "unused"))
        for offline in (False, True):
            hub.requests.clear()
            access = {"token": TOKEN, "cache_dir": tmp_path / "cache", "local_files_only": offline}
            asking = pipeline("metaphor-detection", detect.model, examples="me/index", llm="me/llm", **access)
            assert asking(TARGET, method="implicit", num_examples=1)[0]["explanation"]["examples"]
            choosing = pipeline("metaphor-components", tiny_components, **access)
            assert choosing(QUESTION, llm="me/adapter")[0]["decided_by"] == "llm"
            assert bool(hub.requests) != offline
        assert not list((tmp_path / "unused").glob("*/snapshots/*/*"))


@pytest.mark.parametrize("examples", ["vua-18", "./no/such/folder", __file__, ["a text"], np.eye(2)])
def test_bad_examples_fail_at_construction(detect, components, examples):
    for pipe in (detect, components):
        with pytest.raises(ValueError, match=f"examples must be '{pipe.corpus}'"):
            pipeline(pipe.task, pipe.model, examples=examples)


def test_other_bad_values_fail_at_construction(detect, components, tmp_path):
    with pytest.raises(CheckpointError, match="holds no index"):
        pipeline(detect.task, detect.model, examples=tmp_path)
    with pytest.raises(ValueError, match="dictionary must be"):
        pipeline(detect.task, detect.model, dictionary="wordnt")
    with pytest.raises(ValueError, match="Unknown retrieval mode"):
        pipeline(components.task, components.model, retrieval="far")
    with pytest.raises(CheckpointError, match="no folder"):
        pipeline(detect.task, tmp_path.relative_to(tmp_path.parent))


def test_check_covers_the_target(detect):
    with pytest.raises(ValueError, match="'sank'"):
        detect.check(TARGET | {"target": "sank"})


def test_an_llm_cannot_flag_a_target_in_another_script(detect):
    inputs = [{"text": "the цены rose", "target": target} for target in ("цены", "rose")]
    results = detect(inputs, llm=lambda messages: "Yes.", method="zero-shot")
    assert [(row["label"], row["decided_by"]) for (row,) in results] == [("literal", "model"), ("metaphor", "judge")]


def test_arrays_stand_for_lists_and_a_table_is_refused(detect, components):
    import pandas as pd

    assert detect(TARGET | {"target": np.array([7, 13])}) == detect(TARGET)
    (row,) = detect({"words": np.array(["time", "flies"]), "target": np.int64(1)})
    assert type(row["word"]) is str
    nested = np.empty(2, object)  # as pandas reads a Parquet column
    nested[:] = [np.array(option) for option in OPTIONS]
    assert components(QUESTION | {"options": nested}) == components(QUESTION)
    with pytest.raises(ValueError, match="one column"):
        list(detect(pd.DataFrame([TARGET])))


def test_threads_each_get_their_own_llm(detect):
    def ask(reply):
        return detect(TARGET, llm=lambda messages: reply, method="zero-shot")[0]["label"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, ["Yes.", "No."] * 10)) == ["metaphor", "literal"] * 10


def second_option(messages):
    return "B"


def test_a_used_chooser_pickles_with_its_pipeline(components):
    pipe = pipeline(components.task, components.model, llm=as_chooser(second_option))
    rows = pipe(QUESTION)
    assert pickle.loads(pickle.dumps(pipe))(QUESTION) == rows


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forking saves loading torch for each import")
def test_whatever_first_imports_transformers_the_models_and_tasks_are_registered():
    script = """
import os, sys, torch, tropekit
assert "transformers" not in sys.modules
for statement in ("import peft", "import evaluate", "import tropekit.modeling.public"):
    if not os.fork():
        exec(statement)
        from transformers import AutoConfig, AutoModel, pipelines
        assert "metaphor-detection" in pipelines.get_supported_tasks(), statement
        assert type(AutoConfig.for_model("melbert")) in AutoModel._model_mapping, statement
        os._exit(0)
    assert os.wait()[1] == 0, statement
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("collecting", [False, True])
def test_the_garbage_collector_is_left_as_it_was(detect, collecting):
    (gc.enable if collecting else gc.disable)()
    next(detect(iter(["Prices soared.", "Time flies."])))
    with pytest.raises(ValueError, match="absent"):
        detect({"text": "Prices soared.", "target": "absent"})
    assert gc.isenabled() == collecting
    gc.enable()
