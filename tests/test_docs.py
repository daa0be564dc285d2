import re
from pathlib import Path

import pandas as pd

from jaxstock import load_config

DOCS = Path(__file__).parents[1] / "docs"


def test_the_docs_list_every_setting_with_its_values():
    presets = [load_config(name).to_dict() for name in ("levyhyper", "levyhyper_paper")]
    actual = pd.json_normalize(presets).astype(str).to_dict("list")
    table = (DOCS / "settings.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\S+)` \|.*\| (?:`(\S+)`|[^|]*) \| (?:`(\S+)` )?\|$", table, re.M)
    documented = {name: [default, paper or default] for name, default, paper in rows}
    switches = re.findall(r"^\| `(model\.\w+)` \|", (DOCS / "model.md").read_text("utf-8"), re.M)
    assert documented | dict.fromkeys(switches, ["False"] * 2) == actual
