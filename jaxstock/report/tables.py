"""The words and tables that the terminal and the HTML report share, for any task."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from jaxstock.runs.manifest import Manifest, Period

Json = dict[str, Any]

# Each figure's heading and format, by its key in `metrics.json`.
FIGURES = {
    "ic": ("IC", ".3f"),
    "rank_ic": ("RankIC", ".3f"),
    "fill_ic": ("Tradable IC", ".3f"),
    "fill_rank_ic": ("Tradable RankIC", ".3f"),
    "residual_ic": ("Residual IC", ".3f"),
    "residual_rank_ic": ("Residual RankIC", ".3f"),
    "icir": ("ICIR", ".3f"),
    "rank_icir": ("RankICIR", ".3f"),
    "precision_at_10": ("Precision at 10", ".3f"),
    "precision_at_20": ("Precision at 20", ".3f"),
    "hit_rate_at_10": ("Hit rate at 10", ".3f"),
    "hit_rate_at_20": ("Hit rate at 20", ".3f"),
    "annual_return": ("Annual return", ".1%"),
    "sharpe": ("Sharpe", ".2f"),
    "benchmark_sharpe": ("Sharpe of its benchmark", ".2f"),
    "max_drawdown": ("Max drawdown", ".1%"),
    "depth": ("Depth", ".1%"),
    "turnover": ("Turnover", ".1%"),
    "excess_return": ("Excess return", "+.1%"),
    "tracking_error": ("Tracking error", ".1%"),
    "forecast_tracking_error": ("As forecast", ".1%"),
    "information_ratio": ("Information ratio", ".2f"),
    "active_share": ("Active share", ".0%"),
    "volatility": ("Volatility", ".1%"),
    "largest_weight": ("Largest weight", ".1%"),
    "stocks": ("Stocks", ",.0f"),
    "weight": ("Mean weight", ".0%"),
    "capital": ("Capital", ",.0f"),
    "invested": ("Invested", ".0%"),
    "accuracy_all": ("Accuracy, all", ".3f"),
    "mse_all": ("MSE, all", ".4f"),
    "accuracy": ("Accuracy, selection", ".3f"),
    "mse": ("MSE, selection", ".4f"),
    "epoch_seconds": ("Seconds an epoch", ".2f"),
    "inference_ms_per_day": ("Inference, ms a day", ".2f"),
    "peak_megabytes": ("Peak memory, MB", ",.0f"),
    "days_per_epoch": ("Days an epoch", ","),
    "shares": ("Shares", ",.10g"),
    "value": ("Value", ",.0f"),
    "share_of_volume": ("Of ADV", ".2%"),
    "expected_cost": ("Cost", ",.0f"),
    "tail_loss": ("Shortfall, 95%", ",.0f"),
}
CORRELATIONS = ("ic", "rank_ic", "fill_rank_ic")
KEY_FIGURES = ("ic", "icir", "rank_ic", "rank_icir", "fill_rank_ic", "residual_ic")
PERFORMANCE = ("annual_return", "sharpe", "max_drawdown", "turnover")
VOLUME_FIGURES = ("accuracy_all", "mse_all", "accuracy", "mse")


class TextTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


class Page(NamedTuple):
    headline: str
    verdict: str
    tables: dict[str, TextTable]


def label(key: str) -> str:
    return FIGURES[key][0] if key in FIGURES else key[:1].upper() + key[1:]


def figure_table(title: str, rows: Iterable[Json], keys: Sequence[str]) -> TextTable:
    """A column for each key. One that is not among the `FIGURES` is shown as it is."""
    forms = {key: FIGURES[key][1] if key in FIGURES else "" for key in keys}
    cells = [[number(row.get(key), form) for key, form in forms.items()] for row in rows]
    return TextTable(title, [label(key) for key in keys], cells)


def regressed_on(metrics: Json) -> str:
    """The factors of the residual IC, in words."""
    sizes = {"market_cap": "size (market cap)", "traded_value": "size (traded value)"}
    *others, last = [sizes.get(name, name) for name in metrics["factors"]]
    return f"{', '.join(others)} and {last}"


def filled(metrics: Json) -> str:
    if (lag := metrics.get("label_lag", 0)) > 1:
        return f"filled at the {metrics['fill'].removeprefix('next_')} {lag} days after the score"
    return f"filled at the {metrics['fill'].replace('_', ' ')}"


def net_cost(net: Json) -> str:
    return " + ".join([f"{net['cost_bps']:g} bp", *net["charges"]])


def headline(config: Json, manifest: Manifest) -> str:
    data = manifest.data
    phases = manifest.phases
    source = "SIMULATED data" if data.simulated else data.source
    return (
        f"{config['name']} on {source}: {len(data.tickers):,} stocks, "
        f"{_count(len(phases), 'phase')}, {_count(len(manifest.seeds), 'seed')}, "
        f"out-of-sample from {Period(phases[0].test.first, phases[-1].test.last)}"
    )


def repair_table(manifest: Manifest) -> TextTable:
    rows = [row | {"move removed (×)": f"{row['factor']:.3g}"} for row in manifest.data.repairs]
    return figure_table("Price repairs", rows, ["date", "ticker", "repair", "move removed (×)"])


def number(value: float | None, form: str = ".3f") -> str:
    return "-" if value is None else format(value, form)


def p_value(value: float | None) -> str:
    return "< 0.001" if value is not None and value < 0.001 else number(value)


def wider_interval(spread: Json) -> list[float] | None:
    """One that spans those by day and by phase: that over a few phases is too narrow alone."""
    if not spread["daily_interval"]:
        return None
    bounds = [*spread["daily_interval"], *(spread["interval"] or ())]
    return [min(bounds), max(bounds)]


def interval(bounds: list[float] | None) -> str:
    return " to ".join(map(number, bounds)) if bounds else "-"


def _count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
