"""The verdict and tables of a volume study."""

from jaxstock.report import volume_curve
from jaxstock.report.tables import VOLUME_FIGURES, Json, TextTable, figure_table, interval, number
from jaxstock.runs.manifest import Manifest

# Each figure's name, the key and name of its rule without a model, and the sign of a better one.
_RULES = {
    "accuracy": ("accuracy", "yesterday_accuracy_all", "yesterday's side", 1),
    "mse": ("MSE", "moving_average_mse_all", "the moving average", -1),
}


def verdict(metrics: Json) -> str:
    text = f"On all stock-days{_information(metrics)}, {_findings(metrics)}."
    if within_day := metrics.get("within_day"):
        text += " With within-day updating, which reads that day's earlier bars, "
        text += f"{_findings(within_day)}."
    return text + volume_curve.verdict(metrics.get("curve"))


def _information(metrics: Json) -> str:
    if "information" not in metrics:  # a run folder need not record it
        return ""
    cutoff = metrics["information"]["news"]
    news = f" and headlines up to {'the open' if cutoff == 'open' else cutoff}" if cutoff else ""
    return f", forecast from bars up to the previous close{news}"


def _findings(figures: Json) -> str:
    findings = [_finding(figures, key) for key in _RULES if figures[f"{key}_all"] is not None]
    return "; and ".join(findings) or "nothing could be measured"


def _finding(figures: Json, key: str) -> str:
    name, rule_key, rule, better = _RULES[key]
    own = f"{name} is {figures[f'{key}_all']:.3f}"
    against = f"against {figures[rule_key]:.3f} for {rule}"
    if "intervals" not in figures:  # an older run folder has none
        return f"{own} {against}"
    bounds, difference = (figures["intervals"][f"{key}_{part}"] for part in ("all", "difference"))
    if not bounds or not difference:
        return f"{own} {against}, on too few days for an interval"
    least, most = sorted(better * bound for bound in difference)
    finding = "better" if least > 0 else "worse" if most < 0 else ""
    finding = f"{finding} by more than noise" if finding else "within noise"
    return f"{own} (95% interval {interval(bounds)}) {against}: {finding}"


def brief(metrics: Json) -> dict[str, TextTable]:
    return {"figures": figure_table("Out-of-sample volume forecasts", [metrics], VOLUME_FIGURES)}


def study_tables(manifest: Manifest, metrics: Json) -> dict[str, TextTable]:
    rules = {
        name + suffix: metrics[rule + name + suffix]
        for rule, name in (("yesterday_", "accuracy"), ("moving_average_", "mse"))
        for suffix in ("", "_all")
    }
    models = {f"seed {row['seed']}": row for row in metrics["seeds"]}
    models |= {"ensemble": metrics, "yesterday; moving average": rules}
    title = (
        f"Out-of-sample: all {metrics['rows_all']:,} stock-days, and the paper's selection of "
        f"{metrics['rows']:,}, which uses the outcome"
    )
    shown = {"figures": _figures(title, models)}
    if "intervals" in metrics:
        shown["differences"] = _difference_table(metrics)
    if within_day := metrics.get("within_day"):
        title = "Within-day updating: each slot reads that day's earlier bars"
        shown["within_day"] = _figures(title, {"ensemble": within_day})
    shown |= volume_curve.study_tables(metrics.get("curve"))
    if len(metrics["phases"]) > 1:
        tests = (str(phase.test) for phase in manifest.phases)
        phases = dict(zip(tests, metrics["phases"], strict=True))
        shown["phases"] = _figures("By phase", phases, "test")
    if metrics["accuracy_all"] is not None:
        title = "The selection, by threshold on |z|"
        shown["thresholds"] = _accuracies(title, metrics["thresholds"], "threshold")
        if manifest.data.headlines:
            title = "High and low days, by news"
            shown["news"] = _accuracies(title, metrics["neighbours"], "group")
    return shown


def _figures(title: str, rows: dict[str, Json], heading: str = "model") -> TextTable:
    labelled = [row | {heading: label} for label, row in rows.items()]
    return figure_table(title, labelled, [heading, *VOLUME_FIGURES])


def _difference_table(metrics: Json) -> TextTable:
    rows = []
    for key, (name, rule_key, rule, _) in _RULES.items():
        if (own := metrics[f"{key}_all"]) is not None:
            bounds = interval(metrics["intervals"][f"{key}_difference"])
            rows.append([f"{name} less that of {rule}", f"{own - metrics[rule_key]:+.3f}", bounds])
    title = "Against the rules that need no model, on all stock-days"
    return TextTable(title, ["Metric", "Difference", "95% interval"], rows)


def _accuracies(title: str, rows: list[Json], key: str) -> TextTable:
    cells = [[str(row[key]), f"{row['rows']:,}", number(row["accuracy"])] for row in rows]
    return TextTable(title, [key.capitalize(), "Stock-days", "Accuracy"], cells)
