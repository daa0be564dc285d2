"""A run's verdict and tables, by its task."""

from jaxstock.report import ranking, volume
from jaxstock.report.tables import Json, TextTable


def summarise(manifest: Json, metrics: Json) -> tuple[str, dict[str, TextTable]]:
    if manifest["task"] == "volume":
        return volume.verdict(metrics), volume.tables(manifest, metrics)
    return ranking.verdict(metrics), ranking.tables(manifest, metrics)
