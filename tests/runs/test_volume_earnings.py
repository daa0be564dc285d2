import numpy as np
import pandas as pd
import pytest

import jaxstock

DAY = pd.Timestamp("2024-12-10")


class OnExtras(jaxstock.Estimator):
    """It reads what CGM's extras hold, and has nothing to compile."""

    reads_context = True

    def fit(self, rows, seed):
        gram = rows.extras.T @ rows.extras + 50 * np.eye(rows.extras.shape[1])
        return {"weights": np.linalg.solve(gram, rows.extras.T @ rows.surprise)}

    def predict(self, fitted, rows):
        return jaxstock.Forecast(None, None, rows.extras @ fitted["weights"])


@pytest.fixture(scope="module")
def market():
    """Volume triples in the first session on a release, which comes every 15 to 25 sessions."""
    bars = jaxstock.simulate(stocks=12, months=10).bars
    random = np.random.default_rng(0)
    sessions = pd.DatetimeIndex(bars["date"].unique()).append(pd.bdate_range("2025-01-02", "2026"))
    releases = pd.concat(
        pd.DataFrame({"date": sessions[random.integers(15, 26, 16).cumsum() - 15], "ticker": name})
        for name in bars["ticker"].unique()
    )
    reacts = bars.merge(releases, "left", indicator=True)["_merge"].eq("both").to_numpy()
    return bars.assign(volume=bars["volume"] * (1 + 2 * reacts)), releases.assign(time="pre")


@pytest.fixture(scope="module")
def runs(market, small_volume, tmp_path_factory):
    bars, releases = market
    options = {"overrides": small_volume | {"train.seeds": 1}, "model": OnExtras}
    return [
        jaxstock.train("cgm", bars, tmp_path_factory.mktemp("run"), tables=tables, **options)
        for tables in ({"earnings": releases}, None)
    ]


def test_releases_are_learned(runs, market):
    bars, releases = market
    rows = (run.predictions.merge(releases).merge(bars) for run in runs)
    informed, blind = (np.mean(np.log(own["volume"]) - own["log_volume"]) for own in rows)
    assert blind > 0.8
    assert abs(informed) < 0.3 * blind


def test_a_forecast_knows_only_the_next_weeks_releases(runs, market):
    bars, releases = market
    announced = releases[releases["date"] <= DAY + pd.Timedelta(days=6)]
    tomorrow = runs[0].predict(bars.query("date < @DAY"), tables={"earnings": announced})
    tested = runs[0].predictions.query("date == @DAY").reset_index(drop=True)
    pd.testing.assert_frame_equal(tomorrow, tested, rtol=1e-4)


def test_a_run_needs_the_dates_only_if_it_was_trained_with_them(runs, market):
    bars, releases = market
    with pytest.raises(jaxstock.InputError, match=r"earnings releases.*Give earnings\.\*"):
        runs[0].predict(bars)
    with pytest.raises(jaxstock.InputError, match="lack days_since_earnings"):
        runs[0].predict(bars, tables={"earnings": releases.query("date > '2024-12-20'")})
    unread = runs[1].predict(bars, tables={"earnings": releases})
    pd.testing.assert_frame_equal(unread, runs[1].predict(bars))
