"""Run folders of every released format must keep opening, and keep their forecasts.

Never rewrite these folders: add one for a new format. Their reports are left out for size.
"""

from pathlib import Path

import pandas as pd
import pytest

import jaxstock

FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.mark.parametrize("preset", ["levyhyper", "cgm"])
def test_a_folder_of_format_1_gives_the_forecasts_that_it_was_saved_with(preset):
    run = jaxstock.load_run(FORMAT_1 / preset)
    saved = run.predictions[run.predictions["date"] == "2024-12-31"].reset_index(drop=True)
    again = run.predict(FORMAT_1 / "market", "2024-12-31").sort_values("ticker", ignore_index=True)
    assert len(saved) == 6
    pd.testing.assert_frame_equal(again, saved, rtol=1e-4, atol=1e-5)
