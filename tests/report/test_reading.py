"""Hovering, zooming, swiping and printing, on a page of charts whose values are known."""

import itertools
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from plotly.subplots import make_subplots

from jaxstock.report import html
from jaxstock.report.charts import axes, draw, styled
from jaxstock.report.portfolio_charts import capacity_chart, sector_chart
from jaxstock.report.tables import Page, TextTable

DAYS = pd.bdate_range("2020-01-01", periods=1000)
GROWTH = np.geomspace(1, 15, len(DAYS))
LONG = "Independent Power & Renewable Electricity Producers"
SECTORS = [LONG, *(f"Consumer discretionary {number}" for number in range(11))]
CHOICES = ["0 bp", "10 bp", "20 bp", "10 bp + market impact + borrowing"]
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}


def growth_chart():
    """Like the equity chart: a log axis over a linear one, with buttons."""
    figure = make_subplots(2, 1, shared_xaxes=True, row_heights=[0.7, 0.3])
    for at, name in enumerate(CHOICES):
        line = go.Scatter(x=DAYS.strftime("%Y-%m-%d"), y=GROWTH * 10**at, visible=not at)
        figure.add_trace(line.update(name=f"managed, {name}"), 1, 1)
    figure.add_scatter(x=DAYS, y=-GROWTH / 100, name="drawdown", row=2, col=1)
    buttons = [
        {"label": name, "method": "restyle", "args": ["visible", [*(np.arange(4) == at), True]]}
        for at, name in enumerate(CHOICES)
    ]
    figure.update_yaxes(type="log", title="TOP", tickformat="~g", row=1)
    figure.update_xaxes(title="BOTTOM", row=2)
    return figure.update_layout(height=420, updatemenus=[{"type": "buttons", "buttons": buttons}])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    shares = pd.DataFrame({"a name of more than fifteen letters": 0.1234, "b": 0.5}, DAYS)
    sectors = [{"sector": name, "managed": 0.1, "universe": 0.05} for name in SECTORS]
    capacity = [{"capital": 10.0**power, "sharpe": 0.5, "invested": 1} for power in range(5, 12)]
    charts = {
        "cumulative": draw(axes("", "Share", tickformat=".0%"), shares),
        "phase": draw(axes("Phase", "IC"), pd.DataFrame({"IC": 0.01}, range(1, 41)), bars=True),
        "sectors": sector_chart(sectors),
        "capacity": capacity_chart(capacity),
        "growth": growth_chart(),
    }
    table = TextTable("Wide", ["Model", *"abcdefgh"], [[LONG, *["-0.012 to 0.034"] * 7, "LAST"]])
    template = html.template("page").environment.from_string(
        '{% extends "page.html" %}{% from "table.html" import show %}{% block results %}'
        "{{ show(tables.wide) }}{{ charts.cumulative }}"
        '<div class="pair">{{ charts.phase }}{{ charts.sectors }}</div>{{ charts.capacity }}'
        '<h2 id="before">Growth</h2><p class="aside">Text.</p>{{ charts.growth }}{% endblock %}'
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(html, "template", lambda name: template)
        metrics = {"kind": "backtest", "simulated": False}
        text = html.render("", Page("x" * 80, "", {"wide": table}), metrics, styled(charts))
    path = tmp_path_factory.mktemp("page") / "report.html"
    path.write_text(text, "utf-8")
    return path


@pytest.fixture(scope="module")
def desktop(show, path):
    return show(path, color_scheme="dark")


@pytest.fixture(scope="module")
def phone(show, path):
    return show(path, **PHONE)


def point(page, chart, across=0.5):
    area = page.locator(f"#{chart}-chart .nsewdrag").first
    area.evaluate("area => area.scrollIntoView({block: 'center'})")
    box = area.bounding_box()
    return box["x"] + across * box["width"], box["y"] + box["height"] / 2


def tooltip(page, chart):
    layer = page.locator(f"#{chart}-chart .hoverlayer")
    layer.locator("text").first.wait_for(timeout=5000)
    return layer.text_content()


def brightness(page, selector, style):
    colour = page.locator(selector).first.evaluate(f"one => getComputedStyle(one).{style}")
    return np.mean([float(part) for part in re.findall(r"[\d.]+", colour)[:3]])


def test_a_tooltip_has_the_day_the_digits_and_the_whole_name(desktop):
    desktop.mouse.move(*point(desktop, "cumulative"))
    pattern = r"2021-1[12]-\d\da name of more than fifteen letters : 12\.34%b : 50\.00%"
    assert re.fullmatch(pattern, tooltip(desktop, "cumulative"))


def test_the_y_axes_follow_the_dates_and_the_lines_that_are_shown(desktop):
    def state():
        layout = desktop.evaluate("document.getElementById('growth-chart').layout")
        first, last = layout["xaxis2"]["range"]
        shown = pd.Series(GROWTH, DAYS)[pd.Timestamp(first) : pd.Timestamp(last)].to_numpy()
        return shown[[0, -1]], 10 ** np.array(layout["yaxis"]["range"]), layout["yaxis2"]["range"]

    whole = state()
    desktop.mouse.move(*point(desktop, "growth", 0.4))
    desktop.mouse.down()
    desktop.mouse.move(*point(desktop, "growth", 0.5), steps=3)
    desktop.mouse.up()
    desktop.wait_for_function("!document.getElementById('growth-chart').layout.yaxis.autorange")
    (low, high), upper, lower = state()
    assert 0.97 * low < upper[0] < low < high < upper[1] < 1.03 * high < 5
    np.testing.assert_allclose(lower, [-high / 100, -low / 100], rtol=0.03)

    desktop.get_by_role("button", name="20 bp").click()
    np.testing.assert_allclose(state()[1], 100 * upper)
    desktop.get_by_role("button", name="0 bp", exact=True).click()
    desktop.mouse.dblclick(*point(desktop, "growth"), delay=20)
    desktop.wait_for_function("document.getElementById('growth-chart').layout.yaxis.autorange")
    np.testing.assert_allclose(state()[1], whole[1], rtol=0.01)


def test_a_swipe_scrolls_the_page_and_a_tap_shows_the_tooltip(phone):
    x, y = point(phone, "cumulative")
    phone.touchscreen.tap(x, y)
    assert "12.3" in tooltip(phone, "cumulative")

    before, touch = phone.evaluate("scrollY"), phone.context.new_cdp_session(phone)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 6, "touchEnd"]):
        points = [] if kind == "touchEnd" else [{"x": x, "y": y - 25 * step}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    phone.wait_for_function(f"scrollY > {before + 80}", timeout=5000)


@pytest.mark.parametrize("screen", ["desktop", "phone"])
def test_no_label_overprints_another_or_leaves_the_screen(screen, request):
    page = request.getfixturevalue(screen)
    labels = page.locator(":is(.cartesianlayer, .infolayer) text, button").evaluate_all(
        """all => all.filter(one => one.checkVisibility({visibilityProperty: true}))
            .map(one => ({text: one.textContent, ...one.getBoundingClientRect().toJSON()}))"""
    )
    labels = [label for label in labels if label["width"]]
    width = page.viewport_size["width"]
    assert {*SECTORS, *CHOICES, "10B"} <= {label["text"] for label in labels}
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert [one for one in labels if one["left"] < 0 or one["right"] > width] == []
    for a, b in itertools.combinations(labels, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
        assert min(across, down) < 1, (a["text"], b["text"])


def test_the_theme_follows_the_system_and_print_is_light(desktop):
    desktop.mouse.move(*point(desktop, "cumulative", 0.3))
    tooltip(desktop, "cumulative")
    papers = [("body", "backgroundColor"), (".ygrid", "stroke"), (".hoverlayer .bg", "fill")]
    inks = [("h1", "color"), *((f"{part} text", "fill") for part in (".ytick", ".hoverlayer"))]
    for media, scheme in (("print", "dark"), ("screen", "light"), ("null", "dark")):
        desktop.emulate_media(media=media, color_scheme=scheme)
        is_dark = media == "null"
        assert [brightness(desktop, *paper) < 128 for paper in papers] == [is_dark] * 3
        assert [brightness(desktop, *ink) > 128 for ink in inks] == [is_dark] * 3
    assert brightness(desktop, ".main-svg", "backgroundColor") == 0  # it is transparent


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler is not on the PATH")
def test_print_splits_no_chart_and_cuts_off_nothing(desktop):
    for gap in (0, 350, 700):  # at one of them, the chart meets the end of a page
        desktop.locator("#before").evaluate(f"heading => heading.style.paddingTop = '{gap}px'")
        command = ["pdftotext", "-", "-"]
        text = subprocess.run(command, input=desktop.pdf(format="A4"), capture_output=True).stdout
        pages = text.decode().split("\f")
        assert ["TOP" in page for page in pages] == ["BOTTOM" in page for page in pages]
        assert all(word in "".join(pages) for word in ("TOP", "LAST", "100B"))
