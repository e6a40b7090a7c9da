"""Cards, the facts behind them, and the folders that they are saved in. Nothing here needs a model."""

import itertools
import json
import os
import random
import stat
from pathlib import Path

import pytest
from huggingface_hub import ModelCard

from tropekit.corpus.english import BENCHMARKS
from tropekit.errors import CheckpointError
from tropekit.hub_cards.cards import TASKS, write_card
from tropekit.hub_cards.facts import read_facts, shareable
from tropekit.hub_cards.folders import check_replaceable, replacing
from tropekit.hub_cards.terms import MEANINGS, SOURCES, licence

FACTS = {
    "data": ["vua18", "english-pairs"],
    "settings": {"learning_rate": 5e-4},
    "command": "tropekit train melbert -o out",
    "results": [{"dataset": "vua18", "split": "test", "n": 100, "metrics": {"f1": 71.5, "interval": [70, 73]}}],
    "notes": ["One seed."],
}


def save(folder, files, kind="melbert"):
    with replacing(folder) as draft:
        for name, text in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)
        write_card(draft, kind, {})


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", TASKS)
def test_a_card_has_metadata_that_the_hub_client_reads(tmp_path, kind):
    (tmp_path / "config.json").write_text(json.dumps({"base_model": "FacebookAI/roberta-base"}))
    write_card(tmp_path, kind, FACTS)
    card = ModelCard.load(tmp_path / "README.md")
    assert card.data.base_model == "FacebookAI/roberta-base"
    assert (card.data.license, card.data.license_name) == ("other", "non-commercial")
    assert card.data.datasets == FACTS["data"] and "tropekit" in card.data.tags
    assert [(score.metric_type, score.metric_value) for score in card.data.eval_results] == [("f1", 71.5)]
    for part in ("Steen", "model-labelled", "0.0005", FACTS["command"], "One seed.", "## Limits", "## Papers"):
        assert part in card.text
    assert '"."' in card.text, "a model that was never pushed has no Hub id"


def test_the_strictest_terms_decide_the_licence():
    assert licence(["english-bank", "chinese-bank"]) == "apache-2.0"
    assert licence(["chinese-bank", "cmdag"]) == "mit"
    assert licence(["cmdag", "similes"]) == licence(["mine.csv"]) == licence([]) == "see-data-terms"
    assert BENCHMARKS.keys() <= SOURCES.keys()
    rng, order = random.Random(0), list(MEANINGS)
    for _ in range(100):
        names = rng.sample(sorted(SOURCES), 4)
        assert order.index(licence(names)) <= order.index(licence(names[:2]))


def test_the_licence_covers_the_text_in_an_index(tmp_path):
    (tmp_path / "index").mkdir()
    (tmp_path / "index/index.json").write_text('{"format_version": 1, "encoder": "e", "facts": {"data": ["vua20"]}}')
    write_card(tmp_path, "melbert", {"data": ["english-bank"]})
    card = ModelCard.load(tmp_path / "README.md")
    assert (card.data.license_name, card.data.datasets) == ("non-commercial", ["english-bank"])
    assert "| english-bank | training |" in card.text and "| vua20 | the index only |" in card.text


def test_a_relative_path_in_a_command_is_cut_and_a_hub_id_is_not(tmp_path, monkeypatch):
    for folder in ("clients/acme", "my data"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    command = "train --data clients/acme/a.csv 'my data/b.csv' --base lab/bert --output=clients/acme/new"
    assert shareable(command) == "train --data a.csv 'b.csv' --base lab/bert --output=new"
    assert shareable(note := "月" * 5000 + "/亮") == note


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("/home/ada/my data/talks.csv", "talks.csv"),
        (r"C:\Users\ada\talks.csv", "talks.csv"),
        (Path("ada/talks.csv"), "talks.csv"),
        (str(Path.home()), "~"),
        ("tropekit train --data '/home/ada/a b.csv' -o=~/runs/x", "tropekit train --data 'a b.csv' -o=x"),
        ("/opt/bin/tropekit train -o ../../ada/x --push-to-hub ada/x", "tropekit train -o x"),
        ("OPENAI_API_KEY=abc run --base-url http://gpu7:8000/v1", "OPENAI_API_KEY=... run --base-url ..."),
        ("Made with sk-abcdefgh1234 at https://ada:pw@example.org/a", "Made with ... at https://example.org/a"),
        ("FacebookAI/roberta-base, and/or 1 / 2", "FacebookAI/roberta-base, and/or 1 / 2"),
        ({"api_key": "x", "token": "x", "base_url": "x", "batch_tokens": 9}, {"batch_tokens": 9}),
    ],
)
def test_facts_hold_no_path_or_key(given, kept):
    assert shareable({"value": [given]}) == {"value": [kept]}
    assert shareable(kept) == kept


def test_a_file_name_stays_text_in_a_card(tmp_path):
    name = "<script>|[a](b)\n---.csv"
    results = [{"dataset": name, "split": "dev", "n": 1, "metrics": {"f1": 1}}]
    write_card(tmp_path, "melbert", {"data": [name], "results": results})
    card = ModelCard.load(tmp_path / "README.md")
    assert "<script>" not in card.text and "[a](b)" not in card.text
    assert card.data.eval_results[0].dataset_name == name


def test_newer_facts_are_refused(tmp_path):
    (tmp_path / "facts.json").write_text('{"format_version": 99}')
    with pytest.raises(CheckpointError, match="Upgrade"):
        read_facts(tmp_path)


def test_saving_again_drops_our_stale_files_and_keeps_the_users(tmp_path, monkeypatch):
    index = {"index/index.json": '{"format_version": 1, "encoder": "e"}', "index/index.faiss": ""}
    save(tmp_path, {"delta.safetensors": "1", **index})
    mine = {"notes.txt": b"a", "index/mine.txt": b"b", "retriever/config.json": b"c"}
    (tmp_path / "retriever").mkdir()
    for name, data in mine.items():
        (tmp_path / name).write_bytes(data)
    monkeypatch.chdir(tmp_path)
    save(".", {"model.safetensors": "2"})
    assert contents(Path()).keys() == {"model.safetensors", "README.md", "facts.json", *mine}
    assert contents(tmp_path).items() >= mine.items()


def test_a_failure_at_any_step_leaves_the_earlier_folder(tmp_path, monkeypatch):
    save(tmp_path / "model", {"config.json": "{}", "delta.safetensors": "1"})
    before, rename = contents(tmp_path), Path.rename
    with pytest.raises(OSError, match="full"), replacing(tmp_path / "model") as draft:
        (draft / "config.json").write_text("half")
        raise OSError("The disk is full.")
    assert contents(tmp_path) == before
    for failing in range(8):  # four files leave and four arrive

        def interrupted(source, target, calls=itertools.count(), failing=failing):  # noqa: B008
            if next(calls) == failing:
                raise KeyboardInterrupt
            return rename(source, target)

        monkeypatch.setattr(Path, "rename", interrupted)
        with pytest.raises(KeyboardInterrupt):
            save(tmp_path / "model", {"config.json": "{ }", "model.safetensors": "2"})
        assert contents(tmp_path) == before


def test_what_is_not_an_earlier_save_is_never_replaced(tmp_path):
    (tmp_path / "README.md").write_text("My thesis")
    for attempt in (lambda: save(tmp_path, {}), lambda: check_replaceable(tmp_path)):
        with pytest.raises(FileExistsError, match=r"README\.md is in the way"):
            attempt()
    with pytest.raises(NotADirectoryError):
        check_replaceable(tmp_path / "README.md" / "model")
    assert contents(tmp_path) == {"README.md": b"My thesis"}
    save(tmp_path / "model", {"delta.safetensors": "1"})
    with pytest.raises(FileExistsError, match="holds a saved melbert"):
        save(tmp_path / "model", {"index.json": '{"format_version": 1, "encoder": "e"}'}, "index")
    assert (tmp_path / "model/delta.safetensors").exists()


@pytest.mark.skipif(os.name != "posix", reason="permissions are POSIX's")
def test_saved_files_get_ordinary_permissions(tmp_path):
    with replacing(tmp_path / "model") as draft:
        (draft / "delta.safetensors").touch(0o600)
    (tmp_path / "plain").mkdir()
    (tmp_path / "plain/file").touch()
    for ours, plain in (("model", "plain"), ("model/delta.safetensors", "plain/file")):
        assert stat.S_IMODE((tmp_path / ours).stat().st_mode) == stat.S_IMODE((tmp_path / plain).stat().st_mode)
