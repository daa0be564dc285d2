"""The verdict and tables of a ranking study."""

from jaxstock.report.tables import Json, TextTable, number

_METRICS = {
    "ic": "IC",
    "rank_ic": "RankIC",
    "fill_ic": "IC from the fill",
    "fill_rank_ic": "RankIC from the fill",
    "precision_at_10": "Precision at 10",
    "precision_at_20": "Precision at 20",
    "hit_rate_at_10": "Hit rate at 10",
    "hit_rate_at_20": "Hit rate at 20",
}
_CORRELATIONS = ("ic", "rank_ic", "fill_rank_ic")


def verdict(metrics: Json) -> str:
    """Judges by the wider of the two intervals: that over a few phases is too narrow."""
    spread = metrics["spread"]["fill_rank_ic"]
    if not spread["daily_interval"]:
        return "There are too few test days to tell the ranking from noise."
    bounds = [*spread["daily_interval"], *(spread["interval"] or ())]
    low, high = min(bounds), max(bounds)
    finding = "above noise" if low > 0 else "worse than chance" if high < 0 else "within noise"
    return (
        f"RankIC from the fill price is {metrics['fill_rank_ic']:.3f} "
        f"(95% interval {low:.3f} to {high:.3f}): {finding}."
    )


def tables(manifest: Json, metrics: Json) -> dict[str, TextTable]:
    return {
        "phases": phase_table(manifest, metrics),
        "seeds": seed_table(metrics),
        "ranking": ranking_table(metrics),
        "backtest": backtest_table(metrics),
    }


def ranking_table(metrics: Json) -> TextTable:
    def row(name: str) -> list[str]:
        spread = metrics["spread"][name]
        intervals = (spread["interval"], spread["daily_interval"])
        return [
            _METRICS[name],
            number(metrics[name]),
            number(spread["std"]),
            *(" to ".join(map(number, bounds)) if bounds else "-" for bounds in intervals),
        ]

    header = ["", "Mean", "Std", "95% by phase", "95% by day"]
    return TextTable("Ranking on the test windows", header, [row(name) for name in _METRICS])


def phase_table(manifest: Json, metrics: Json) -> TextTable:
    rows = [
        [str(dates["phase"]), " to ".join(dates["test"]), *_correlations(figures)]
        for dates, figures in zip(manifest["phases"], metrics["phases"], strict=True)
    ]
    return TextTable("By phase", ["Phase", "Test", *map(_METRICS.__getitem__, _CORRELATIONS)], rows)


def seed_table(metrics: Json) -> TextTable:
    rows = [[str(figures["seed"]), *_correlations(figures)] for figures in metrics["seeds"]]
    rows.append(["ensemble", *_correlations(metrics)])
    return TextTable("By seed", ["Seed", *map(_METRICS.__getitem__, _CORRELATIONS)], rows)


def backtest_table(metrics: Json) -> TextTable:
    formats = {"annual_return": ".1%", "sharpe": ".2f", "max_drawdown": ".1%", "turnover": ".1%"}
    rows = [
        [row["portfolio"], f"{row['cost_bps']} bp"]
        + [number(row[name], form) for name, form in formats.items()]
        for row in metrics["backtest"]
    ]
    title = f"Backtest, filled at the {metrics['fill'].replace('_', ' ')}"
    header = ["Portfolio", "Cost", "Return a year", "Sharpe", "Drawdown", "Turnover"]
    return TextTable(title, header, rows)


def _correlations(figures: Json) -> list[str]:
    return [number(figures[name]) for name in _CORRELATIONS]
