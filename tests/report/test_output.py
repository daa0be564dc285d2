import re
from pathlib import Path

import pandas as pd
import pytest

import jaxstock
from jaxstock import InputError
from jaxstock.report import comparison, html, ranking, volume
from jaxstock.report.export import check_destination, write_table
from jaxstock.report.terminal import print_page, print_scores

SCORES = pd.DataFrame(
    {"date": pd.Timestamp("2024-01-02"), "ticker": ["=cmd()", "[/bold]"], "phase": 1, "score": 0.5}
)


def test_the_report_holds_its_charts_and_needs_no_network(run):
    page = (run.path / "report.html").read_text("utf-8")
    assert all(part in page for part in ('id="phase-chart"', 'id="equity-chart"'))
    assert '"name":"equal-weight universe, 10 bp"' in page
    assert f"<td>{run.metrics['rank_ic']:.3f}</td>" in page
    assert not re.search(r"<(script|link)[^>]* (src|href)=", page)


def test_users_text_stays_text(run, tmp_path, capsys):
    write_table(SCORES, tmp_path / "scores.csv")
    assert list(pd.read_csv(tmp_path / "scores.csv")["ticker"]) == ["'=cmd()", "[/bold]"]
    print_scores(SCORES, None, run.folder.manifest)
    assert "[/bold]" in capsys.readouterr().out


def test_names_in_the_page_are_escaped(simulation, protocol, tmp_path):
    attack, bars = "<script>alert(1)</script>", simulation.bars.copy()
    bars.loc[(bars["ticker"] == "SIM0002") & (bars["date"] > "2024"), "open":"adj_close"] *= (
        10  # a repair
    )
    names = {"SIM0002": attack, "Sector 1": attack}
    tables = {"data": bars.replace({"ticker": names}), "sectors": simulation.sectors.replace(names)}
    run = jaxstock.train("reversal", out=tmp_path, overrides=protocol | {"name": attack}, **tables)
    page = (run.path / "report.html").read_text("utf-8")
    assert attack not in page
    assert "<td>&lt;script&gt;alert(1)" in page


def test_scores_replace_only_earlier_scores(run, tmp_path):
    write_table(SCORES, tmp_path / "scores.parquet")
    check_destination(tmp_path / "scores.parquet", {"phase"})
    (tmp_path / "bars.csv").write_text("date,ticker,close\n2024-01-02,A,1\n")
    for path in (tmp_path / "bars.csv", run.path / "predictions.parquet"):
        with pytest.raises(InputError, match="so it stays"):
            check_destination(path, {"phase"})


@pytest.mark.parametrize(
    ("by_phase", "by_day", "finding"),
    [
        ((0.01, 0.03), (0.005, 0.035), "above noise"),
        ((0.01, 0.03), (-0.005, 0.045), "within noise"),
        (None, (-0.03, -0.01), "worse than chance"),
        (None, None, "too few test days"),
    ],
)
def test_the_verdict_goes_by_the_wider_interval(run, by_phase, by_day, finding):
    spread = {"fill_rank_ic": {"interval": by_phase, "daily_interval": by_day}}
    assert finding in ranking.verdict(run.metrics | {"spread": spread})


def test_drawdowns_are_listed_under_the_equity_chart_if_there_are_any(run):
    def page(**changes):
        metrics = {key: value for key, value in run.metrics.items() if key != "drawdowns"}
        metrics |= {"config": run.config, "volume_forecasts": None, "notes": [], **changes}
        metrics |= {"kind": "backtest", "name": "scores", "source": "bars"}
        return html.render("backtest", ranking.backtest_page(metrics), metrics, run.charts)

    row = {"peak": "2024-07-01", "trough": "2024-08-05", "depth": 0.1234, "days": 40}
    text = page(drawdowns=[row | {"recovery": "2024-08-26"}, row | {"recovery": None}])
    table = text[text.index('id="equity-chart"') :].partition("</table>")[0]
    assert re.findall("<td>(.*?)</td>", table) == [
        *("2024-07-01", "2024-08-05", "2024-08-26", "12.3%", "40"),
        *("2024-07-01", "2024-08-05", "not yet", "12.3%", "40"),
    ]
    assert "worst drawdowns" not in page() + page(drawdowns=[])


def test_every_column_has_a_header_and_no_p_value_is_zero(run, capsys):
    reversed_scores = run.predictions[["date", "ticker"]].assign(score=-run.predictions["score"])
    metrics = jaxstock.compare([run, reversed_scores]).metrics
    for test, p in zip(metrics["tests"], (0.0004, 0.5, 0.001), strict=True):
        test["holm_p"] = p
    page = comparison.page(metrics)
    header, [row] = page.tables["tests"][1:]
    assert {cell for name, cell in zip(header, row, strict=True) if "p-value" in name} == {
        "< 0.001",
        "0.001",
    }
    print_page(page, None)
    assert "< 0.001" in capsys.readouterr().out
    study = ranking.study_tables(run.folder.manifest, run.metrics)
    assert all(all(table.header) for table in (*page.tables.values(), *study.values()))


@pytest.mark.parametrize(
    ("difference", "findings"),
    [
        ((0.01, 0.03), ["better by more than noise", "worse by more than noise"]),
        ((-0.03, -0.01), ["worse by more than noise", "better by more than noise"]),
        ((-0.01, 0.03), ["within noise"] * 2),
        (None, ["too few days for an interval"] * 2),
    ],
)
def test_the_volume_verdict_goes_by_the_interval_of_the_difference(difference, findings):
    older = jaxstock.load_run(Path(__file__).parents[1] / "runs" / "format_3" / "cgm")
    assert "interval" not in volume.verdict(older.metrics)
    assert "differences" not in volume.study_tables(older.folder.manifest, older.metrics)

    intervals = dict.fromkeys(["accuracy_difference", "mse_difference"], difference)
    intervals |= {"accuracy_all": (0.5, 0.6), "mse_all": (0.1, 0.2)}
    metrics = older.metrics | {"intervals": intervals}
    clauses = volume.verdict(metrics).removesuffix(".").split(";")
    assert all(map(str.endswith, clauses, findings)) and len(clauses) == 2
    assert ("(95% interval 0.100 to 0.200)" in clauses[1]) == bool(difference)
    tables = volume.study_tables(older.folder.manifest, metrics)
    assert all(all(table.header) for table in tables.values()) and "differences" in tables
