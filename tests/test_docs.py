import re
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
