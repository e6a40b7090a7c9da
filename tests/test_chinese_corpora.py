import json
from collections import Counter

import pytest

from tropekit.corpus import chinese
from tropekit.corpus.chinese import load_chinese, read_corpus, read_passages
from tropekit.corpus.cmdag import metaphors_of, without_debris
from tropekit.corpus.passages import located, normalised, same_passage

PARTS = ("tenor", "vehicle", "ground")


def triples(metaphors):
    return [tuple(metaphor[part] for part in PARTS) for metaphor in metaphors]


def keys(name, *splits):
    return {normalised(row["text"]) for split in splits for row in read_corpus(name, split)}


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("某歌手 l yric\n\n风像一把梳子\n\n梳过麦田", "风像一把梳子 梳过麦田"),
        ("yric 风像一把梳子\u3000梳过麦田 name 麦田 singer 某人", "风像一把梳子 梳过麦田 麦田"),
        ("title麦田 paragraphs 风像梳子 author 某人", "麦田 风像梳子"),
        ("quot;他说&ldquo;风像梳子&rdquo;& #39;&nbs", '"他说“风像梳子”'),
        ("my nickname 像 rock & roll 一样", "my nickname 像 rock & roll 一样"),
    ],
)
def test_debris_goes_and_text_stays(raw, clean):
    assert without_debris(raw) == clean


def test_cmdag_fields_split_in_parallel():
    text = "云像船也像羊 雨是线"
    record = {"tenor": "云（的样子）；雨；", "vehicle": "船，羊；线", "ground": "飘、慢，白；细"}
    assert triples(metaphors_of(text, record)) == [("云", "船", "飘、慢"), ("云", "羊", "白"), ("雨", "线", "细")]
    assert metaphors_of(text, record | {"ground": "白；细"}) == []


def test_a_repeated_part_is_placed_beside_the_others():
    metaphor = located("心很累，海很远，心像心形的海", "心", "心形的海", "宽")
    assert [metaphor[f"{part}_span"] for part in PARTS] == [[8, 9], [10, 14], None]


def test_overlap_ignores_punctuation_and_finds_windows():
    assert normalised("Ａb， 月_亮！") == "ab月亮"
    assert same_passage("山路弯弯 风像一把梳子梳过麦田", "风像一把梳子，梳过麦田。天黑了")
    assert same_passage("风像梳子", "天黑了，风像梳子")
    assert not same_passage("风像一把梳子梳过麦田", "雨像一把刷子刷过屋顶")
    assert not same_passage("……", "风像梳子")


def test_a_users_file_keeps_blank_rows_unknown(tmp_path):
    rows = [
        "text,tenor,vehicle,ground,label",
        "云像船也像羊,云,船,,",
        "云像船也像羊,云,羊,白,",
        "没标,,,,",
        "下雨了,,,,literal",
    ]
    (file := tmp_path / "mine.csv").write_bytes("\n".join(rows).encode("gb18030"))
    found = {passage["text"]: triples(passage["metaphors"]) for passage in read_passages(file)}
    assert found == {"云像船也像羊": [("云", "船", None), ("云", "羊", "白")], "下雨了": []}
    (file := tmp_path / "other.jsonl").write_text(json.dumps({"text": "下雨了"}))
    with pytest.raises(ValueError, match="no labelled row"):
        read_passages(file)


def test_nlpcc_test_is_a_then_b(monkeypatch):
    header = "比喻句,正确答案," + ",".join(f"答案{x}_{part}" for x in "ABCD" for part in ("本体", "喻体", "共性"))
    options = '云,"1. 船\n2. 羊",1.5米,云,,白' + ",甲,乙,丙" * 2
    monkeypatch.setattr(chinese, "read_source", lambda name: f"{header}\n 云像船,{name[-5]},{options}\n".encode())
    first, second = read_corpus("nlpcc2024", "test")
    assert (first["answer"], second["answer"], second["id"], first["text"]) == (0, 1, 1, "云像船")
    assert first["options"][:2] == [["云", "船；羊", "1.5米"], ["云", "", "白"]]


@pytest.mark.parametrize(("name", "split", "message"), [("x", "dev", "Unknown"), ("distractors", "dev", "only train")])
def test_unknown_names_are_refused(name, split, message):
    with pytest.raises(ValueError, match=message):
        read_corpus(name, split)


@pytest.mark.parametrize("name", ["cmdag", "similes", "cmre"])
def test_spans_are_exact_and_training_holds_nothing_held_out(corpora, name):
    rows = read_corpus(name, "train")
    for row in rows:
        for metaphor in row["metaphors"]:
            for part in PARTS:
                span = metaphor[f"{part}_span"]
                assert span is None or row["text"][slice(*span)] == metaphor[part] != ""
    assert len({row["id"] for row in rows}) == len(rows) > 6000
    assert not any("yric" in row["text"] or "ldquo" in row["text"] for row in rows)
    others = ["cmdag"] if name == "cmdag" else ["similes", "cmre"]
    held_out = keys("nlpcc2024", "dev").union(*(keys(other, "dev", "test") for other in others))
    assert not held_out & {normalised(row["text"]) for row in rows}


def test_held_out_splits_are_as_published(corpora):
    similes, cmre, questions = load_chinese("similes"), load_chinese("cmre"), load_chinese("nlpcc2024", "dev")
    assert (len(similes), sum(map(bool, similes["metaphors"]))) == (2262, 987)
    assert similes.features == cmre.features
    kinds = Counter(metaphor["kind"] for metaphors in cmre["metaphors"] for metaphor in metaphors)
    assert (len(cmre), kinds.total(), set(kinds)) == (850, 540, {"vehicle", "action", "part", "attribute"})
    assert Counter(questions["answer"]) == {0: 152, 1: 117, 2: 114, 3: 117}


def test_published_distractors_are_three_triples(corpora):
    rows = read_corpus("distractors", "train")
    assert len(rows) > 2100
    assert all([len(triple) for triple in (row["answer"], *row["distractors"])] == [3] * 4 for row in rows)
    assert not keys("cmdag", "dev", "test") & {normalised(row["text"]) for row in rows}
