import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import jaxstock
from jaxstock import load_config

DOCS = Path(__file__).parents[1] / "docs"


def documented(section):
    text = (DOCS / "settings.md").read_text("utf-8").split(f"## {section}")[1].split("\n## ")[0]
    rows = re.findall(
        r"^\| `(\S+)` \|.*\| (?:`([^`]+)`|[^|]*) \| (?:(`\S+`|none) )?\|$", text, re.M
    )
    written = {"": None, "none": ""}
    papers = (written.get(paper, paper.strip("`")) for *_, paper in rows)
    return {
        name: [default, default if paper is None else paper]
        for (name, default, _), paper in zip(rows, papers, strict=True)
    }


@pytest.mark.parametrize(("preset", "section"), [("levyhyper", "Ranking"), ("cgm", "Volume")])
def test_the_docs_list_every_setting_with_its_values(preset, section):
    configs = [load_config(name).to_dict() for name in (preset, f"{preset}_paper")]
    shared = {
        name: [default, default]
        for name, (default, _) in documented("Ranking").items()
        if name.startswith(("phases", "sessions", "tables", "train", "simulation"))
    }
    page = (DOCS / f"{preset}.md").read_text("utf-8")
    switches = dict.fromkeys(re.findall(r"^\| `(model\.\w+)` \|", page, re.M), ["False"] * 2)
    assert shared | documented(section) | switches == pd.json_normalize(configs).astype(
        str
    ).to_dict("list")


def test_the_comparisons_tables_are_those_of_the_committed_results():
    import comparison_tables

    text = (DOCS / "comparison.md").read_text("utf-8")
    assert text.count("<!-- table:") == 2
    assert comparison_tables.filled(text) == text


def test_each_public_function_documents_its_arguments(monkeypatch):
    monkeypatch.undo()  # the real `configure_devices`
    public = [getattr(jaxstock, name) for name in jaxstock.__all__]
    methods = [jaxstock.Run.predict, jaxstock.Ranker.__call__, jaxstock.Ranker.losses]
    methods += [jaxstock.Forecaster.encode, jaxstock.Reading]
    for base in (jaxstock.RankingEstimator, jaxstock.Estimator):
        methods += [base.fit, base.predict]
    for function in [*filter(inspect.isfunction, public), *methods]:
        documented = re.findall(r"^    (\w+): ", inspect.getdoc(function).split("Raises:")[0], re.M)
        assert set(documented) == set(inspect.signature(function).parameters) - {"self"}, function


def test_every_link_leads_somewhere():
    for page in (*DOCS.glob("*.md"), DOCS.parent / "README.md"):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else [""]
            assert anchor in [
                re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles
            ], (page.name, anchor)


def run_page(name, folder):
    """Runs the page's `sh` blocks, and gives what they print."""
    blocks = re.findall(r"```sh\n(.*?)```", (DOCS / name).read_text("utf-8"), re.S)
    commands = (
        f'python() {{ "{sys.executable}" "$@"; }}; jaxstock() {{ python -m jaxstock "$@"; }}\n'
    )
    environment = os.environ | {"PYTHONPATH": str(DOCS.parent)}
    del environment["JAX_DISABLE_MOST_OPTIMIZATIONS"]  # compiled as a user's are
    done = subprocess.run(
        ["bash", "-ec", commands + "".join(blocks)],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_research_page_runs(tmp_path):
    run_page("research.md", tmp_path)
    assert "pandas" not in (DOCS / "research.md").read_text("utf-8")
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert (set(scores["date"]), len(scores)) == ({"2024-12-31"}, 24)
    accounts = pd.read_csv(tmp_path / "market" / "fundamentals.csv")
    known = accounts.query("ticker == 'SIM0003' and published < '2024-12-31'")
    alphas = pd.read_parquet(tmp_path / "alphas.parquet").query("ticker == 'SIM0003'").iloc[-1]
    growth = known["Revenue"].iloc[-1] / known["Revenue"].iloc[-5] - 1
    assert alphas["sales_growth"] == pytest.approx(growth, rel=1e-5)
    run = jaxstock.load_run(tmp_path / "runs" / "mine")
    assert {"earnings_yield", "sales_growth", "sector_reversal"} < set(run.manifest["features"])


def test_the_tutorial_runs(tmp_path):
    printed = run_page("tutorial.md", tmp_path)
    scores, orders = (pd.read_csv(tmp_path / name) for name in ("scores.csv", "orders.csv"))
    assert (set(scores["date"]), set(scores["phase"]), len(scores)) == ({"2024-12-31"}, {2}, 30)
    bought = orders["ticker"][orders["side"] == "buy"]
    assert 6 <= len(bought) <= 8
    assert scores.index[scores["ticker"].isin(bought)].to_series().mean() < 10  # of 30, best first
    assert "above noise" in printed
