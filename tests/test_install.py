"""The package as users get it: built, and installed away from the checkout."""

import configparser
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import colleague
import pytest

from tropekit.hub_cards.bundle import BUNDLED, bundled

ROOT = Path(__file__).resolve().parents[1]
NOT_SHIPPED = {"tests", "docs", "benchmarks", "shared"}
BOTH_TASKS = f"""
import json, tropekit
detect, components = (tropekit.pipeline(task, explain=True) for task in ("metaphor-detection", "metaphor-components"))
print(json.dumps([tropekit.__file__, detect({colleague.TARGET["text"]!r}), components({colleague.SIMILE!r})]))
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def project_files():
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    return [Path(name) for name in listed.split("\0") if (ROOT / name).is_file()]


def test_setup_leaves_no_subpackage_or_data_file_out():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    shipped = set()
    for package in setup["options"]["packages"].split():
        folder = ROOT.joinpath(*package.split(".")[1:])
        for pattern in ["*.py", *setup["options.package_data"].get(package, "").replace(",", " ").split()]:
            shipped |= {path.relative_to(ROOT) for path in folder.glob(pattern)}
    inside = {file for file in project_files() if len(file.parts) > 1 and not file.parts[0].startswith(".")}
    assert Path("hub_cards/templates/card.md") in inside
    assert sorted(str(file) for file in inside - shipped if file.parts[0] not in NOT_SHIPPED) == []


@pytest.mark.bundled
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_both_tasks(source, tmp_path):
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        for file in project_files():  # building in a copy leaves the checkout clean
            (tmp_path / "source-tree" / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / file, tmp_path / "source-tree" / file)
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", "dist", "source-tree", cwd=tmp_path)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    target = tmp_path / "target"
    options = "--no-deps", "--no-index", "--no-build-isolation", "--target", target
    run(sys.executable, "-m", "pip", "install", *options, requirement, cwd=tmp_path)

    output = run(sys.executable, "-c", BOTH_TASKS, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(target)})
    location, words, metaphors = json.loads(output)
    assert Path(location).is_relative_to(target)
    assert "soared" in [row["word"] for row in words] and metaphors[0]["tenor"] == "月亮"
    assert all(row["explanation"]["examples"] for row in words + metaphors)


@pytest.mark.bundled
@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_models_card_runs(name, monkeypatch):
    monkeypatch.chdir(bundled(name))
    card = Path("README.md").read_text(encoding="utf-8")
    assert "not recorded" not in card and "distance" in colleague.run_example(card)
