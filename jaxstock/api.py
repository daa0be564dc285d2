"""The Python interface. The command line only parses arguments and calls this."""

import hashlib
import json
import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxstock import __version__
from jaxstock.config import ConfigSource, Settings, load_config
from jaxstock.data.tables import Source
from jaxstock.report.html import render_report
from jaxstock.report.progress import training_progress
from jaxstock.study.run import Inputs, Run, plan_study
from jaxstock.training.run_folder import RunFolder, replacing

log = logging.getLogger(__name__)


def train(
    config: ConfigSource,
    data: Source | None = None,
    out: str | Path | None = None,
    *,
    sectors: Source | None = None,
    membership: Source | None = None,
    news: Source | None = None,
    overrides: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Run:
    """Runs a walk-forward study and writes its run folder.

    Args:
        config: a preset's name, a config file, or a ConfigDict or dict of settings.
        data: bars, as a file, a folder or a long DataFrame. Without it, a simulated market.
        out: the run folder. By default it is under `runs/`, named after the config and the data.
            If it holds part of the same study, the finished runs are kept.
        sectors: a table of `ticker` and `sector`.
        membership: a table of `ticker`, `start` and `end`.
        news: a table of `timestamp`, `ticker` and `headline`, for volume.
        overrides: settings to change, such as `{"train.seeds": 5}`.
        progress: whether to show progress on standard error.
    """
    settings = Settings.of(load_config(config, overrides).to_dict())
    study = plan_study(settings, Inputs(data, sectors, membership, news))
    manifest = study.manifest()
    folder = RunFolder(
        Path(out).expanduser() if out is not None else _default_folder(settings, manifest)
    )
    with folder.claim(settings.config, manifest):
        if study.market.simulated:
            log.warning("No data was given, so this study runs on a simulated market.")
        for note in study.notes:
            log.warning(note)
        outputs = ("predictions.parquet", "report.html", "metrics.json")
        if all((folder.path / name).exists() for name in outputs):
            log.warning("%s already holds this study.", folder.path)
            return Run(folder.path)
        with training_progress(progress) as on_progress:
            predictions, metrics, exhibits = study.run(folder, on_progress)
        with replacing(folder.path / "predictions.parquet") as draft:
            predictions.to_parquet(draft, index=False)
        with replacing(folder.path / "report.html") as draft:
            draft.write_text(render_report(settings.config, manifest, metrics, exhibits), "utf-8")
        folder.write_json("metrics.json", metrics)  # last: it marks the run as finished
    return Run(folder.path)


def load_run(path: str | Path) -> Run:
    """Opens a finished run folder. No code from the folder is executed."""
    return Run(path)


def _default_folder(settings: Settings, manifest: dict[str, Any]) -> Path:
    identity = json.dumps([settings.config, manifest["data"]["fingerprint"], __version__])
    name = re.sub(r"[^\w-]", "_", settings.name)
    return Path("runs") / f"{name}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
