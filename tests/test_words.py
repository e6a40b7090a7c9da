import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tropekit.corpus.banks import ENGLISH_BANKS, chinese_bank, english_bank
from tropekit.corpus.english import BENCHMARKS, UNKNOWN, load_english
from tropekit.corpus.sources import read_source
from tropekit.corpus.words import as_typed, is_word, split_sentences, split_tokens


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("don't well-worn don’t", ["don't", "well-worn", "don’t"]),
        ("“Go,” Dr. Li said.", ["“", "Go", ",", "”", "Dr.", "Li", "said", "."]),
        ("cafe\u0301 naïve", ["cafe\u0301", "naïve"]),
        ("hot🔥take 👨‍👩‍👧", ["hot", "🔥", "take", "👨‍👩‍👧"]),
        ("up 1,000.5% in the U.S.", ["up", "1,000.5", "%", "in", "the", "U.S."]),
        ("see https://a.org/b?c=1.", ["see", "https://a.org/b?c=1", "."]),
        ("wait--no...yes", ["wait", "--", "no", "...", "yes"]),
        ("\ufeffthe月亮rose", ["the", "月亮", "rose"]),
    ],
)
def test_tokens(text, tokens):
    assert split_tokens(text) == tokens


def test_sentence_ends():
    text = "Mr. J. Li came, e.g. Monday. “Why?” she\r\nasked.\n \nA title\r\n\r\nIt ends"
    openings = [sentence.tokens[0] for sentence in split_sentences(text)]
    assert openings == ["Mr.", "“", "A", "It"]


@settings(derandomize=True, max_examples=300)
@given(st.text() | st.text("ab .'-\n\r“é1,?U"))
def test_offsets_are_exact_and_no_letter_is_lost(text):
    spans = [(start, token) for sentence in split_sentences(text) for token, start in zip(*sentence, strict=True)]
    assert all(text[start : start + len(token)] == token for start, token in spans)
    assert [c for _, token in spans for c in token if is_word(c)] == [c for c in text if is_word(c)]


def test_as_typed():
    tokens = ["‘", "Ca", "n't", "go", ",", "’", "she", "said", "(", '"', "twice", '"', ")", "."]
    text, starts = as_typed(tokens)
    assert text == '‘Can\'t go,’ she said ("twice").'
    assert [text[start : start + len(token)] for token, start in zip(tokens, starts, strict=True)] == tokens


@pytest.mark.parametrize(
    ("name", "split", "labelled", "metaphors"),
    [
        ("vua18", "train", 116_622, 13_051),
        ("vua18", "dev", 38_628, 4_487),
        ("vua18", "test", 50_175, 6_243),
        ("vua-verbs", "test", 5_873, 1_761),
        ("vua20", "test", 22_196, 3_982),
        ("mohx", "test", 647, 315),
        ("trofi", "test", 3_737, 1_627),
        ("mohx-300", "test", 300, 150),
        ("trofi-300", "test", 300, 150),
    ],
)
def test_benchmarks_have_their_published_counts(corpora, name, split, labelled, metaphors):
    rows = load_english(name, split).to_list()
    labels = [label for row in rows for label in row["labels"] if label != UNKNOWN]
    assert (len(labels), sum(labels)) == (labelled, metaphors)
    assert all(len(row["words"]) == len(row["labels"]) == len(row["pos"]) for row in rows)
    letters = {character for row in rows for character in "".join(row["words"]) if not character.isascii()}
    assert letters <= set("£‘’—–…×¾áâèéêïñü\xad")


def test_vua20_keeps_whole_texts_apart(corpora):
    train, dev, test = ({row["doc"] for row in read()} for read in BENCHMARKS["vua20"].values())
    assert (len(train), len(dev), len(test)) == (82, 8, 27)
    assert len(train | dev | test) == 117


def test_a_changed_source_is_refused(tmp_path, monkeypatch):
    (tmp_path / "mohx").mkdir()
    (tmp_path / "mohx/tsi_300.csv").write_text("sentence,label\n")
    monkeypatch.setenv("TROPEKIT_DATA", str(tmp_path))
    with pytest.raises(OSError, match="sha256"):
        read_source("mohx/tsi_300.csv")


def test_starter_banks_are_large_and_balanced():
    targets = [
        (label, pos) for row in english_bank() for label, pos in zip(row["labels"], row["pos"], strict=True) if pos
    ]
    assert len(targets) >= 1000
    assert all(targets.count((0, pos)) == targets.count((1, pos)) > 50 for pos in ("VERB", "NOUN", "ADJ", "ADP"))
    assert len(chinese_bank()) >= 300


def test_the_development_bank_is_unseen():
    keys = {name: {tuple(map(str.lower, row["words"])) for row in english_bank(name)} for name in ENGLISH_BANKS}
    assert not keys.pop("english-dev") & set().union(*keys.values())


def test_banks_share_no_sentence_with_a_test_set(corpora):
    def key(row):
        return " ".join(filter(is_word, row["words"])).lower()

    ours = {key(row) for name in ENGLISH_BANKS for row in english_bank(name)}
    assert not ours & {key(row) for splits in BENCHMARKS.values() for row in splits["test"]()}
