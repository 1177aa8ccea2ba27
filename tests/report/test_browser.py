"""The pages in real Chromium. `opened` fails on any console error or network request."""

import pytest
from browser import chromium, opened
from report_runs import FILE, LEVEL, NAME, NO, YES, marked_up, trained

import foldwise
from foldwise.report import charts
from foldwise.report.blocks import Card, Grid, Section
from foldwise.report.page import render_page
from foldwise.report.wording import shorten

MARKS = ".scatterlayer .js-line, .scatterlayer .point, .barlayer .point, .heatmaplayer image"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def unfold(page):
    page.evaluate("for (const details of document.querySelectorAll('details')) details.open = true")
    page.wait_for_selector(".chart:not(.js-plotly-plot)", state="detached")


def assert_all_drawn(page, at_least):
    unfold(page)
    marks = page.eval_on_selector_all(
        ".chart", "(all, marks) => all.map((c) => c.querySelectorAll(marks).length)", MARKS
    )
    assert len(marks) >= at_least
    assert all(marks)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def card(page, title):
    return page.locator("article", has=page.get_by_role("heading", name=title, exact=True))


def tooltip(page, title, mark, across=0.5, down=0.5):
    """The tooltip's text with the mouse on the first such mark in a card."""
    chart = card(page, title).locator(".chart")
    chart.scroll_into_view_if_needed()
    box = chart.locator(mark).first.bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
    return chart.locator(".hovertext").text_content()


@pytest.mark.parametrize(("kind", "width"), [("multiclass", 375), ("forecast", 1280)])
def test_every_chart_draws(browser, kind, width):
    with opened(trained(kind).report(), width, browser) as page:
        assert_all_drawn(page, 9)


def test_the_slider_menu_legend_and_zoom_work(browser):
    run = trained("binary")
    held_out = run.validation
    hit = (held_out["actual"] == "yes").to_numpy()
    with opened(run.report(), browser=browser) as page:
        assert_all_drawn(page, 12)

        def counts():
            return [int(page.inner_text(f"output[name={name}]")) for name in ("passed", "alarms", "missed", "caught")]

        assert counts() == [cell for row in run.result["confusion"] for cell in row]
        page.locator("input[type=range]").fill("19")
        flagged = held_out["probability_yes"].to_numpy() >= 0.2
        assert page.inner_text("output[name=threshold]") == "20%"
        assert counts() == [
            (~flagged & ~hit).sum(),
            (flagged & ~hit).sum(),
            (~flagged & hit).sum(),
            (flagged & hit).sum(),
        ]

        effects = card(page, "Effect of the top columns")
        effects.locator("select").select_option("x2")
        assert effects.locator(".xtitle").text_content() == "x2"

        learning = card(page, "Would more data help?")
        learning.locator(".legendtoggle").last.click()
        learning.locator(".scatterlayer .trace").nth(1).wait_for(state="detached")
        box = learning.locator(".nsewdrag").bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 20)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] - 20, box["y"] + 120, steps=3)
        page.mouse.up()
        assert learning.locator(".chart").evaluate("(chart) => chart.layout.xaxis.range[0]") > 0
        learning.get_by_role("button", name="Reset zoom").click()
        assert learning.locator(".chart").evaluate("(chart) => chart.layout.xaxis.range[0]") == 0


def assert_no_markup_was_read(page):
    assert page.locator("body img, main u, main i, a[href='//a'], svg a, svg tspan[style*=font]").count() == 0


def test_markup_in_a_run_shows_as_text(browser):
    with opened(trained("markup").report(), browser=browser) as page:
        assert page.inner_text("h1") == "Predicting <u>t</u>"
        assert YES in page.inner_text(".subtitle")
        assert NO in page.inner_text(".subtitle")
        assert YES in card(page, "Confusion matrix").locator(".ytick").all_text_contents()
        mistaken = tooltip(page, "Confusion matrix", "image", 0.75, 0.25)
        assert YES in mistaken
        assert NO in mistaken
        assert NAME in tooltip(page, "Importance of each column", ".point")
        assert shorten(NAME, 40) in tooltip(page, "Effect of the top columns", ".point")
        assert_no_markup_was_read(page)


def test_markup_in_subset_names_shows_as_text(browser):
    with opened(trained("by").report(), 375, browser) as page:
        assert_all_drawn(page, 3)
        assert LEVEL in page.locator(".legendtext").all_text_contents()
        assert LEVEL in tooltip(page, "Importance of each column", "image", 0.1, 0.1)
        assert_no_markup_was_read(page)


def test_markup_in_a_profile_shows_as_text(browser, tmp_path):
    marked_up().write_csv(tmp_path / FILE)
    with opened(foldwise.explore(tmp_path / FILE, "<u>t</u>").report(), browser=browser) as page:
        assert_all_drawn(page, 8)
        assert page.inner_text("h1") == FILE
        assert NAME in page.locator("td").all_text_contents()
        assert NAME in tooltip(page, "Strength of each relation", ".point")
        assert_no_markup_was_read(page)


def small_page():
    rows = [["beta", "1,200"], ["alpha two", "90"], ["alpha", "300"]]
    cards = [
        Card("Table", table=Grid(["Name", "Rows"], rows, searchable=True)),
        Card("Chart", chart=charts.bars(["007", "7"], [1, 2]), wide=True),
    ]
    return render_page(title="A page", kind="test", sections=[Section("One", "One", cards)])


def test_tables_sort_and_filter_and_charts_fit_paper(browser):
    with opened(small_page(), browser=browser) as page:
        assert page.locator(".ytick").all_text_contents() == ["007", "7"]
        page.get_by_role("columnheader", name="Rows").click()
        assert page.locator("td:first-child").all_inner_texts() == ["beta", "alpha", "alpha two"]
        page.get_by_role("searchbox").fill("TWO alp")
        assert page.locator("td:first-child:visible").all_inner_texts() == ["alpha two"]

        def width():
            return float(page.locator(".main-svg").first.get_attribute("width"))

        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert width() <= 700
        page.evaluate("dispatchEvent(new Event('afterprint'))")
        assert width() > 1000


def test_a_touch_screen_is_promised_only_what_works(browser):
    with opened(small_page(), 390, browser, has_touch=True, is_mobile=True) as page:
        assert page.inner_text(".hint") == "Tap a mark in a chart for its value."
        assert page.locator(".chart").evaluate("(chart) => chart.layout.dragmode") is False
        page.locator(".chart").scroll_into_view_if_needed()
        box = page.locator(".point").last.bounding_box()
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        assert page.locator(".hovertext").text_content() == "72"
