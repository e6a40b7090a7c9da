"""Train each kind of model, push it, and get the same answers in a fresh process: online, then offline."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import colleague
import pytest
import torch
from accelerate import Accelerator
from loopback_hub import serving
from tiny_llm import save_tiny_llm

from tropekit import LinguisticEncoder
from tropekit.cli import main
from tropekit.corpus.banks import chinese_bank
from tropekit.corpus.questions import Question, write_questions
from tropekit.corpus.triples import as_triple
from tropekit.errors import TropekitError
from tropekit.hub_cards import bundle
from tropekit.hub_cards.folders import saved_files
from tropekit.pipelines.components.retrieval import build_bank
from tropekit.training.finish import finish
from tropekit.training.loop import Schedule, fit

NAMES = ("melbert", "encoder", "components", "adapter")
REPOS = [f"me/{name}" for name in NAMES]


@pytest.fixture(scope="module")
def hub(tiny_base, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("hub-cache")) as hub:
        hub.add("public/base", tiny_base)
        hub.add("public/llm", save_tiny_llm(tmp_path_factory.mktemp("llm")))
        yield hub


@pytest.fixture(scope="module")
def runs(hub, tmp_path_factory):
    """The folder in which all four were trained, each with --push-to-hub."""
    folder = tmp_path_factory.mktemp("runs")
    launch_melbert(hub, folder)
    train_encoder(folder / "encoder")
    write_questions(folder / "questions.jsonl", map(question, chinese_bank()[:6]), {"data": ["chinese-bank"]})
    stages = {
        "components": "components --base public/base --data chinese-bank --pretrain --folds 0 --limit 6",
        "adapter": "laida-finetune --base public/llm --questions questions.jsonl",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, stage in stages.items():
            options = f"--retriever encoder --rank 2 --epochs 1 -o {name} --push-to-hub me/{name}"
            assert main(["train", *stage.split(), *options.split()]) == 0
    return folder


def launch_melbert(hub, folder):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    # Without MPI, only --multi_gpu starts several processes; ACCELERATE_USE_CPU keeps them on the CPU.
    launch = (
        f"--multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 --main_process_port {port} --tee 3 --log_dir logs"
    )
    train = "train melbert --base public/base --data english-bank --limit 40 --epochs 1 --rank 2 -o melbert"
    command = f"-m accelerate.commands.launch {launch} -m tropekit {train} --push-to-hub me/melbert"
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    on_cpu = {"ACCELERATE_USE_CPU": "true", "CUDA_VISIBLE_DEVICES": ""}
    python(*command.split(), cwd=folder, env=hub.environment(folder / "home", **on_cpu, **loopback))


def train_encoder(output):
    """Sentences with the same length count as alike, which needs no parser."""
    encoder, rows, accelerator = LinguisticEncoder.from_base("public/base"), chinese_bank()[:24], Accelerator()

    def collate(texts):
        sizes = torch.tensor([len(text) // 5 for text in texts], device=accelerator.device)
        inputs = encoder.tokenizer(texts, padding=True, return_tensors="pt").to(accelerator.device)
        return {**inputs, "labels": sizes[:, None] == sizes}

    texts = [row["text"] for row in rows]
    fit(encoder, texts, [len(text) for text in texts], collate, Schedule(epochs=1, batch_size=12), output, accelerator)
    encoder.index, encoder.facts = build_bank(encoder, rows, data=["chinese-bank"]), {"data": ["chinese-bank"]}
    finish(encoder, output, accelerator, "me/encoder")


def question(row):
    answer = as_triple(row)
    return Question(row["text"], [answer, *map(as_triple, row["distractors"])], 0, [answer], "bank")


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stderr[-4000:]
    return done


def test_each_stage_pushes_exactly_once_even_from_two_processes(hub, runs):
    assert len(list((runs / "logs").rglob("stderr.log"))) == 2
    assert hub.requests.count(("POST", "/api/repos/create")) == len(NAMES)
    for name in NAMES:
        repo = hub.repos[f"me/{name}"]
        assert repo.private and len(repo.commits) == 2
        assert sorted(repo.files) == sorted(saved_files(runs / name))
        assert len(repo.files) == len([path for path in (runs / name).rglob("*") if path.is_file()])
        assert not any(os.fsencode(runs.parent) in data for data in repo.files.values())
    assert "retriever/index/examples.parquet" in hub.repos["me/adapter"].files
    assert not list(runs.glob("*.checkpoint"))


def test_a_colleague_gets_the_same_answers_online_and_then_offline(hub, runs, tmp_path):
    expected = json.loads(json.dumps(colleague.answers(*(str(runs / name) for name in NAMES))))
    assert expected["melbert"][0]["explanation"]["examples"] and expected["adapter"][0]["decided_by"] == "llm"
    for entry, offline in (("pipeline", "0"), ("AutoModel", "1")):
        hub.requests.clear()
        environment = hub.environment(tmp_path / "home", HF_HUB_OFFLINE=offline)
        done = python(colleague.__file__, entry, *REPOS, cwd=tmp_path, env=environment)
        report, start_up = json.loads(done.stdout), done.stderr.partition("Started.")[0]
        assert report == {"imported": [], "stock": expected["melbert"], "answers": expected}
        assert "Loading weights" not in start_up and "LOAD REPORT" not in start_up
        assert bool(hub.requests) == (offline == "0")
        assert [path.name for path in (tmp_path / "again").glob("*.py")] == ["modeling_tropekit.py"]


def test_every_cards_example_runs(hub, runs, tmp_path, monkeypatch):
    monkeypatch.setitem(bundle.BUNDLED, "components", str(runs / "components"))  # an adapter's example uses the default
    monkeypatch.chdir(tmp_path)
    for name in NAMES:
        for file, data in hub.repos[f"me/{name}"].files.items():
            if file.endswith("README.md"):
                assert f'"me/{name}"' in data.decode() and colleague.run_example(data.decode())
    for name in NAMES:
        for card in (runs / name).rglob("README.md"):
            monkeypatch.chdir(card.parent)
            text = card.read_text(encoding="utf-8")
            assert '"me/' not in text and colleague.run_example(text)


def test_an_adapter_on_a_local_base_is_not_pushed(hub, runs, tmp_path, capsys):
    folder = shutil.copytree(runs / "adapter", tmp_path / "adapter")
    for file in (folder / "laida.json", folder / "adapter_config.json"):
        file.write_bytes(file.read_bytes().replace(b"public/llm", tmp_path.as_posix().encode()))
    assert main(["push", str(folder), "me/local"]) == 1
    assert "no other machine" in capsys.readouterr().err and "me/local" not in hub.repos


def test_a_failed_push_keeps_the_result_and_says_how_to_retry(runs, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "expired")
    with pytest.raises(TropekitError, match=r"hf auth login.*tropekit push"):
        finish(LinguisticEncoder.from_pretrained(runs / "encoder"), tmp_path, Accelerator(), "me/later")
    assert Path(tmp_path, "delta.safetensors").exists()
