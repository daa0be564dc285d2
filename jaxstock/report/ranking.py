"""The verdict and tables of a ranking study."""

import pandas as pd

from jaxstock.errors import caution
from jaxstock.evaluation.assessment import BENCHMARK
from jaxstock.models.risk.jump_diffusion import QUANTILES
from jaxstock.portfolio.equal_weights import UNIVERSE
from jaxstock.portfolio.settings import MANAGED
from jaxstock.report import managed, tables
from jaxstock.report.tables import Json, Page, TextTable, figure_table, interval, number
from jaxstock.runs.manifest import Manifest

_BELOW = {name: f"Returns below {name}" for name in QUANTILES} | {
    "q01": "Breaches of the 99% VaR (q01)",
    "q05": "Breaches of the 95% VaR (q05)",
}


def verdict(metrics: Json) -> str:
    parts = (_money_verdict, _ranking_verdict, _leak_warning, _doubt_warning, managed.warnings)
    return " ".join(text for part in parts if (text := part(metrics)))


def _ranking_verdict(metrics: Json) -> str:
    if not (bounds := tables.wider_interval(metrics["spread"]["fill_rank_ic"])):
        return "There are too few test days to tell the ranking from noise."
    low, high = bounds
    finding = "above noise" if low > 0 else "worse than chance" if high < 0 else "within noise"
    return (
        f"The tradable RankIC is {metrics['fill_rank_ic']:.3f} (95% interval {low:.3f} to "
        f"{high:.3f}): {'too good to be true' if metrics.get('too_good') else finding}."
    )


def _money_verdict(metrics: Json) -> str:
    if MANAGED in metrics:
        return managed.verdict(metrics)
    if not (net := metrics.get("net")):  # older run folders have less
        return ""
    own, universe = (net[name]["sharpe"] for name in (MANAGED, UNIVERSE))
    if own is None or universe is None:
        return ""
    return (
        f"After {tables.net_cost(net)} a side, the managed portfolio's Sharpe ratio is {own:.2f}, "
        f"against {universe:.2f} for the {UNIVERSE}."
    )


def _leak_warning(metrics: Json) -> str:
    if suspects := metrics.get("suspect_features"):
        others = "".join(f", and check {other['feature']}" for other in suspects[1:3])
        return caution(
            f"The feature {suspects[0]['feature']} alone has a RankIC of "
            f"{suspects[0]['rank_ic']:.2f} with later returns, which is too good to be true. "
            f"Check that it was known at its date's close{others}."
        )
    if metrics.get("too_good"):
        return caution(
            "No real market is this predictable, so suspect a leak. Check that each score and "
            "feature uses nothing after its date's close."
        )
    return ""


def _doubt_warning(metrics: Json) -> str:
    if not (doubts := metrics.get("doubts")) or not doubts["material"]:
        return ""
    worst = doubts["portfolios"][0]
    return caution(
        f"The result rests on doubtful price moves, such as {doubts['ticker']} "
        f"{doubts['return']:+.0%} on {doubts['date']}. Without such moves, "
        f"the portfolio '{worst['portfolio']}' earns {worst['without']:.1%} a year, not "
        f"{worst['annual_return']:.1%}. Settle them in actions.*."
    )


def study_tables(manifest: Manifest, metrics: Json) -> dict[str, TextTable]:
    tests = zip(manifest.phases, metrics["phases"], strict=True)
    phases = [row | {"test": str(phase.test)} for phase, row in tests]
    seeds = [*metrics["seeds"], metrics | {"seed": "their mean"}]
    shown = {
        "phases": figure_table("By phase", phases, ["phase", "test", *tables.CORRELATIONS]),
        "seeds": figure_table("By seed", seeds, ["seed", *tables.CORRELATIONS]),
    }
    shown |= _member_table(metrics) | _score_tables(metrics)
    shown |= {"risk": _risk_table(metrics["risk"])} if metrics.get("risk") else {}
    return shown | _managed_tables(metrics)


def brief(metrics: Json) -> dict[str, TextTable]:
    shown = {"ranking": figure_table("Ranking", [metrics], tables.KEY_FIGURES)}
    shown |= _member_table(metrics)
    if net := metrics.get("net"):
        other = BENCHMARK if BENCHMARK in net else UNIVERSE
        rows = [net[name] | {"portfolio": name} for name in (MANAGED, other)]
        title = f"After {tables.net_cost(net)} a side, {tables.filled(metrics)}"
        shown["net"] = figure_table(title, rows, ["portfolio", *tables.PERFORMANCE[:-1]])
    return ({"active": managed.key_table(metrics)} if MANAGED in metrics else {}) | shown


def backtest_page(metrics: Json) -> Page:
    source = "SIMULATED data" if metrics["simulated"] else metrics["source"]
    shown = _score_tables(metrics) | _managed_tables(metrics)
    return Page(f"{metrics['name']} on {source}", verdict(metrics), shown)


def _managed_tables(metrics: Json) -> dict[str, TextTable]:
    """They come last, so that a terminal shows the key figures beside the verdict."""
    if MANAGED not in metrics:
        return {}
    return managed.detail_tables(metrics) | {"active": managed.key_table(metrics)}


def _member_table(metrics: Json) -> dict[str, TextTable]:
    if not (members := metrics.get("members")):
        return {}
    keys = ["member", "weight", *tables.CORRELATIONS]
    return {"members": figure_table("The ensemble's members", members, keys)}


def _score_tables(metrics: Json) -> dict[str, TextTable]:
    shown = {"ranking": _ranking_table(metrics), "backtest": _backtest_table(metrics)}
    if rows := metrics.get("drawdowns"):
        shown["drawdowns"] = _drawdown_table(rows)
    if rows := metrics.get("capacity"):
        keys = ["capital", "invested", "annual_return", "sharpe"]
        keys += ["excess_return", "information_ratio"] if MANAGED in metrics else []
        shown["capacity"] = figure_table("The managed portfolio by its capital", rows, keys)
    return shown


def _ranking_table(metrics: Json) -> TextTable:
    rows = []
    for name, spread in metrics["spread"].items():
        numbers = map(number, (metrics[name], spread["std"]))
        intervals = map(interval, (spread["interval"], spread["daily_interval"]))
        rows.append([tables.label(name), *numbers, *intervals])
    for name in ("icir", "rank_icir"):
        rows.append([tables.label(name), number(metrics.get(name)), "", "", ""])
    header = ["Metric", "Mean", "Std over phases", "95% interval by phase", "95% interval by day"]
    title = "Ranking" if "kind" in metrics else "Out-of-sample ranking"  # only a study can tell
    if metrics.get("label_lag"):
        title += f", with an execution lag of {metrics['label_lag']}"
    if metrics.get("factors"):
        title += f". Residual is after {tables.regressed_on(metrics)}"
    return TextTable(title, header, rows)


def _backtest_table(metrics: Json) -> TextTable:
    rows = [row | {"cost": f"{row['cost_bps']:g} bp"} for row in metrics["backtest"]]
    if (net := metrics["net"])["charges"]:
        rows.insert(0, rows[0] | net[MANAGED] | {"cost": tables.net_cost(net)})
    if BENCHMARK in net:
        rows.append(net[BENCHMARK] | {"portfolio": BENCHMARK, "cost": "0 bp"})
    title = f"Backtest, {tables.filled(metrics)}"
    return figure_table(title, rows, ["portfolio", "cost", *tables.PERFORMANCE])


def _drawdown_table(drawdowns: list[Json]) -> TextTable:
    rows = [row | {"recovery": row["recovery"] or "not yet"} for row in drawdowns]
    keys = ["peak", "trough", "recovery", "depth", "days"]
    return figure_table("The managed portfolio's worst drawdowns", rows, keys)


def _risk_table(risk: Json) -> TextTable:
    shares = {_BELOW[name]: (level, risk[f"below_{name}"]) for name, level in QUANTILES.items()}
    shares["Expected shortfall, 95%"] = risk["expected_shortfall"], risk["shortfall"]
    shares["Jumps"] = risk["jump_probability"], risk["jump_rate"]
    rows = [[name, *(number(x, ".1%") for x in pair)] for name, pair in shares.items()]
    rows.append(["AUC for jumps", "", number(risk["jump_auc"])])
    rows.append(["Pinball loss × 10,000", "", number(1e4 * risk["pinball"], ".2f")])
    return TextTable("Out-of-sample risk forecasts", ["Measure", "Forecast", "Observed"], rows)


def hyperedge_table(date: pd.Timestamp, hyperedges: pd.DataFrame) -> TextTable:
    header = ["Hyperedge", "Weight, in stocks", "Strongest members", "Correlates most with"]
    header += ["Largest sector"] if hyperedges["sector"].any() else []
    rows = hyperedges.round(1).astype("str").to_numpy()[:, : len(header)].tolist()
    return TextTable(f"The learned hyperedges on {date:%Y-%m-%d}", header, rows)
