"""The verdict, tables and charts of a comparison: the LévyHyper paper's tables 1-5 and figure 4."""

import json
import math
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd
from plotly.subplots import make_subplots

from jaxstock.errors import caution
from jaxstock.evaluation.summary import COSTS_BPS
from jaxstock.portfolio.equal_weights import UNIVERSE
from jaxstock.report import managed, tables
from jaxstock.report.charts import BLUE, GREY, Charts, as_text, axes
from jaxstock.report.tables import Json, Page, TextTable, figure_table, label, number

_STANDARD_COST_BPS = 10
_COSTS = ("epoch_seconds", "inference_ms_per_day", "peak_megabytes")
_SHARPES = f"Sharpe, {' / '.join(map(str, COSTS_BPS))} bp"
_FINDINGS = {
    "reference ahead": "It is better than {} by more than noise.",
    "reference behind": "It is worse than {} by more than noise.",
    "within noise": "Its difference from {} is within noise.",
    "no test": "It cannot be tested against {}.",
}
_RESERVATIONS = {
    "suspect": "{} may read the future, since a result or a feature is too good to be true.",
    "within_day": "The forecasts of {} read each day's earlier bars, which one made on the "
    "evening before cannot.",
}


class Presentation(NamedTuple):
    tested: dict[str, str]  # by name. The verdict goes by the first that the reference has
    key_figures: tuple[str, ...]
    tables: Callable[[Json], dict[str, TextTable]]


def page(metrics: Json) -> Page:
    models = metrics["models"]
    headline = (
        f"{len(models)} models{' on SIMULATED data' * metrics['simulated']}, on the "
        f"{metrics['days']:,} days from {' to '.join(metrics['dates'])} and the "
        f"{metrics['stocks']:,} stocks that they have in common"
    )
    shown = _PRESENTATIONS[metrics["task"]].tables(metrics)
    shown["tests"] = _test_table(metrics, ablations=False)
    shown["ablation_tests"] = _test_table(metrics, ablations=True)
    settings = [[model["name"], settings_text(model)] for model in models if model["settings"]]
    title = "Chosen settings: what sets each apart from the others and from its model's preset"
    shown["settings"] = TextTable(title, ["Model", "Settings"], settings)
    shown["cost"] = _cost_table(models)
    return Page(headline, verdict(metrics), {name: own for name, own in shown.items() if own.rows})


def brief(metrics: Json) -> dict[str, TextTable]:
    rows = [model | {"model": model["name"]} for model in metrics["models"]]
    keys = ["model", *_PRESENTATIONS[metrics["task"]].key_figures]
    shown = {"accuracy": figure_table("On the common days and stocks", rows, keys)}
    table = _managed_table(metrics["models"])
    return shown | ({"managed": table} if table.rows else {})


def settings_text(model: Json) -> str:
    parts = []
    for name, value in model["settings"].items():
        tried = ", ".join(map(_value_text, model["tried"].get(name, ())))
        tuned = f" (tuned on validation among {tried})" if tried else ""
        parts.append(f"{name}={_value_text(value)}{tuned}")
    return "; ".join(parts)


def verdict(metrics: Json) -> str:
    reference = metrics["models"][0]
    metric, name = _main_metric(metrics)
    tests = [test for test in metrics["tests"] if test["metric"] == metric]
    sentences = [f"{reference['name']}'s {name} is {number(reference[metric])}."]
    for finding, form in _FINDINGS.items():
        if names := [test["model"] for test in tests if _finding(test) == finding]:
            sentences.append(form.format(", ".join(names)))
    for flag, form in _RESERVATIONS.items():
        if names := [model["name"] for model in metrics["models"] if model[flag]]:
            sentences.append(caution(form.format(", ".join(names))))
    owned = filter(None, (model.get("own_managed") for model in metrics["models"]))
    if lag := max(map(managed.index_lag, owned), default=0):
        sentences.append(managed.lag_text(lag))
    return " ".join(sentences)


def charts(metrics: Json) -> Charts:
    models = metrics["models"]
    metric, title = _main_metric(metrics)
    names = [as_text(model["name"]) for model in models]
    values = pd.Series([model[metric] for model in models], dtype=float)
    marker = {"size": 9, "color": [GREY if model["ablation"] else BLUE for model in models]}
    dots = axes(title, "").add_scatter(x=values, y=names, mode="markers", marker=marker)
    figures = {"models": dots}
    if "spread" in models[0]:
        spreads = [model["spread"][metric] for model in models]
        intervals = [tables.wider_interval(spread) or [math.nan] * 2 for spread in spreads]
        low, high = pd.DataFrame(intervals, dtype=float).to_numpy().T
        bars = {"array": high - values, "arrayminus": values - low, "color": GREY, "thickness": 1}
        dots.update_traces(error_x=bars)
    if any(model["cost"] for model in models):
        figures["cost"] = make_subplots(1, len(_COSTS), shared_yaxes=True)
        for column, key in enumerate(_COSTS, 1):
            costs = [(model["cost"] or {}).get(key) for model in models]
            bars = {"orientation": "h", "marker_color": BLUE, "name": label(key)}
            figures["cost"].add_bar(x=costs, y=names, row=1, col=column, **bars)
            figures["cost"].update_xaxes(title=label(key), col=column)
    for figure in figures.values():
        figure.update_layout(height=110 + 26 * len(models), hovermode="closest", showlegend=False)
        figure.update_yaxes(autorange="reversed", type="category")
    return figures


def portfolio(model: Json, cost: int = _STANDARD_COST_BPS, kind: str = "top") -> Json:
    rows = (row for row in model["backtest"] if row["cost_bps"] == cost)
    return next(row for row in rows if row["portfolio"].startswith(kind))


def _value_text(value: object) -> str:
    """In quotes, if it is empty or could be taken for the end of a setting."""
    text = str(value)
    return json.dumps(text, ensure_ascii=False) if not text or {";", "\n"} & set(text) else text


def _main_metric(metrics: Json) -> tuple[str, str]:
    tested = list(_PRESENTATIONS[metrics["task"]].tested.items())
    return next((pair for pair in tested if metrics["models"][0][pair[0]] is not None), tested[-1])


def _finding(test: Json) -> str:
    if not test["significant"]:
        return "no test" if test["p"] is None else "within noise"
    ahead = (test["difference"] < 0) == test["metric"].startswith("mse")
    return "reference ahead" if ahead else "reference behind"


def _ranking_tables(metrics: Json) -> dict[str, TextTable]:
    rows = [_ranking_row(model) for model in metrics["models"]]
    rivals = [row for row in rows if not row["ablation"]]
    ablations = [row for row in rows if row["ablation"]]
    reference = rows[0]
    costs = [portfolio(reference, cost) | {"cost a side": f"{cost} bp"} for cost in COSTS_BPS]
    top = f"{reference['portfolio']} at {_STANDARD_COST_BPS} bp"
    spreads = ["IC ± std", "IC, 95% interval", "RankIC ± std", "RankIC, 95% interval"]
    if metrics["phases"] == 1:
        spreads = ["ic", "IC, 95% interval", "rank_ic", "RankIC, 95% interval"]
    tradable = ["fill_rank_ic", "Tradable RankIC, 95% interval"]
    residuals = ["residual_ic", "Residual IC, 95% interval", "residual_rank_ic"]
    residual = "These folders keep no factors, so the residual IC needs --data"
    if metrics["factors"]:
        residual = f"Residual is after {tables.regressed_on(metrics)}"
    return {
        "accuracy": figure_table(
            "Ranking: means over phases, and the wider of the 95% intervals by phase and by day",
            rivals,
            ["model", *spreads, *tradable, "hit_rate_at_10"],
        ),
        "residual": figure_table(
            f"Stability, and what the known factors leave. {residual}",
            rows,
            ["model", "icir", "rank_icir", *residuals],
        ),
        "costs": figure_table(
            f"Cost sensitivity of {reference['name']}'s {reference['portfolio']}, "
            f"{tables.filled(metrics)}",
            costs,
            ["cost a side", *tables.PERFORMANCE],
        ),
        "portfolios": figure_table(
            f"Each model's scores as the same {top}, {tables.filled(metrics)}, whatever its own "
            "settings. The benchmark holds the stocks of the common universe equally",
            [*rivals, *_benchmark_rows(metrics)],
            ["model", *tables.PERFORMANCE, _SHARPES, "long-short Sharpe"],
        ),
        "managed": _managed_table(metrics["models"]),
        **managed.compared_tables(metrics["models"]),
        "ablations": figure_table(
            f"Ablations, with the {top}",
            ablations and [reference, *ablations],
            ["model", *tables.CORRELATIONS, "hit_rate_at_10", "sharpe", "max_drawdown"],
        ),
    }


def _ranking_row(model: Json) -> Json:
    row = model | portfolio(model) | {"model": model["name"]}
    for key in ("ic", "rank_ic"):
        row[f"{label(key)} ± std"] = f"{number(model[key])} ± {number(model['spread'][key]['std'])}"
    for key, spread in model["spread"].items():
        row[f"{label(key)}, 95% interval"] = tables.interval(tables.wider_interval(spread))
    row[_SHARPES] = " / ".join(number(portfolio(model, bp)["sharpe"], ".2f") for bp in COSTS_BPS)
    return row | {"long-short Sharpe": number(portfolio(model, kind="long-short")["sharpe"], ".2f")}


def _benchmark_rows(metrics: Json) -> list[Json]:
    benchmark = metrics["benchmark"]
    name = f"benchmark: {benchmark['stocks']:,.0f} stocks a day"
    rows = [portfolio(metrics["models"][0], kind=UNIVERSE) | {"model": name}]
    if benchmark["backtest"]:
        name = f"only the {benchmark['scored_stocks']:,.0f} scored by all"
        rows.append(portfolio(benchmark, kind=UNIVERSE) | {"model": name})
    return rows


def _managed_table(models: list[Json]) -> TextTable:
    owners = [model for model in models if model.get("managed")]
    rows = [managed.with_interval(model["managed"]) | {"model": model["name"]} for model in owners]
    title = "Each one's own managed portfolio, against its own benchmark and after its own costs"
    keys = ["model", "days", *managed.KEYS[:-1], *tables.PERFORMANCE[:-1], "benchmark_sharpe"]
    return figure_table(title, rows, keys)


def _cost_table(models: list[Json]) -> TextTable:
    runs = [model for model in models if model["seeds"]]
    rows = [(run["cost"] or {"device": "not recorded"}) | {"model": run["name"]} for run in runs]
    title = "Cost of one run, as it was trained"
    if not all(run["cost"] for run in runs):
        title += ". Ensembles and the runs of early releases record none"
    return figure_table(title, rows, ["model", *_COSTS, "days_per_epoch", "device"])


def _test_table(metrics: Json, ablations: bool) -> TextTable:
    reference, *others = metrics["models"]
    tested = _PRESENTATIONS[metrics["task"]].tested
    tests = {(test["model"], test["metric"]): test for test in metrics["tests"]}
    rows = [[model["name"]] for model in others if model["ablation"] == ablations]
    for row in rows:
        for test in (tests[row[0], metric] for metric in tested):
            error = "" if test["error"] is None else f" ± {test['error']:.4f}"
            difference = number(test["difference"], "+.4f") + error
            row += [difference, tables.p_value(test["holm_p"]), _finding(test)]
    header = ["Model"]
    for name in tested.values():
        header += [f"Difference in {name}", "p-value (Holm)", f"Finding on {name}"]
    over = metrics["tests"][0]["over"] if rows else ""
    title = f"The reference, {reference['name']}, less each {'ablation' if ablations else 'model'}"
    return TextTable(f"{title}, ± its standard error: paired tests over {over}", header, rows)


_PRESENTATIONS = {
    "ranking": Presentation(
        {"fill_rank_ic": "tradable RankIC", "ic": "IC"}, tables.KEY_FIGURES, _ranking_tables
    ),
    "volume": Presentation(
        {"accuracy_all": "accuracy", "mse_all": "MSE"}, tables.VOLUME_FIGURES, brief
    ),
}
