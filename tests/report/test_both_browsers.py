"""What must work in Chromium and in Firefox alike, from file://. Both are set to the dark theme."""

from functools import partial
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from browser import chromium, opened
from firefox import FirefoxPage, firefox
from made import labelled
from report_runs import trained

import foldwise
from foldwise.report import charts
from foldwise.report.blocks import Card, Grid, Section
from foldwise.report.page import notebook_html, opening_at, render_page

DARK_CARD, WHITE = "rgb(26, 34, 43)", "rgb(255, 255, 255)"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def open_page(request):
    if request.param == "firefox":
        with firefox(dark=True) as page:
            yield page.opened
    else:
        with chromium() as running:
            yield partial(opened, browser=running, color_scheme="dark")


def each(page, selector, value="e.textContent"):
    """A value for each such element that is shown."""
    shown = f'[...document.querySelectorAll("{selector}")].filter((e) => e.checkVisibility())'
    return page.evaluate(f"{shown}.map((e) => {value})")


def downloaded(page, selector):
    if isinstance(page, FirefoxPage):
        return page.downloaded(selector)
    with page.expect_download() as download:
        page.click(selector)
    return download.value.suggested_filename, download.value.path().read_text(encoding="utf-8")


def small_page():
    rows = [["female", "1"], ["sex=male", "2"], ["TotalCharges", "3"], ["東京都", "4"]]
    views = {name: charts.bars([name], [1], f"Axis of {name}") for name in ("first", "<second>")}
    wide = Grid([f"A_heading_with_no_spaces_{at}" for at in range(8)], [["long_word_" * 6, *["1,234"] * 7]])
    cards = [Card("Table", table=Grid(["Name", "Rows"], rows, searchable=True)), Card("Views", views=views)]
    folded = {"More": [Card("Folded", chart=charts.bars(["a"], [1], "Folded axis"))]}
    sections = [Section("One", "One", cards), Section("Two", "Two", [Card("Wide", table=wide)], folded=folded)]
    return render_page(title="A page & more", kind="test", sections=sections)


def test_the_filter_matches_the_starts_of_words(open_page):
    with open_page(small_page()) as page:
        for typed, found in {"male": "sex=male", "fem": "female", "charges": "TotalCharges", "京都": "東京都"}.items():
            page.fill("[type=search]", typed)
            assert each(page, "#one td:first-child") == [found]


def test_the_menu_moves_focus_and_sets_the_address(open_page):
    with open_page(small_page()) as page:
        page.press("nav a[href='#two']", "Enter")
        page.wait_for_selector("#two:focus")
        assert page.evaluate("location.hash") == "#two"
        page.click("nav a[href='#one']")
        page.wait_for_selector("#one:focus")
        page.go_back()
        page.wait_for_selector("#two:focus")


def test_controls_agree_with_the_content_after_back(open_page):
    with open_page(small_page()) as page:
        page.fill("[type=search]", "fem")
        page.select_option("article select", index=1)
        page.goto("about:blank")
        page.go_back()
        page.wait_for_selector("body[data-drawn=true]")
        (typed,), (chosen,) = each(page, "[type=search]", "e.value"), each(page, "article select", "e.value")
        assert len(each(page, "#one tbody tr")) == (1 if typed else 4)
        assert each(page, "#one .xtitle") == [f"Axis of {chosen}"]


def test_charts_are_dark_but_are_saved_light_with_a_title(open_page):
    with open_page(small_page()) as page:
        assert each(page, ".chart .main-svg:first-child", "e.style.backgroundColor") == [DARK_CARD]
        assert set(each(page, "article", "getComputedStyle(e).backgroundColor")) == {DARK_CARD}
        page.select_option("article select", index=1)
        name, svg = downloaded(page, "#one .save")
        assert name == "a-page-more-views-second.svg"
        texts = set(ElementTree.fromstring(svg).itertext())
        assert {"Views: <second>", "A page & more", "Axis of <second>"} <= texts
        assert WHITE in svg
        assert DARK_CARD not in svg


def test_paper_gets_every_chart_and_column(open_page):
    with open_page(small_page()) as page:
        page.evaluate("""addEventListener("beforeprint", () => (window.seen = {
            titles: [...document.querySelectorAll(".xtitle")].map((e) => e.textContent),
            paper: document.querySelector(".main-svg").style.backgroundColor,
            cut: [...document.querySelectorAll(".scroll")].some((e) => e.scrollWidth > e.clientWidth + 1),
        }) && null)""")
        assert page.pdf().startswith(b"%PDF")
        titles = ["Axis of first", "Axis of <second>", "Folded axis"]
        assert page.evaluate("window.seen") == {"titles": titles, "paper": WHITE, "cut": False}
        page.wait_for_selector("html:not(.paper)")
        assert each(page, ".xtitle") == titles[:1]


def test_subsets_open_in_the_same_page_and_lead_back(open_page):
    run = trained("by")

    def shows(title, option):
        page.wait_for_selector(f"#{'part' if option else 'whole'}:not([hidden]) .js-plotly-plot")
        assert [heading.endswith(title) for heading in each(page, "h1")] == [True]
        assert each(page, "#switch", "e.value") == [option]

    with open_page(run.report()) as page:
        page.click("td a[href='#subset-3']")
        shows("where colour is green", "subset-3")
        counts = [int(each(page, f"output[name={name}]")[0]) for name in ("passed", "alarms", "missed", "caught")]
        assert sorted(counts) == sorted(np.ravel(run.subsets["green"].result["confusion"]))
        page.click("#part nav a[href='#subsets']")
        shows("for each colour", "")
        page.select_option("#switch", index=1)
        shows("where colour is <b>red</b>", "subset-1")
        page.go_back()
        shows("for each colour", "")
        page.go_back()
        shows("where colour is green", "subset-3")
    with open_page(opening_at(run.report(), 3), anchor="#subset-2-checks") as page:
        shows("where colour is blue", "subset-2")
        page.wait_for_selector("#subset-2-checks:focus")


def test_the_menu_works_in_a_notebook_cell(open_page):
    with open_page(notebook_html(small_page())) as page:
        if isinstance(page, FirefoxPage):
            page.driver.switch_to.frame(0)
        frame = page if isinstance(page, FirefoxPage) else page.frames[1]
        frame.wait_for_selector("body[data-drawn=true] .point")
        frame.click("nav a[href='#two']")
        frame.wait_for_selector("#two:focus")
        assert each(frame, "h1") == ["A page & more"]
        if isinstance(page, FirefoxPage):
            page.driver.switch_to.default_content()


def test_a_columns_row_leads_to_its_chart(open_page):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(30, 25)))
    with open_page(foldwise.explore(frame).report()) as page:
        page.click("#overview tr:last-child a")
        page.wait_for_selector("details[open] article:focus .js-plotly-plot")
        assert each(page, "article:focus h3") == ["column_24"]
        assert 40 < each(page, "article:focus", "e.getBoundingClientRect().top")[0] < 600


def test_a_phone_shows_long_labels_and_the_slider_names_its_option(open_page):
    labels = {"yes": "Discharged home with outpatient follow-up", "no": "Discharged home without any follow-up"}
    rows = labelled().with_columns(pl.col("target").replace(labels))
    run = foldwise.train(rows, "target", models="linear", effort="quick", jobs=1)
    with open_page(run.report(), 390) as page:
        assert page.evaluate("[innerWidth, document.documentElement.scrollWidth <= innerWidth]") == [390, True]
        inside = """(() => {
            const [own, chart] = [e, e.closest(".chart")].map((each) => each.getBoundingClientRect());
            return own.left >= chart.left - 1 && own.right <= chart.right + 1 && own.bottom <= chart.bottom + 1;
        })()"""
        assert set(each(page, ".xtick text, .ytick text, .legendtext", inside)) == {True}
        for axis in "xy":
            ticks = each(page, f"article:has(.heatmaplayer image):has(table) .{axis}tick text")
            assert {tick.replace(" ", "") for tick in ticks} == {label.replace(" ", "") for label in labels.values()}
        above = "e.offsetTop + e.offsetHeight <= e.closest('article').querySelector('.chart').offsetTop"
        assert set(each(page, ".save", above)) == {True}
        page.press("[type=range]", "ArrowLeft")
        assert each(page, "output[name=option]") == ["--threshold 0.49"]
