"""The verdict and tables of a volume study."""

from jaxstock.report.tables import Json, TextTable, number

_FIGURES = {"accuracy": ".3f", "mse": ".4f", "accuracy_all": ".3f", "mse_all": ".4f"}
_HEADER = ["Accuracy, selection", "MSE, selection", "Accuracy, all", "MSE, all"]


def verdict(metrics: Json) -> str:
    findings = []
    if metrics["accuracy_all"] is not None:
        findings.append(
            f"accuracy is {metrics['accuracy_all']:.3f} against "
            f"{metrics['yesterday_accuracy_all']:.3f} for yesterday's side"
        )
    if metrics["mse_all"] is not None:
        findings.append(
            f"MSE is {metrics['mse_all']:.3f} against "
            f"{metrics['moving_average_mse_all']:.3f} for the moving average"
        )
    return f"On all stock-days, {', and '.join(findings) or 'nothing could be measured'}."


def tables(manifest: Json, metrics: Json) -> dict[str, TextTable]:
    rules = {
        name + suffix: metrics[rule + name + suffix]
        for rule, name in (("yesterday_", "accuracy"), ("moving_average_", "mse"))
        for suffix in ("", "_all")
    }
    models = {f"seed {row['seed']}": row for row in metrics["seeds"]}
    models |= {"ensemble": metrics, "yesterday; moving average": rules}
    title = f"Test windows: {metrics['rows']:,} selected of {metrics['rows_all']:,} stock-days"
    shown = {"figures": _figures(title, models)}
    if len(metrics["phases"]) > 1:
        tests = (" to ".join(phase["test"]) for phase in manifest["phases"])
        shown["phases"] = _figures("By phase", dict(zip(tests, metrics["phases"], strict=True)))
    if metrics["accuracy_all"] is not None:
        shown["thresholds"] = _accuracies("By threshold on |z|", metrics["thresholds"], "threshold")
        if manifest["data"]["headlines"]:
            shown["news"] = _accuracies(
                "High and low days, by news", metrics["neighbours"], "group"
            )
    return shown


def _figures(title: str, rows: dict[str, Json]) -> TextTable:
    cells = [
        [label, *(number(row[name], form) for name, form in _FIGURES.items())]
        for label, row in rows.items()
    ]
    return TextTable(title, ["", *_HEADER], cells)


def _accuracies(title: str, rows: list[Json], key: str) -> TextTable:
    cells = [[str(row[key]), f"{row['rows']:,}", number(row["accuracy"])] for row in rows]
    return TextTable(title, ["", "Stock-days", "Accuracy"], cells)
