"""`tropekit detect` and `tropekit components`, from files to output, with tiny models."""

import csv
import errno
import io
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tropekit import pipeline
from tropekit.cli import main
from tropekit.corpus.files.tables import read_table, write_table
from tropekit.corpus.study.results import Results
from tropekit.corpus.study.unfinished import Unfinished
from tropekit.pipelines.base import MetaphorPipeline

WORDS = ["prices", "soared", "while", "wages", "crawled", "the", "cat", "sat", "on", "time", "flies", "in", "a", "mat"]


def sentences(count, seed=0):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=rng.randint(4, 12))).capitalize() + "." for _ in range(count)]


def posts(path, count):
    write_table(path, ({"id": f"{n:03}", "text": text} for n, text in enumerate(sentences(count))))
    return path


@pytest.fixture
def detect(tiny_melbert):
    return lambda *words: main(["detect", "--model", tiny_melbert, "--dtype", "float32", *map(str, words)])


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(MetaphorPipeline, "group_characters", 1000)


@pytest.fixture
def disk_fills(monkeypatch):
    """Makes the disk full after some more files have been written, for one write."""

    def after(count):
        calls, fsync = iter(range(count, -(10**6), -1)), os.fsync

        def failing(descriptor):
            if next(calls) == 0:
                raise OSError(errno.ENOSPC, "No space left on device")
            fsync(descriptor)

        monkeypatch.setattr(os, "fsync", failing)

    return after


def test_text_and_standard_input_give_the_pipelines_rows(detect, tiny_melbert, capsys, monkeypatch):
    text = "Prices soared while the café’s wages crawled."
    expected = pipeline("metaphor-detection", tiny_melbert, dtype="float32")(text, all_words=True)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-16"))))
    for source in (["--text", text], []):
        assert detect(*source, "--all-words") == 0
        rows = list(csv.DictReader(capsys.readouterr().out.splitlines(), delimiter="\t"))
        assert [{key: row[key] for key in expected[0]} for row in rows] == [
            {key: str(value) for key, value in row.items()} for row in expected
        ]


def test_a_terminal_gets_the_text_with_explanations(detect, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    assert detect("--text", "Time flies.", "--threshold", "0", "--explain", "--dictionary", "none") == 0
    shown = capsys.readouterr().out
    assert shown.startswith("[Time] [flies].") and shown.count(" literal ") + shown.count(" metaphor ") >= 16


def test_a_folder_with_a_bad_document(detect, tmp_path, capsys):
    text = "Prices (Applause) soared.\nHOST: time flies."
    for name, content in (("a.txt", text), ("b.txt", "月亮像小船。"), ("c.txt", ""), ("d.docx", "broken")):
        (tmp_path / name).write_text(content, encoding="utf-8")
    write_table(tmp_path / "facts.csv", [{"file": "a", "label": "007"}])
    options = "--metadata", tmp_path / "facts.csv", "--ignore", r"\(\w+\)", "--ignore", "^HOST:", "--all-words"
    for _ in range(2):  # the second run does not take the first one's output for input
        assert detect(tmp_path, "-o", tmp_path / "out.csv", *options) == 3
        assert "d.docx: " in capsys.readouterr().err
        rows = list(read_table(tmp_path / "out.csv"))
        assert [text[int(row["start"]) : int(row["end"])] for row in rows] == ["Prices", "soared", "time", "flies"]
    results = Results(tmp_path / "out.csv")
    assert rows[0]["input_label"] == "007" and [failure[:5] for failure in results.run.failures] == ["b.txt", "d.doc"]
    assert [(document.name, document.length) for document in results] == [("a.txt", 4), ("c.txt", 0)]


def test_conll_tokens_come_back_one_for_one(detect, tmp_path):
    (tmp_path / "a.conll").write_text("It\tO\ndo\tO\nn't\tO\n,\tO\n[cough]\tO\n\nFly\tO\n")
    assert detect(tmp_path / "a.conll", "-o", tmp_path / "b.conll", "--ignore", "cough", "--threshold", "0") == 0
    tagged = "It\tB-METAPHOR\ndo\tB-METAPHOR\nn't\tB-METAPHOR\n,\tO\n\nFly\tB-METAPHOR\n\n"
    assert (tmp_path / "b.conll").read_text() == tagged


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("a.csv -o a.csv", "one of the inputs"),
        (". -o ./a.csv", "one of the inputs"),
        ("--text hello -o a.csv", "no run wrote"),
        ("a.csv -o out.pdf", "must end in"),
        ("a.csv -o no/out.csv", "no folder"),
        ("gone.txt", "no file or folder"),
        ("a.csv --column body", "no column 'body'"),
        ("a.csv --encoding elvish", "no encoding"),
        ("a.csv --pos verbs", "--pos takes"),
        ("a.csv --method dmd", "needs an LLM"),
        ("a.csv --llm x --method guess", "Unknown method"),
        ("a.csv --text hello", "not both"),
        ("--text 月亮像小船。", "Chinese"),
    ],
)
def test_mistakes_show_before_the_model_is_loaded(tmp_path, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(tmp_path)
    before = posts(tmp_path / "a.csv", 3).read_bytes()
    assert main(["detect", "--model", "./no-such-model", *words.split()]) == 1
    assert cause in capsys.readouterr().err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_book_is_done_in_pieces_and_stored_whole(detect, tiny_melbert, tmp_path, small_chunks):
    (tmp_path / "book.txt").write_text(text := " ".join(sentences(300)))
    options = "--explain", "--dictionary", "none", "--ignore", "mat"
    assert detect(tmp_path / "book.txt", "-o", tmp_path / "out.html", *options) == 0
    [document] = Results(tmp_path / "out.html")
    [whole] = pipeline("metaphor-detection", tiny_melbert, dtype="float32").annotate([text.replace("mat", "   ")])
    assert (document.text, document.masked, document.words) == (text, whole.text, whole.words)
    assert document.scores == pytest.approx(whole.scores, abs=2e-4) and document.length == len(whole.words)
    assert list(document.extras) == [index for index, label in enumerate(document.labels) if label]
    assert "<html" in (tmp_path / "out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("change", ["", "input", "threshold"])
def test_a_full_disk_loses_nothing(detect, tmp_path, capsys, small_chunks, disk_fills, change):
    source, output = posts(tmp_path / "a.csv", 100), tmp_path / "out.csv"
    output.write_text("the last result")
    disk_fills(4)
    assert detect(source, "-o", output) == 1
    assert "No space left" in capsys.readouterr().err and output.read_text() == "the last result"

    posts(source, 101 if change == "input" else 100)
    options = ["--threshold", "0.45"] if change == "threshold" else []
    assert detect(source, "-o", output, *options) == 0
    assert (f"unfinished run: {change}." if change else "Carrying on") in capsys.readouterr().err
    assert detect(source, "-o", tmp_path / "clean.csv", *options) == 0
    assert output.read_bytes() == (tmp_path / "clean.csv").read_bytes()


def test_a_rerun_keeps_corrections(detect, tmp_path, capsys):
    command = posts(tmp_path / "a.csv", 3), "-o", tmp_path / "out.jsonl", "--threshold", "1"
    detect(*command)
    Results(tmp_path / "out.jsonl").correct({("a.csv#2", 1): True})
    detect(*command)
    assert "1 merged correction(s) still apply" in capsys.readouterr().err
    assert [(row["doc"], row["word_index"]) for row in read_table(tmp_path / "out.jsonl")] == [("a.csv#2", 1)]


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.asked.append(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", "content": '{"reason": "It is not its basic sense.", "label": "metaphor"}'}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())

    def log_message(self, *_):
        pass


def test_the_llm_budget_is_for_the_whole_run(detect, tmp_path, capsys, small_chunks, monkeypatch):
    save = Unfinished.save

    def interrupted(work, number, *found):
        """Ctrl-C after the third chunk's replies have come, and before it is saved."""
        if number == 2:
            monkeypatch.setattr(Unfinished, "save", save)
            raise KeyboardInterrupt
        save(work, number, *found)

    monkeypatch.setattr(Unfinished, "save", interrupted)
    with ThreadingHTTPServer(("127.0.0.1", 0), Chat) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        llm = "--llm", "m", "--base-url", f"http://127.0.0.1:{server.server_port}/v1", "--method", "zero-shot"
        command = posts(tmp_path / "a.csv", 100), "-o", tmp_path / "out.jsonl", "--all-words", "--max-llm-words", 9
        assert [detect(*command, *llm), detect(*command, *llm)] == [130, 0]
        server.shutdown()
    assert "up to 9 calls" in capsys.readouterr().err
    deciders = [row["decided_by"] for row in read_table(tmp_path / "out.jsonl")]
    assert len(server.asked) == deciders.count("judge") == 9 and set(deciders) == {"judge", "model"}


def test_components(tiny_components, tmp_path):
    texts = ["月亮像小船一样弯弯的。", "Not Chinese.", "她的歌声如同天籁。时间是流水。"]
    (tmp_path / "a.csv").write_bytes("\n".join(["句子", *texts]).encode("gb18030"))
    command = ["components", tmp_path / "a.csv", "-o", tmp_path / "out.jsonl", "--model", tiny_components]
    assert main([*map(str, command), "--threshold", "0", "--dtype", "float32"]) == 3
    expected = pipeline("metaphor-components", tiny_components, dtype="float32", threshold=0)(texts[::2])
    rows = list(read_table(tmp_path / "out.jsonl"))
    assert rows and sorted(row["score"] for row in rows) == sorted(row["score"] for found in expected for row in found)
    assert [document.length for document in Results(tmp_path / "out.jsonl")] == [10, 13]


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_killed_and_then_finished_by_two_processes(tiny_melbert, tmp_path):
    source, output = posts(tmp_path / "a.csv", 9000), tmp_path / "out.csv"
    command = ["detect", str(source), "--model", tiny_melbert, "--all-words", "-o"]
    assert main([*command, str(tmp_path / "clean.csv")]) == 0

    with subprocess.Popen([sys.executable, "-m", "tropekit", *command, output], cwd=tmp_path) as process:
        while process.poll() is None and not any(tmp_path.glob("out.csv.results/unfinished/*/*.arrows")):
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL and not output.exists()

    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    two = subprocess.run([*torchrun, "-m", "tropekit", *command, output], cwd=tmp_path, capture_output=True, text=True)
    assert two.returncode == 0 and "Carrying on" in two.stderr, two.stderr
    assert output.read_bytes() == (tmp_path / "clean.csv").read_bytes()
    assert not (tmp_path / "out.csv.results" / "unfinished").exists()
