"""The bundled models, and the examples in the README and docs."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tropekit import pipeline
from tropekit.cli import main

pytestmark = pytest.mark.bundled
ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/detection.md", "docs/components.md"])
def test_python_examples_run(page, capsys):
    for block in blocks(page, "python"):
        exec(block, {})
    assert re.search("soared|小船", capsys.readouterr().out)


def test_the_readmes_commands_run(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "docs/sample", tmp_path / "docs/sample")
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"(?m)(?:^|\.venv/bin/)tropekit (.*)", "".join(blocks("README.md", "sh")))
    assert len(commands) > 1
    for command in commands:
        assert main(shlex.split(command, comments=True)) == 0, command
    assert "drowning" in capsys.readouterr().out


@pytest.mark.parametrize("model", ["melbert", "fast", "melbert-vua18"])
def test_detectors_tell_a_words_uses_apart(model):
    texts = "The old dog drowned in the river.", "The firm drowned in debt."
    detect = pipeline("metaphor-detection", model)
    (literal,), (metaphor,) = detect([{"text": text, "target": "drowned"} for text in texts])
    assert (literal["label"], metaphor["label"], metaphor["pos"]) == ("literal", "metaphor", "VERB")


def test_scores_are_the_same_alone_and_in_a_batch():
    texts = (ROOT / "docs/sample/speeches/budget-against.txt").read_text("utf-8").split(". ")
    detect = pipeline("metaphor-detection", all_words=True)
    for text, batched in zip(texts, detect(texts), strict=True):
        assert [row["score"] for row in detect(text)] == pytest.approx([row["score"] for row in batched], abs=2e-3)


def test_a_folder_of_the_same_name_does_not_replace_the_default(tiny_melbert, tmp_path, monkeypatch):
    shutil.copytree(tiny_melbert, tmp_path / "melbert")
    monkeypatch.chdir(tmp_path)
    assert pipeline("metaphor-detection").model.config.base_model == "FacebookAI/roberta-base"


def test_an_essay():
    essay = "今天早上我和妈妈去了公园。湖水像一面镜子，十分平静。我們坐船回家。天上的白雲像棉花糖。"
    rows = sorted(pipeline("metaphor-components")(essay), key=lambda row: row["spans"]["vehicle"])
    assert [(row["tenor"][-2:], row["vehicle"][-2:]) for row in rows] == [("湖水", "镜子"), ("白雲", "花糖")]
    assert rows[1]["ground"] and rows[1]["spans"]["ground"] is None
