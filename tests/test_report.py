"""The report, in a real browser."""

import shutil

import pytest
from studies import english, essays, store

from tropekit.cli import main
from tropekit.corpus.study.report import write_report

FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
TEXT = "🙂 Prices soared in May, soared in June and fell in July while wages crawled."
SCORES = {"soared": 0.95, "crawled": 0.6, "in": 0.7, "fell": 0.3}


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS.split())


@pytest.fixture
def show(browser, tmp_path):
    """Opens the report of some results. Any error, or any request but for the page itself, fails the test."""
    page, events, path = browser.new_page(offline=True), [], tmp_path / "report.html"
    for name in ("pageerror", "console", "dialog"):
        page.on(name, lambda event: events.append(event))
    page.on("request", lambda request: request.url == path.as_uri() or events.append(request))

    def show(results):
        write_report(results, path)
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert not events


def texts(page, selector="#reader mark:not(.literal)"):
    return page.locator(selector).all_text_contents()


def colour(mark):
    return mark.evaluate("mark => getComputedStyle(mark).backgroundColor")


def test_shading_lists_and_slider(show, tmp_path):
    page = show(store(tmp_path / "w.csv", [english("plain", "The cat sat.", {}), english("news", TEXT, SCORES)]))
    at_first = ["soared", "in", "soared", "in", "in", "crawled"]
    assert texts(page) == at_first
    opacities = [float(colour(page.locator("#reader mark").nth(n)).split()[-1][:-1]) for n in (0, 1, 5)]
    assert opacities[0] > opacities[1] > opacities[2]
    assert texts(page, "#content-terms button") == ["soar verb2", "crawl verb1"]
    assert texts(page, "#function-terms button") == ["in 3"]
    assert texts(page, "#documents button") == ["news42.9", "plain0.0"]

    page.fill("#threshold", "0.95")
    assert texts(page) == ["soared", "soared"]
    assert texts(page, "dd") == ["2", "17", "2", "11.8"]
    page.fill("#threshold", "0.3")
    assert "fell" in texts(page)
    page.click("#reset")
    assert texts(page) == at_first

    page.click("#content-terms button")
    assert texts(page, "#concordance span") == ["soar: 2 metaphorical uses"]
    page.click("#reader h2 button")
    assert texts(page) == at_first


def test_a_click_explains_and_rulings_outlast_the_slider(show, tmp_path):
    document = english("news", TEXT, SCORES)
    explanation = {
        "examples": [{"text": "🙂 Hopes rose.", "start": 8, "end": 12, "label": "metaphor", "distance": 0.1}],
        "senses": [{"definition": "fly upwards", "examples": []}],
        "implicit": {"label": None, "reason": None},
        "judge": {"label": "metaphor", "reason": "Prices have no wings."},
    }
    document.extras = {1: {"explanation": explanation, "decided_by": "judge"}}
    results = store(tmp_path / "w.csv", [document])
    results.correct({("news", 4): False, ("news", 3): True})
    page = show(results)
    page.fill("#threshold", "1")
    assert (texts(page), texts(page, "mark.literal")) == (["soared", "May"], ["soared"])
    page.click("#reader mark")
    card = page.inner_text("#explanation")
    assert all(part in card for part in ("decided by the judge", "no wings", "fly upwards", "undecided"))
    assert texts(page, "#explanation mark") == ["rose"]
    page.keyboard.press("Escape")
    assert page.is_hidden("#explanation")


def test_text_stays_text(show, tmp_path):
    markup = "</script><!--<script><b id='made'>{{ 7 * 7 }} &amp; \u2028\r\n</b>"
    document = english(markup, markup, {"made": 0.9}, note=markup)
    document.lemmas = [markup] * document.length
    document.extras = {
        n: {"explanation": {"judge": {"label": markup, "reason": markup}}} for n in range(document.length)
    }
    page = show(store(tmp_path / "<b id='made'>.csv", [document], model=markup))
    page.click("#reader mark")
    assert texts(page, ".text") == texts(page, "#documents span") == [markup]
    assert page.title().startswith("<b id='made'>") and markup in page.text_content("#explanation")
    assert page.locator("#made").count() == 0


def test_chinese_has_three_colours(show, tmp_path):
    page = show(essays(tmp_path))
    assert texts(page, "#reader .tenor") == ["月亮", "歌声", "时间"]
    assert texts(page, "#reader .vehicle") == ["小船", "天籁", "流水"]
    assert texts(page, "#reader .ground") == ["弯弯的"]
    assert len({colour(page.locator("#reader mark").nth(n)) for n in range(3)}) == 3
    page.click("#reader mark:text('天籁')")
    assert "动听 inferred" in page.inner_text("#explanation")
    page.fill("#threshold", "0.9")
    assert texts(page) == ["月亮", "小船", "弯弯的"]


def test_a_long_text_is_paged_with_nothing_lost(show, tmp_path):
    document = english("novel", (TEXT + " ") * 300 + "🙂" * 6000 + " Spirits soared.", SCORES)
    page, read, marked = show(store(tmp_path / "w.csv", [document])), "", 0
    while True:
        read, marked = read + "".join(texts(page, ".text")), marked + len(texts(page))
        assert page.locator("*").count() < 2000
        if page.is_disabled(following := "#reader-pages [aria-label='Next page']"):
            break
        page.click(following)
    assert (read, marked) == (document.text, sum(document.labels))


def test_any_of_many_posts_can_be_found(show, tmp_path):
    page = show(store(tmp_path / "w.csv", [english(f"post {n}", TEXT, SCORES) for n in range(5000)]))
    assert texts(page, "#total-metaphors") == ["30,000"] and page.locator("*").count() < 2000
    page.fill("#document-filter", "post 4999")
    page.click("#documents button")
    assert texts(page, "#reader h2 button")[-1] == "post 4999"


@pytest.mark.parametrize("documents", [[], [english("empty", "")]])
def test_nothing_to_show(show, tmp_path, documents):
    assert texts(show(store(tmp_path / "w.csv", documents)), "dd") == [str(len(documents)), "0", "0", "–"]


def test_a_report_cannot_replace_a_table(tmp_path):
    with pytest.raises(ValueError, match=r"ends in \.html"):
        write_report(store(tmp_path / "w.csv", []), tmp_path / "w.csv")


def test_by_default_a_report_replaces_only_a_report(tmp_path, capsys):
    store(table := tmp_path / "w.csv", [])
    assert [main(["report", str(table)]) for _ in range(2)] == [0, 0]
    (tmp_path / "w.html").write_text("<title>My essay</title>")
    assert main(["report", str(table)]) == 1
    assert "is not a report" in capsys.readouterr().err
    assert (tmp_path / "w.html").read_text() == "<title>My essay</title>"
