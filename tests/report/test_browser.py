"""The pages as a browser shows them. These skip without Chromium."""

import pandas as pd

import jaxstock

ATTACK = "<img src=x onerror=alert(1)><a href='//x'>a</a>"
CHARTS = "excess cumulative phase decay quantiles equity turnover sectors capacity"
NETWORK_CHARTS = "calibration coverage loss validation intensity gate"


def drawn(page):
    return {
        name.removesuffix("-chart")
        for name in page.locator(".plotly-graph-div").evaluate_all("all => all.map(c => c.id)")
    }


def test_a_run_with_hostile_names(show, simulation, small, tmp_path):
    names = {"SIM0000": ATTACK, "Sector 1": ATTACK, "SIM0001": "</script>"}
    bars, sectors = simulation.bars.replace({"ticker": names}), simulation.sectors.replace(names)
    run = jaxstock.train(
        "levyhyper", bars, tmp_path / "run", sectors=sectors, overrides=small | {"name": ATTACK}
    )
    page = show(run.path / "report.html")
    assert drawn(page) == {*CHARTS.split(), *NETWORK_CHARTS.split()}
    assert page.locator("h1").inner_text() == ATTACK
    assert ATTACK in page.locator("#sectors-chart").text_content()
    for heading, words in (("The regime gate", "at 0 only"), ("learned hyperedges", "a group of")):
        assert words in page.locator(f"h3:has-text('{heading}') + p").inner_text()
    assert page.locator(".verdict").bounding_box()["y"] < 400

    page.get_by_role("button", name="20 bp").click()
    page.locator("#equity-chart .legendtext", has_text="managed, 20 bp").wait_for()

    jaxstock.compare([run], tmp_path / "compared")
    assert drawn(show(tmp_path / "compared" / "report.html")) == {"models", "cost"}
    jaxstock.backtest(run, bars, tmp_path / "traded", sectors=sectors)
    assert drawn(show(tmp_path / "traded" / "report.html")) == set(CHARTS.split())


def test_the_first_screen_has_the_verdict_on_money_its_figures_and_its_chart(show, plant, tmp_path):
    market = plant(stocks=100, ic=0.08)
    metrics = jaxstock.backtest(market.scores, market.bars, tmp_path).metrics
    page = show(tmp_path / "report.html", viewport={"width": 1366, "height": 768})
    verdict, table = page.locator(".verdict"), page.locator("table").first
    low, high = metrics["managed"]["excess_interval"]
    first_sentence = verdict.inner_text().split(". ")[0]
    assert f"{metrics['excess_return']:+.1%} a year" in first_sentence
    assert f"{low:+.1%} to {high:+.1%}): reliably better" in first_sentence
    for text in ("next open", "next close", f"{metrics['information_ratio']:.2f}"):
        assert text in table.inner_text()
    boxes = [part.bounding_box() for part in (verdict, table, page.locator("#excess-chart"))]
    edges = [edge for box in boxes for edge in (box["y"], box["y"] + box["height"])]
    assert edges == sorted(edges) and edges[-1] <= 768


def test_a_volume_run_with_hostile_headlines(show, simulation, small_cgm, tmp_path):
    news = pd.concat(
        [
            simulation.news.assign(headline=text)
            for text in ("<img src=x onerror=alert(1)", "=cmd()")
        ]
    )
    bars, news = (
        table.replace({"ticker": {"SIM0000": ATTACK}}) for table in (simulation.bars, news)
    )
    run = jaxstock.train("cgm", bars, tmp_path, news=news, overrides=small_cgm)
    page = show(run.path / "report.html")
    assert ATTACK in page.locator("#graph-chart").text_content()
    assert "<img src=x onerror=alert(1)" in page.locator("td.text").all_inner_texts()
