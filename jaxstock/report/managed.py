"""The verdict and tables of the managed portfolio against its benchmark."""

from collections.abc import Mapping

from jaxstock.errors import caution
from jaxstock.portfolio import benchmark
from jaxstock.portfolio.live import OTHER_WAYS, PARTIAL, PARTIAL_ADVICE, advice_on
from jaxstock.portfolio.settings import INVESTED, MANAGED
from jaxstock.portfolio.skill import LEAST_DAYS
from jaxstock.report import tables
from jaxstock.report.tables import Json, TextTable, figure_table, number

KEYS = ("excess_return", "tracking_error", "information_ratio", "Its 95% interval", "turnover")
PARTS = {
    "market": "Market",
    "sector": "Sector",
    "style": "Style",
    "selection": "Stock selection",
    "costs": "Costs",
    "index_gap": "Index gap",
}

_WEIGHTS = {
    benchmark.EQUAL: "equal over the universe",
    benchmark.BY_CAPITALISATION: "by capitalisation",
    benchmark.LISTED: "those of your table",
}
_UNIVERSES = {
    benchmark.EQUAL: "the equal-weight index of the universe",
    benchmark.BY_CAPITALISATION: "the capitalisation-weighted universe",
    benchmark.LISTED: "your benchmark's weights",
    benchmark.CASH: "cash",
}
_DIVIDENDS = 0.005  # a year. An index that lags its stocks by more seems to lack theirs
_OFTEN = 0.05  # of the days


def verdict(metrics: Json) -> str:
    managed = metrics[MANAGED]
    if (excess := managed["excess_return"]) is None:
        return ""
    net = metrics["net"]
    charges = f", with {' and '.join(net['charges'])}" if net["charges"] else ""
    claim = (
        f"At {net['cost_bps']:g} bp a side{charges}, the managed portfolio's excess return over "
        f"{benchmark_name(managed['benchmark'])} is {excess:+.1%} a year"
    )
    if not (bounds := managed["excess_interval"]):
        return f"{claim}: unproven, on so few days."
    lag = index_lag(managed)
    finding = "too good to be true" if metrics.get("too_good") else finding_of(bounds, lag)
    sentences = [f"{claim} (95% interval {bounds[0]:+.1%} to {bounds[1]:+.1%}): {finding}."]
    for other in managed["fills"][1:]:
        own = other["excess_interval"] and finding_of(other["excess_interval"], lag)
        if own and own != finding_of(bounds, lag):
            sentences.append(
                f"With orders {tables.filled(metrics | other)} it is "
                f"{other['excess_return']:+.1%}: {own}."
            )
    if lag:
        sentences.append(f"{lag_text(lag)} It counts as better only by what is left without that.")
    return " ".join(sentences)


def index_lag(managed: Json) -> float:
    """What the benchmark's own stocks earn beyond it in a year, if that looks like dividends."""
    lag = managed["benchmark"].get("lag") or 0
    return lag if lag > _DIVIDENDS else 0


def lag_text(lag: float) -> str:
    return (
        f"The index lags its own stocks by {lag:.1%} a year, as a price index does by their "
        "dividends, and that flatters the portfolio."
    )


def finding_of(bounds: list[float], lag: float = 0) -> str:
    if bounds[0] > lag:
        return "reliably better"
    return "reliably worse" if bounds[1] < 0 else "unproven"


def warnings(metrics: Json) -> str:
    managed = metrics.get(MANAGED) or {}
    found = [_skill_warning(managed["skill"])] if "skill" in managed else []
    for breach in managed.get("breaches", ()):
        if breach["days"] > (_OFTEN if breach["stated"] else 0.5) * managed["decisions"]:
            default = "" if breach["stated"] else "The default of "
            found.append(
                f"{default}portfolio.{breach['setting']} could not be kept on {breach['days']:,} "
                f"of {managed['decisions']:,} days."
            )
    if (coverage := managed.get("coverage", 1)) < PARTIAL:
        found.append(f"Only {coverage:.0%} of the universe has a score. {PARTIAL_ADVICE}")
    if (invested := managed.get("invested", 1)) < INVESTED:
        found.append(
            f"Whole lots, volume or the limits left {1 - invested:.0%} of the capital in cash."
        )
    if days := managed.get("benchmark", {}).get("missing_days"):
        found.append(f"The index has no level on {days:,} days, where its weights stand in.")
    if days := managed.get("benchmark", {}).get("unlisted_days"):
        found.append(
            f"The table of the benchmark's weights has no list yet on {days:,} days, where "
            "capitalisation or else equal weights stand in."
        )
    return " ".join(caution(text) for text in found if text)


def _skill_warning(skill: Json) -> str:
    if skill["shown"] >= 0.5:
        return ""
    advice = advice_on(skill["t_statistic"] or 0)
    if skill["days"] < LEAST_DAYS:
        advice = OTHER_WAYS
        cause = f"The scores have outcomes on only {skill['days']:.0f} days, too few to show skill"
    elif skill["shown"]:
        cause = (
            f"The scores had shown no skill out of sample on {1 - skill['shown']:.0%} of the days"
        )
    else:
        cause = "The scores never showed skill out of sample"
    return f"{cause}, so the optimiser made no bet and kept to its benchmark. {advice}"


def benchmark_name(about: Mapping) -> str:
    return "the index" if about["index"] else _UNIVERSES[about["weights"]]


def benchmark_text(about: Mapping) -> str:
    if not about["index"]:
        return f"The benchmark is {benchmark_name(about)}."
    fitted = ", adjusted each month to follow its past returns" if about["fitted"] else ""
    text = f"The benchmark is your index. Its weights are {_WEIGHTS[about['weights']]}{fitted}."
    if about.get("tracking_error") is not None:
        text += f" They stray from it by {about['tracking_error']:.1%} a year."
    return text


def key_table(metrics: Json) -> TextTable:
    rows = [
        with_interval(row)
        | {"filled at": tables.filled(metrics | row).removeprefix("filled at the ")}
        for row in metrics[MANAGED]["fills"]
    ]
    title = "The managed portfolio against its benchmark, a year and after costs"
    return figure_table(title, rows, ["filled at", *KEYS])


def with_interval(figures: Json) -> Json:
    low, high = figures.get("information_ratio_interval") or (None, None)
    return figures | {"Its 95% interval": None if low is None else f"{low:.2f} to {high:.2f}"}


def detail_tables(metrics: Json) -> dict[str, TextTable]:
    managed = metrics[MANAGED]
    parts = {"Benchmark": managed["benchmark_return"]} | attribution(managed)
    parts["Portfolio"] = sum(part or 0 for part in parts.values())
    shares = [number(part, "+.1%") for part in parts.values()]
    keys = ["tracking_error", "forecast_tracking_error", "active_share", "stocks"]
    return {
        "attribution": TextTable("Where its mean annual return came from", list(parts), [shares]),
        "active_risk": figure_table("Its active risk", [managed], keys),
        "exposures": _exposure_table(managed["exposures"]),
    }


def attribution(managed: Json) -> dict[str, float | None]:
    shown = [key for key in PARTS if key != "index_gap" or managed["benchmark"]["index"]]
    return {PARTS[key]: managed["attribution"][key] for key in shown}


def exposure_text(value: float | None, kind: str) -> str:
    return number(value, "+.2f" if kind == "style" else "+.1%")


def _exposure_table(exposures: list[Json]) -> TextTable:
    """Of the sectors, only those that it was furthest from the benchmark in."""
    sectors = [row for row in exposures if row["kind"] == "sector"]
    sectors.sort(key=lambda row: -max(row["max"], -row["min"]))
    shown = [row for row in exposures if row["kind"] != "sector"] + sectors[:5]
    rows = [
        [row["factor"], *(exposure_text(row[key], row["kind"]) for key in ("mean", "min", "max"))]
        for row in shown
    ]
    title = "Its active exposures: styles in standard deviations, and the most active sectors"
    return TextTable(title, ["Factor", "Mean", "Least", "Most"], rows)


def compared_tables(models: list[Json]) -> dict[str, TextTable]:
    """Each one's own figures, of the days that it covers."""
    owners = {model["name"]: own for model in models if (own := model.get("own_managed"))}
    if not owners:
        return {}
    parts = []
    exposures = []
    for name, own in owners.items():
        shares = [number(own["attribution"][key], "+.1%") for key in PARTS]
        parts.append([name, " to ".join(own["dates"]), *shares])
        sectors = [row for row in own["exposures"] if row["kind"] == "sector"]
        largest = max((max(row["max"], -row["min"]) for row in sectors), default=None)
        styles = [row for row in own["exposures"] if row["kind"] == "style"]
        exposures.append(
            [name, own["policy"], benchmark_name(own["benchmark"]), number(own["turnover"], ".1%")]
            + [number(row["mean"], "+.2f") for row in styles]
            + [number(largest, ".1%")]
        )
    header = ["Model", "Policy", "Benchmark", "Turnover"]
    header += [*(tables.label(row["factor"]) for row in styles), "Largest sector bet"]
    return {
        "attribution": TextTable(
            "Where each one's excess return came from, over all its own days",
            ["Model", "Days", *PARTS.values()],
            parts,
        ),
        "exposures": TextTable("Their mean active exposures, over those days", header, exposures),
    }


def order_tables(about: Mapping) -> list[TextTable]:
    """The forecast risk and the active exposures, before and after a day's orders."""
    risks = [figures | {"portfolio": when} for when, figures in about["risk"].items()]
    keys = ["portfolio", "volatility", "tracking_error", "active_share", "largest_weight", "stocks"]
    rows = [
        [row["factor"], *(exposure_text(row[when], row["kind"]) for when in about["risk"])]
        for row in about["exposures"]
    ]
    title = "Active exposures: styles in standard deviations, and the others as shares of equity"
    return [
        TextTable(title, ["Factor", "Before", "After"], rows),
        figure_table(f"Forecast risk, a year. {benchmark_text(about['benchmark'])}", risks, keys),
    ]
