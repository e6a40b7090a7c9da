"""Saving, loading and pushing, in this process."""

import json
import pickle
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import constants
from loopback_hub import TOKEN, serving
from safetensors.torch import load_file, save_file

from tropekit import ExampleIndex, LinguisticEncoder, MetaphorComponentsModel, pipeline
from tropekit import MelBertForMetaphorDetection as MelBert
from tropekit.cli import main, push
from tropekit.errors import CheckpointError, TropekitError
from tropekit.hub_cards.bundle import BUNDLED
from tropekit.modeling.engine import tuned
from tropekit.training.adaptation import adapted

BASE = "public/base"
TEXT = "A sentence from a private diary."


@pytest.fixture(scope="module")
def hub(tiny_base, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("hub-cache")) as hub:
        hub.add(BASE, tiny_base)
        yield hub


def trained(model_class=MelBert, base=BASE):
    """A model whose LoRA factors and heads have moved, with an index."""
    torch.manual_seed(0)
    model = model_class.from_base(base, frozen_layers=1)
    with adapted(model, 2, torch.device("meta")), torch.no_grad():
        for weight in model.parameters():
            weight += 0.05 * torch.randn_like(weight) * weight.requires_grad
    model.index = ExampleIndex.build(np.eye(2), [{"text": TEXT}, {"text": "Two."}], model.fingerprint, data=["a.csv"])
    model.facts = {"data": ["english-bank"]}
    return model.eval()


@pytest.fixture
def model(hub):
    return trained()


@pytest.fixture
def saved(model, tmp_path):
    model.save_pretrained(tmp_path / "saved")
    return tmp_path / "saved"


def assert_same(one, other):
    torch.testing.assert_close(one.state_dict(), other.state_dict(), rtol=0, atol=0)
    assert one.fingerprint == other.fingerprint
    assert one.tokenizer("Prices 月亮").input_ids == other.tokenizer("Prices 月亮").input_ids


def edit_json(file, without=(), **changes):
    content = json.loads(file.read_bytes()) | changes
    file.write_text(json.dumps({key: value for key, value in content.items() if key not in without}))


def test_delta_to_merged_and_back(model, saved):
    delta = (saved / "delta.safetensors").read_bytes()
    assert {tensor.dtype for tensor in load_file(saved / "delta.safetensors").values()} == {torch.float16}
    for merged, file in ((True, "model.safetensors"), (None, "model.safetensors"), (False, "delta.safetensors")):
        MelBert.from_pretrained(saved).save_pretrained(saved, merged=merged)
        assert [path.name for path in saved.glob("*.safetensors")] == [file]
        assert_same(loaded := MelBert.from_pretrained(saved), model)
        assert loaded.facts == model.facts and loaded.index.encoder == loaded.fingerprint
    assert (saved / "delta.safetensors").read_bytes() == delta


def test_merged_needs_no_base_and_the_retriever_loads_on_first_use(hub, tmp_path, monkeypatch):
    model = trained(MetaphorComponentsModel)
    fingerprint, model.retriever = model.fingerprint, trained(LinguisticEncoder)
    assert model.fingerprint == fingerprint, "the retriever is no part of the model's weights"
    model.save_pretrained(tmp_path / "merged", merged=True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "empty"))
    hub.requests.clear()
    assert_same(MetaphorComponentsModel.from_pretrained(tmp_path / "merged").retriever, model.retriever)
    assert not hub.requests
    (tmp_path / "merged/retriever/model.safetensors").write_bytes(b"")
    assert_same(loaded := MetaphorComponentsModel.from_pretrained(tmp_path / "merged"), model)
    with pytest.raises(CheckpointError, match="damaged"):
        assert loaded.retriever


def test_a_local_base_is_merged_in_and_its_path_is_not_written(tiny_base, tmp_path):
    model = trained(base=tiny_base)
    model.facts["settings"] = {"base": tiny_base}
    model.save_pretrained(tmp_path)
    assert_same(MelBert.from_pretrained(tmp_path), model)
    assert not any(tiny_base.encode() in path.read_bytes() for path in tmp_path.rglob("*.*"))


def test_a_warm_cache_means_no_request_and_no_output(hub, model, tmp_path, capfd):
    model.save_pretrained(tmp_path, with_tokenizer=False)
    assert not list(tmp_path.glob("tokenizer*"))
    hub.requests.clear()
    capfd.readouterr()
    assert_same(MelBert.from_pretrained(tmp_path), model)
    assert not hub.requests and capfd.readouterr() == ("", "")
    assert_same(MelBert.from_pretrained(tmp_path, cache_dir=tmp_path / "cold"), model)


def test_a_folder_with_only_config_weights_and_index_loads(model, saved):
    edit_json(saved / "config.json", without=("lora_factors", "encoder_edit", "auto_map"))
    for name in ("facts.json", "README.md", "modeling_tropekit.py", "index/README.md"):
        (saved / name).unlink()
    assert_same(loaded := MelBert.from_pretrained(saved), model)
    loaded.index.check_encoder(loaded.fingerprint)
    loaded.save_pretrained(saved)
    assert loaded.facts == {} and "not recorded" in (saved / "README.md").read_text()


@pytest.mark.parametrize("part", ["mip", "encoder"])
def test_changed_weights_survive_a_save_and_outdate_the_index(saved, part):
    model = MelBert.from_pretrained(saved)
    next(model.get_submodule(part).parameters()).data += 0.0123
    with pytest.warns(UserWarning, match="Rebuild"):
        model.save_pretrained(saved)
    assert_same(loaded := MelBert.from_pretrained(saved), model)
    assert loaded.config.is_delta == (part == "mip")
    with pytest.raises(CheckpointError, match="another encoder"):
        pipeline("metaphor-detection", loaded)(
            {"text": "time flies", "target": "flies"}, explain=True, dictionary=False
        )


def test_an_engine_or_a_copy_keeps_the_fingerprint(saved):
    model = MelBert.from_pretrained(saved)
    twin = pickle.loads(pickle.dumps(model))  # as `datasets.map` does to a pipeline
    assert tuned(model, "bfloat16").fingerprint == twin.fingerprint == model.index.encoder
    shutil.rmtree(saved)
    assert twin.index.search(np.eye(2), 1) == model.index.search(np.eye(2), 1) != []


@pytest.mark.parametrize("lost", ["classifier.bias", "2.output.dense.lora_A", "2.output.dense.lora_", "lora_"])
def test_a_delta_that_lacks_weights_is_an_error(saved, lost):
    weights = {key: tensor.clone() for key, tensor in load_file(saved / "delta.safetensors").items() if lost not in key}
    save_file(weights, saved / "delta.safetensors")
    with pytest.raises(CheckpointError, match=r"lacks|LoRA factors"):
        MelBert.from_pretrained(saved)


@pytest.mark.parametrize(
    "file",
    ["config.json", "delta.safetensors", "tokenizer.json", "facts.json"]
    + [f"index/{name}" for name in ("index.json", "index.faiss", "examples.parquet")],
)
def test_a_truncated_file_is_an_error(saved, file):
    data = (saved / file).read_bytes()
    (saved / file).write_bytes(data[: len(data) * 3 // 4])
    with pytest.raises(CheckpointError, match=r"damaged.*Copy it again"):
        MelBert.from_pretrained(saved).index.search(np.eye(2), 1)


@pytest.mark.parametrize("file", ["config.json", "index/index.json"])
def test_a_newer_format_is_refused_even_through_transformers(saved, file):
    edit_json(saved / file, format_version=99)
    with pytest.raises(CheckpointError, match="Upgrade tropekit"):
        transformers.pipeline("metaphor-detection", model=str(saved))


def test_what_cannot_be_found_says_what_to_do(saved, tmp_path, monkeypatch):
    for name, message in (("me/absent", "hf auth login"), (tmp_path / "absent", "no folder"), (tmp_path, "no model")):
        with pytest.raises(CheckpointError, match=message):
            MelBert.from_pretrained(name)
    with pytest.raises(CheckpointError, match="holds a melbert model"):
        LinguisticEncoder.from_pretrained(saved)
    with pytest.raises(CheckpointError, match=r"base model public/base.*merged=True"):
        MelBert.from_pretrained(saved, cache_dir=tmp_path / "empty", local_files_only=True)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(CheckpointError, match="Check the network"):
            MelBert.from_pretrained("me/absent")
        with pytest.raises(TropekitError, match="Check the network"):
            MelBert.from_pretrained(saved).push_to_hub("me/absent")


def test_keywords_are_honoured_or_refused(saved):
    assert MelBert.from_pretrained(saved, device="meta").device.type == "meta"
    assert transformers.AutoModel.from_pretrained(saved, device_map={"": "meta"}).device.type == "meta"
    assert MelBert.from_pretrained(saved, threshold=0.9, device_map="auto").config.threshold == 0.9
    for keywords in ({"device_map": {"encoder": "cpu", "mip": "meta"}}, {"device": "cuda:99"}, {"max_memory": {}}):
        with pytest.raises(TropekitError):
            MelBert.from_pretrained(saved, **keywords)


def test_a_push_is_one_private_commit_of_the_saved_files_alone(hub, saved, capsys):
    ours = {path.relative_to(saved).as_posix() for path in saved.rglob("*.*")}
    for stray in (".env", "state.safetensors", "index/diary.txt"):
        (saved / stray).write_text("mine")
    assert main(["push", str(saved), "one"]) == 0
    repo, (out, err) = hub.repos["me/one"], capsys.readouterr()
    assert repo.private and len(repo.commits) == 2 and repo.files.keys() == ours
    assert out == f"{hub.url}/me/one\n" and err.index(TEXT) < err.index("Pushed")
    assert 'model="me/one"' in repo.files["README.md"].decode()
    assert '"me/one", subfolder="index"' in repo.files["index/README.md"].decode()
    for private in (str(saved.parent), str(Path.home() / "_")[:-1], constants.HF_HUB_CACHE, TOKEN):
        assert not any(private.encode() in data for data in repo.files.values())

    repo.files["paper.pdf"] = b"theirs"
    assert main(["push", str(saved), "me/one", "--merged"]) == 0
    assert len(repo.commits) == 3
    assert repo.files.keys() == ours - {"delta.safetensors"} | {"model.safetensors", "paper.pdf"}
    assert main(["push", str(saved / "index"), "me/one"]) == 1 and "holds something else" in capsys.readouterr().err


def test_a_push_does_not_replace_another_model(hub, saved, capsys):
    assert main(["push", str(saved), "me/two"]) == 0
    repo = hub.repos["me/two"]
    for theirs in ({"facts.json": b'{"format_version": 1, "kind": "components"}'}, {"model.safetensors": b"weights"}):
        repo.commit(files := {"config.json": b'{"model_type": "bert"}', **theirs})
        assert main(["push", str(saved), "me/two"]) == 1 and "holds something else" in capsys.readouterr().err
        assert repo.files == files


def test_the_home_folder_is_the_same_for_saving_and_loading(model, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    model.save_pretrained("~/mine")
    assert type(model).from_pretrained("~/mine").fingerprint == model.fingerprint


@pytest.mark.parametrize("keyword", ["dtype", "torch_dtype"])
def test_a_models_own_dtype_outlasts_transformers_default(saved, model, keyword):
    exact = type(model).from_pretrained(saved, **{keyword: torch.float32})
    assert pipeline("metaphor-detection", exact, dtype="auto").precision == "float32"


def test_a_dry_run_shows_everything_and_sends_nothing(hub, saved, capsys):
    hub.requests.clear()
    assert main(["push", str(saved), "me/dry", "--dry-run"]) == 0
    out, size = capsys.readouterr().out, (saved / "delta.safetensors").stat().st_size
    assert all(part in out for part in (f"{size:,} bytes  delta.safetensors", TEXT, "a.csv", 'model="me/dry"'))
    assert not hub.requests


def test_nothing_becomes_public_unless_asked(hub, model, saved, capsys):
    assert main(["push", str(saved), "me/open", "--public"]) == 0 and not hub.repos["me/open"].private
    with pytest.raises(ValueError, match="me/open is public"):
        pipeline("metaphor-detection", model).push_to_hub("me/open")
    assert len(hub.repos["me/open"].commits) == 2
    with pytest.raises(TropekitError, match="hf auth login"):
        model.push_to_hub("me/refused", token="wrong")
    for arguments in ([], [str(saved)], [str(saved.parent), "me/x"], [str(saved / "index"), "me/x", "--merged"]):
        assert main(["push", *arguments]) == 1
    assert "me/x" not in hub.repos


def test_one_command_pushes_every_bundled_model_with_a_tokenizer(hub, model, tmp_path, monkeypatch):
    model.save_pretrained(tmp_path, with_tokenizer=False)
    monkeypatch.setattr(push, "bundled", lambda name: tmp_path)
    assert main(["push", "--bundled", "lab"]) == 0
    assert all("tokenizer.json" in hub.repos[f"lab/tropekit-{name}"].files for name in BUNDLED)


def test_revision_subfolder_token_and_cache_reach_every_part(hub, tmp_path, monkeypatch):
    model = trained(MetaphorComponentsModel)
    model.retriever = first = trained(LinguisticEncoder)
    model.push_to_hub("me/parts")
    options = {"revision": hub.repos["me/parts"].head, "token": TOKEN, "cache_dir": tmp_path / "cache"}
    model.retriever = model.index = None
    model.push_to_hub("me/parts")
    assert MetaphorComponentsModel.from_pretrained("me/parts").retriever is None

    monkeypatch.setenv("HF_TOKEN", "someone-else")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "unused"))
    with pytest.raises(CheckpointError, match="hf auth login"):
        ExampleIndex.from_pretrained("me/parts")
    with pytest.raises(CheckpointError, match="no revision"):
        ExampleIndex.from_pretrained("me/parts", revision="v9", token=TOKEN)
    for offline in (False, True):
        hub.requests.clear()
        options["local_files_only"] = offline
        index = ExampleIndex.from_pretrained("me/parts", subfolder="retriever/index", **options)
        assert index.encoder == first.fingerprint and len(index) == 2
        assert not any("safetensors" in path for _, path in hub.requests)
        assert_same(MetaphorComponentsModel.from_pretrained("me/parts", **options).retriever, first)
        assert_same(LinguisticEncoder.from_pretrained("me/parts", subfolder="retriever", **options), first)
        assert bool(hub.requests) != offline
    assert not list((tmp_path / "unused").glob("*/snapshots/*/*"))
