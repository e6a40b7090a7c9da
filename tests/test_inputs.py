"""Every form of input gives the clean file's documents, or a message that names the cause."""

import csv
import io
import json
import random
import re
import zipfile
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tropekit.corpus.english import UNKNOWN
from tropekit.corpus.files import disk, prose
from tropekit.corpus.files.disk import CHINESE
from tropekit.corpus.files.inputs import Inputs, Reading, find_files, read_documents
from tropekit.corpus.files.labelled import read_labelled
from tropekit.corpus.study.annotated import Document
from tropekit.corpus.study.chunks import chunks_of
from tropekit.corpus.words import split_sentences

HEADER = ["id", "speaker", "text"]
ROWS = [
    ["007", "Ann B. Lee", "Prices soared, while wages crawled."],
    ["008", "José Núñez", "The café’s owner drowned in debt; nobody helped."],
    ["009", "Ann B. Lee", 'She said "no" and\nshut the door on the deal.'],
]
CLEAN = [(text, {"id": id_, "speaker": speaker}) for id_, speaker, text in ROWS]


def read(*paths, **reading):
    files = find_files(paths, reading.get("metadata"), print)
    return list(read_documents(files, Reading(**reading), print))


def contents(*paths, **reading):
    return [(document.text, document.columns) for document in read(*paths, **reading)]


def saved(folder, name, data):
    (path := folder / name).parent.mkdir(exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def delimited(rows, delimiter=",", end="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=end).writerows(rows)
    return text.getvalue()


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("title", [[], [["Posts, by party"], []], [["Posts", "", ""], ["Exported", "today", ""]]])
def test_delimited_files_however_saved(tmp_path, encoding, delimiter, title):
    rows = [*title, HEADER, ROWS[0], [], ["", "", ""], *ROWS[1:], []]
    path = saved(tmp_path, "posts.csv", delimited(rows, delimiter, "\r\n").encode(encoding))
    assert contents(path) == contents(path, column=" TEXT ") == CLEAN
    assert [document.name for document in read(path)] == ["posts.csv#1", "posts.csv#2", "posts.csv#3"]


def test_other_tables(tmp_path):
    records = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "a.parquet")
    saved(tmp_path, "b.jsonl", "\r\n\r\n".join(map(json.dumps, records)).encode("utf-8-sig"))
    saved(tmp_path, "c.TSV", delimited([HEADER, *ROWS], "\t"))
    workbook(
        tmp_path / "d.xlsx", notes=[["Made on Monday"]], posts=[["Posts"], [], *([None, *r] for r in [HEADER, *ROWS])]
    )
    assert contents(tmp_path) == CLEAN * 4


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["id", "day", "text"])
    book.active.append([7, datetime(2024, 2, 1), "Time flies._x000D_", "a note"])
    book.active["A2"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert contents(tmp_path) == [("Time flies.\r", {"id": "007", "day": "2024-02-01", "column_4": "a note"})]


@pytest.mark.parametrize("header", ["text", "post", "My posts\n\ntext"])
def test_one_column_keeps_its_commas(tmp_path, header):
    lines = ["Prices soared, wages crawled.", "Time flies, they say."]
    assert contents(saved(tmp_path, "a.csv", "\n".join([header, *lines]))) == [(line, {}) for line in lines]


@pytest.mark.parametrize("rest", [['It does," he said.', '"No" is a word.'], ["It does.", 'It flew."', "She sat."]])
def test_tabs_with_no_quoting(tmp_path, rest):
    lines = ['"Time flies, she said.', *rest]
    path = saved(tmp_path, "a.tsv", "id\ttext\n" + "".join(f"1\t{line}\n" for line in lines))
    assert [text for text, _ in contents(path)] == lines


def test_chinese_and_named_encodings(tmp_path):
    text = "月亮像小船一样弯弯的，她的歌声如同天籁。"
    path = saved(tmp_path, "a.csv", f"编号,句子\n1,{text}\n".encode("gb18030"))
    assert contents(path, legacy=CHINESE) == [(text, {"编号": "1"})]
    assert contents(saved(tmp_path, "b.txt", "Łódź".encode("cp1250")), encoding="cp1250") == [("Łódź", {})]


def test_an_accent_far_into_a_large_file(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "_BLOCK", 500)
    text = delimited([HEADER, *[ROWS[0]] * 50, ROWS[1]])
    for encoding in ("cp1252", "utf-16"):
        assert contents(saved(tmp_path, "a.csv", text.encode(encoding)))[-1] == CLEAN[1]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", "title,body\nWhy it all fell down,It was built on sand.\n", "--column: 'title', 'body'"),
        ("a.csv", "headline,notes\nMarkets Bleed,\nRates Soar,check this one with Ben\nJobs Vanish,\n", "--column"),
        ("a.csv", "prices soared again this year\nwages crawled behind them all\n", "Add a header"),
        ("a.csv", '"""We are drowning in bills."""\nWages crawled behind them.\n', "Add a header"),
        ("a.csv", "id,party\n1,Green\n", "--column"),
        ("a.csv", "Prices soared this year.\nWages crawled behind them.\n", "Add a header"),
        ("a.csv", 'id,text\n1,"Time flies.\n2,It does.\n', "quotation mark"),
        ("a.csv", "id,text\n", "no rows"),
        ("a.jsonl", '[{"text": "Time flies."}]', "not a JSON object"),
        ("a.xlsx", "id,text\n", "not a .xlsx file"),
        ("a.docx", "words", "not a .docx file"),
        ("a.parquet", "words", "(?i)parquet"),
        ("a.pdf", "%PDF", "Cannot read .pdf"),
        ("a.txt", "Time flies.".encode("utf-16-le"), "--encoding"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, name, data, cause):
    [error] = read(saved(tmp_path, name, data))
    assert str(error).startswith(f"{name}: ") and re.search(cause, str(error))


def test_a_bad_row_is_named_and_the_rest_go_on(tmp_path):
    saved(tmp_path, "a.csv", "id,text\n1,Time flies.\n2,Well, it does.\n3,So they say.\n")
    saved(tmp_path, "b.jsonl", '{"text": "Time flies \\ud83d"}\n{oops\n{"id": 3}\n{"text": "It does."}\n')
    found = [item.text if isinstance(item, Document) else str(item).split(":")[0] for item in read(tmp_path)]
    assert found == [
        "Time flies.",
        "a.csv#2",
        "So they say.",
        "Time flies \ufffd",
        "b.jsonl#2",
        "b.jsonl#3",
        "It does.",
    ]


def test_excels_unicode_text_is_a_table(tmp_path):
    assert contents(saved(tmp_path, "a.txt", delimited([HEADER, *ROWS], "\t", "\r\n").encode("utf-16"))) == CLEAN


def test_a_title_over_a_mostly_empty_column(tmp_path):
    rows = [["Survey 2024"], [], ["response", "code"], ["Time flies, they say."], ["It does.", "x"], ["It flew by."]]
    assert [text for text, _ in contents(workbook(tmp_path / "a.xlsx", one=rows))] == [row[0] for row in rows[3:]]


def test_a_merged_label_holds_for_each_of_its_rows(tmp_path):
    rows = [["text", "party"], ["Time flies.", "Red"], ["It does."], ["It flew."], ["Hope fades.", "Green"]]
    book = openpyxl.load_workbook(path := workbook(tmp_path / "a.xlsx", one=rows))
    book["one"].merge_cells("B2:B3")
    book.save(path)
    assert [columns["party"] for _, columns in contents(path)] == ["Red", "Red", None, "Green"]


def test_sheets_share_their_columns_and_others_are_named(tmp_path, capsys):
    one, two = [["text", "Party"], ["Time flies.", "Red"]], [["text", "party "], ["It does.", "Green"]]
    inputs = Inputs(io.BytesIO())
    inputs.read(read(workbook(tmp_path / "a.xlsx", one=one, two=two, more=[["speech"], ["It flew."]])), [], len)
    assert [document.columns for document in inputs] == [{"Party": "Red"}, {"Party": "Green"}]
    assert "no column 'text': more" in capsys.readouterr().out


def test_a_folders_review_sheets_and_densities_are_not_text(tmp_path):
    saved(tmp_path, "a.txt", "Time flies.")
    saved(tmp_path, "anna.csv", "word,pos,sentence,verdict,comment,id\nflies,VERB,Time [[flies]] by us.,,,tk1-0\n")
    saved(tmp_path, "density.csv", "side,per_100,low,high\nfor,1,0,2\n")
    assert contents(tmp_path) == [("Time flies.", {})]


def test_sheets_that_differ_are_ambiguous(tmp_path):
    path = workbook(tmp_path / "a.xlsx", one=[["post"], ["Time flies."]], two=[["reply"], ["It does."]])
    assert "'one', 'two'" in str(read(path)[0])
    assert contents(path, column="reply") == [("It does.", {})]


def test_prose(tmp_path):
    saved(tmp_path, "a.txt", "Café prices\r\nsoared.".encode("utf-16"))
    saved(tmp_path, "b.md", "# Time\n\nIt *flies*, [says Ann](https://a.example/b).\n\n```\nx = y\n```\n")
    body = (
        "<w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr><w:r><w:t>Pri</w:t></w:r><w:r><w:t>ces </w:t>"
        "</w:r><w:del><w:r><w:delText>fell</w:delText></w:r></w:del><w:ins><w:r><w:t>soared</w:t></w:r></w:ins></w:p>"
        "<w:tbl><w:tr><w:tc><w:p><w:r><w:t>Wages</w:t><w:tab/><w:t>crawled</w:t></w:r></w:p></w:tc></w:tr></w:tbl>"
    )
    with zipfile.ZipFile(tmp_path / "c.docx", "w") as archive:
        archive.writestr("word/document.xml", f'<w:document xmlns:w="w"><w:body>{body}</w:body></w:document>')
    text, markdown, word = read(tmp_path)
    assert text.text == "Café prices\nsoared."
    assert re.findall(r"\w+", markdown.masked) == ["Time", "It", "flies", "says", "Ann"]
    assert markdown.masked.index("flies") == markdown.text.index("flies")
    assert word.text == "Prices soared\n\nWages\tcrawled"


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "MAX_UNPACKED", 1000)
    monkeypatch.setattr(prose, "MAX_BYTES", 10)
    workbook(tmp_path / "a.xlsx", posts=[HEADER, *ROWS])
    saved(tmp_path, "b.txt", "Prices soared this year.")
    assert ["limit" in str(error) for error in read(tmp_path)] == [True, True]


@pytest.mark.parametrize("name", ["a.conll", "a.tsv"])
def test_conll_tokens(tmp_path, name):
    path = saved(tmp_path, name, '# sent_id = 1\r\nIt\tO\r\nflies\tB-METAPHOR\r\n"\tO\r\n\r\n#\tO\r\n1\tO\r\n')
    assert [document.words for document in read(path)] == [["It", "flies", '"'], ["#", "1"]]
    assert [sentence["labels"] for sentence in read_labelled(path)] == [[0, 1, 0], [0, 0]]


def test_folders_and_metadata(tmp_path):
    for name in (
        "a.txt",
        "2024/b.txt",
        "c.txt",
        ".hidden.txt",
        "~$a.docx",
        "d.pdf",
        "old.csv",
        "old.csv.results/e.txt",
    ):
        saved(tmp_path, name, "Time flies.")
    facts = saved(tmp_path, "facts.csv", "party;Speech\nGreen;A\nRed;2024\\b.txt\nBlue;gone.txt\n")
    found = {document.name: document.columns.get("party") for document in read(tmp_path, metadata=facts)}
    assert found == {"2024/b.txt": "Red", "a.txt": "Green", "c.txt": None}
    for table, cause in (("file,party\nx,Red\n", "No column holds"), ("file,party\na,Red\na,Blue\n", "Two different")):
        with pytest.raises(ValueError, match=cause):
            read(tmp_path, metadata=saved(tmp_path, "facts.csv", table))


def test_names_are_unique(tmp_path):
    a, b = (saved(tmp_path, f"{folder}/x.txt", "Time flies.") for folder in "ab")
    assert [document.name for document in read(a.parent, b.parent, a)] == [a.as_posix(), b.as_posix()]


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("a.tsv", 'index\tlabel\tsentence\tPOS\tw_index\nt 1\t0\t" It flies "\tX\t1\nt 1\t1\t" It flies "\tVERB\t2\n'),
        ("a.tsv", 'index\tlabel\tsentence\tPOS\nt 1\t_ 0 1 _\t" It flies "\tX X VERB X\n'),
        ("a.csv", 'Sentence;Label;v_index\n""" It flies """;;0\n""" It flies """;0;1\n""" It flies """;1;2\n'),
        ("a.conll", '"\nIt O\nflies VERB B-METAPHOR\n" _\n'),
    ],
)
def test_labelled_files(tmp_path, name, table):
    [sentence] = read_labelled(saved(tmp_path, name, table))
    assert (sentence["words"], sentence["labels"]) == (['"', "It", "flies", '"'], [UNKNOWN, 0, 1, UNKNOWN])


def test_prefixed_labels_and_bad_ones(tmp_path):
    [sentence] = read_labelled(saved(tmp_path, "a.csv", "txt_id,sentence_txt\nt,Time M_flies .\nt,\n"))
    assert (sentence["doc"], sentence["words"], sentence["labels"]) == ("t", ["Time", "flies", "."], [0, 1, 0])
    [sentence] = read_labelled(saved(tmp_path, "a.csv", "sentence,label\n@PM_Modi soars,0 1\n"))
    assert (sentence["words"], sentence["labels"]) == (["@PM_Modi", "soars"], [0, 1])
    [sentence] = read_labelled(saved(tmp_path, "a.csv", "sentence,label\nTime M_flies,1\n"))
    assert (sentence["words"], sentence["labels"]) == (["Time", "flies"], [0, 1])
    for table, cause in (("Time flies,maybe,1", "label 'maybe'"), ("Time flies,1,2", "0 to 1"), ("Time,,0", "No word")):
        with pytest.raises(ValueError, match=cause):
            read_labelled(saved(tmp_path, "a.csv", f"sentence,label,w_index\n{table}\n"))


@pytest.mark.parametrize("seed", range(5))
def test_dividing_a_long_document_changes_no_sentence(seed):
    rng = random.Random(seed)
    bits = [
        "Dr. Lee",
        "soared.",
        "It",
        "the U.S. Army",
        "\n\n",
        "\n",
        '"Why?"',
        "3.5",
        "月亮。",
        "(Applause.)",
        "in",
        "a",
    ]
    text = " ".join(rng.choices(bits, k=6000))
    whole = Document("a", text, ignored=[list(match.span()) for match in re.finditer(r"\(Applause.\)", text)])
    chunks = list(chunks_of([whole], 500, divide=True))
    assert len(chunks) > 5 and "".join(chunk.documents[0].text for chunk in chunks) == text
    assert list(split_sentences(whole.masked)) == [
        (tokens, [chunk.offset + start for start in starts])
        for chunk in chunks
        for tokens, starts in split_sentences(chunk.documents[0].masked)
    ]


@pytest.mark.parametrize("text", ["“Time flies.”", "‘Yes’ — Ann", "It’s £5 – a steal…"])
def test_a_short_windows_file(tmp_path, text):
    assert contents(saved(tmp_path, "a.txt", text.encode("cp1252"))) == [(text, {})]


@pytest.mark.parametrize(
    ("text", "encoding"), [("月亮像小船一样弯弯的。", "gb18030"), ("Время летит быстро.", "cp1251")]
)
def test_another_script_is_not_taken_for_accented_english(tmp_path, text, encoding):
    [error] = read(saved(tmp_path, "a.txt", text.encode(encoding)))
    assert "--encoding" in str(error)


def test_text_that_its_file_does_not_store_as_text(tmp_path):
    pq.write_table(pa.table({"text": ["The café soared.".encode()]}), tmp_path / "a.parquet")
    workbook(tmp_path / "b.xlsx", posts=[["text"], ["It soared _xD83D__xDE00_ and fell _xD83D_."]])
    assert [text for text, _ in contents(tmp_path)] == ["The café soared.", "It soared 😀 and fell \ufffd."]


def test_the_text_column_is_not_guessed(tmp_path):
    [error] = read(saved(tmp_path, "a.csv", "text,profile\nOn fire,I teach history in a small town.\n"))
    assert "--column: 'text', 'profile'" in str(error)
    [error] = read(saved(tmp_path, "b.csv", "1,prices soared all year\n2,wages crawled behind them\n"))
    assert "Add a header" in str(error)


def test_numbered_files_are_not_joined_on_another_column_of_numbers(tmp_path):
    files = [saved(tmp_path, f"{number}.txt", "Time flies.") for number in (1, 2)]
    facts = saved(tmp_path, "facts.csv", "rank,file,party\n1,2.txt,Red\n2,1.txt,Green\n")
    assert [document.columns["party"] for document in read(*files, metadata=facts)] == ["Green", "Red"]
    with pytest.raises(ValueError, match="'rank', 'speech' could name"):
        read(*files, metadata=saved(tmp_path, "facts.csv", "rank,speech\n1,2\n2,1\n"))
    facts = saved(tmp_path, "facts.csv", "id,speech\n2,2.txt\n1,1.txt\n")
    assert [document.columns["id"] for document in read(*files, metadata=facts)] == ["1", "2"]


def test_numbered_conll_tokens(tmp_path):
    path = saved(tmp_path, "a.conll", "1\tIt\tPRON\tO\n2\tflies\tVERB\tB-METAPHOR\n\n1\t1984\tNUM\tO\n")
    assert [document.words for document in read(path)] == [["It", "flies"], ["1984"]]
    assert [(row["pos"], row["labels"]) for row in read_labelled(path)] == [(["PRON", "VERB"], [0, 1]), (["NUM"], [0])]


@pytest.mark.parametrize(
    "markdown",
    [
        "```x = y``` Time flies",
        "--- \nlast-edit: today\n--- \nTime flies",
        "[Time](https://a.example/Time_(physics)) flies",
        '[Time][one] flies\n\n[one]: https://a.example/b "A title"',
        "Time[^note]\n\n[^note]: flies",
        "Time&nbsp;&amp; flies",
        "1) Time\n- [x] flies\n\n    ```sh\n    ls\n    ```",
        "[Time]: flies.",
    ],
)
def test_only_markdowns_prose_is_read(tmp_path, markdown):
    [document] = read(saved(tmp_path, "a.md", markdown))
    assert re.findall(r"\w+", document.masked) == ["Time", "flies"]


def test_word_links_notes_and_text_boxes(tmp_path):
    box = "<w:txbxContent><w:p><w:r><w:t>Wages</w:t></w:r></w:p></w:txbxContent>"
    body = (
        "<w:p><w:hyperlink><w:r><w:t>Prices </w:t></w:r></w:hyperlink><w:r><w:instrText>HYPERLINK a</w:instrText>"
        f"<w:t>soared</w:t><w:footnoteReference/><w:Choice>{box}</w:Choice><w:Fallback>{box}</w:Fallback></w:r></w:p>"
    )
    with zipfile.ZipFile(tmp_path / "a.docx", "w") as archive:
        archive.writestr("word/document.xml", f'<w:document xmlns:w="w"><w:body>{body}</w:body></w:document>')
    assert contents(tmp_path) == [("Prices soared\n\nWages", {})]
