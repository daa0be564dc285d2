import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from jaxstock import load_config

DOCS = Path(__file__).parents[1] / "docs"


def documented(section):
    text = (DOCS / "settings.md").read_text("utf-8").split(f"## {section}")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(\S+)` \|.*\| (?:`(\S+)`|[^|]*) \| (?:`(\S+)` )?\|$", text, re.M)
    return {name: [default, paper or default] for name, default, paper in rows}


@pytest.mark.parametrize(("preset", "section"), [("levyhyper", "Ranking"), ("cgm", "Volume")])
def test_the_docs_list_every_setting_with_its_values(preset, section):
    configs = [load_config(name).to_dict() for name in (preset, f"{preset}_paper")]
    shared = {
        name: [default, default]
        for name, (default, _) in documented("Ranking").items()
        if name.startswith(("phases", "sessions", "train", "simulation"))
    }
    page = (DOCS / f"{preset}.md").read_text("utf-8")
    switches = dict.fromkeys(re.findall(r"^\| `(model\.\w+)` \|", page, re.M), ["False"] * 2)
    assert shared | documented(section) | switches == pd.json_normalize(configs).astype(
        str
    ).to_dict("list")


def test_the_comparisons_tables_are_those_of_the_committed_results():
    import comparison_tables

    text = (DOCS / "comparison.md").read_text("utf-8")
    assert text.count("<!-- table:") == 8
    assert comparison_tables.filled(text) == text


def test_every_link_leads_somewhere():
    for page in (*DOCS.glob("*.md"), DOCS.parent / "README.md"):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else [""]
            assert anchor in [
                re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles
            ], (page.name, anchor)


def test_the_tutorial_runs(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (DOCS / "tutorial.md").read_text("utf-8"), re.S)
    commands = (
        f'python() {{ "{sys.executable}" "$@"; }}; jaxstock() {{ python -m jaxstock "$@"; }}\n'
    )
    environment = os.environ | {"PYTHONPATH": str(DOCS.parent)}
    del environment["JAX_DISABLE_MOST_OPTIMIZATIONS"]  # compiled as a user's are
    done = subprocess.run(
        ["bash", "-ec", commands + "".join(blocks)],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    scores, orders = (pd.read_csv(tmp_path / name) for name in ("scores.csv", "orders.csv"))
    assert (set(scores["date"]), set(scores["phase"]), len(scores)) == ({"2024-12-31"}, {2}, 30)
    assert set(scores["ticker"][:7]) <= {"SIM0003", *orders["ticker"]}
    assert "above noise" in done.stdout
