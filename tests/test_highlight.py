import copy
import json
import pickle
import re
from html import unescape

from hypothesis import given, settings
from hypothesis import strategies as st

from tropekit.corpus.highlight import SHOWN_CHARACTERS, Highlighted

ROWS = [
    {"word": "soared", "start": 7, "end": 13, "label": "metaphor", "score": 0.9},
    {"word": "today", "start": 14, "end": 19, "label": "literal", "score": 0.1},
]


def marks(rows):
    return re.findall(r'<mark title="(\w+)[^>]*>([^<]*)</mark>', rows._repr_html_())


def test_it_is_a_plain_list():
    rows = Highlighted(ROWS, "Prices soared today")
    assert rows == ROWS == json.loads(json.dumps(rows))
    assert repr(rows) == repr(ROWS)
    for twin in (pickle.loads(pickle.dumps(rows)), copy.deepcopy(rows)):
        assert (twin, twin.text) == (rows, rows.text)


def test_it_passes_through_datasets_map():
    from datasets import Dataset

    texts = Dataset.from_dict({"text": ["", "Prices soared today"]})
    mapped = texts.map(lambda row: {"found": Highlighted(ROWS if row["text"] else [], row["text"])})
    assert list(mapped["found"]) == [[], ROWS]


def test_only_metaphors_are_marked():
    assert marks(Highlighted(ROWS, "Prices soared today")) == [("metaphor", "soared")]


def test_components_are_marked_and_options_listed():
    row = {"tenor": "月亮", "vehicle": "小船", "ground": "<弯>", "score": 0.9}
    found = Highlighted([{**row, "spans": {"tenor": [0, 2], "vehicle": [3, 5], "ground": None}}], "月亮像小船")
    assert marks(found) == [("tenor", "月亮"), ("vehicle", "小船")]
    assert "<td>&lt;弯&gt;</td>" in Highlighted([{"option": 0, **row}], "月亮像小船")._repr_html_()


def test_a_book_is_shown_in_part():
    late = {**ROWS[0], "start": SHOWN_CHARACTERS + 5, "end": SHOWN_CHARACTERS + 9}
    page = Highlighted([late], "a" * (SHOWN_CHARACTERS + 1234))._repr_html_()
    assert "1,234 more characters" in page and "<mark" not in page


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("<>&\"'/script 🙂", max_size=30), st.lists(st.lists(st.integers(0, 30), min_size=2, max_size=2)))
def test_any_text_under_any_spans_stays_itself(text, spans):
    rows = [{"score": 0.9, "spans": {"tenor": sorted(span)}} for span in spans]
    shown = re.search(r"line-height:1.8\">(.*?)</div>", Highlighted(rows, text)._repr_html_())[1]
    assert unescape(re.sub(r"</?mark[^>]*>", "", shown)) == text
    assert "<" not in re.sub(r"</?mark[^>]*>", "", shown)
