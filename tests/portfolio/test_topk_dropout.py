import numpy as np
import pandas as pd
import peer_environment
import peer_jobs
import peer_qlib
import pytest

import jaxstock

AS_QLIB = {
    "portfolio.policy": "topk_dropout",
    "backtest.fill": "next_close",
    "portfolio.cost_bps": 5,
    "portfolio.extra_sell_bps": 10,
}


def long_table(grid, name):
    return grid.rename_axis(index="date", columns="ticker").stack().dropna().reset_index(name=name)


def bars_of(closes):
    bars = long_table(closes, "close")
    prices = dict.fromkeys(("open", "adj_close"), bars["close"])
    return bars.assign(**prices, high=bars["close"] * 1.01, low=bars["close"] * 0.99, volume=1e6)


def traded(scores, closes, stocks, dropped):
    overrides = AS_QLIB | {"portfolio.stocks": stocks, "portfolio.dropped": dropped}
    result = jaxstock.backtest(long_table(scores, "score"), bars_of(closes), overrides=overrides)
    return result, result.holdings.pivot(index="date", columns="ticker", values="weight")


def test_five_days_worked_out_by_hand():
    dates = pd.bdate_range("2021-03-01", periods=47)
    closes = pd.DataFrame(10.0, dates, list("ABCDE"))
    closes[:40] *= np.random.default_rng(0).lognormal(0, 0.01, (40, 5))
    closes.loc[dates[43] :, "D"] = 11
    closes.loc[dates[45], "E"] = np.nan
    rankings = ["ABCDE", "CABDE", "DABCE", "DEABC", "BCDAE"]
    scores = [[-ranking.index(ticker) for ticker in closes] for ranking in rankings]
    _, weights = traded(pd.DataFrame(scores, dates[40:45], closes.columns), closes, 2, 1)
    first = 0.95 / 2
    second = 0.95 * (1 - first)
    expected = [
        {"A": first, "B": first},
        {"A": first, "C": second},  # B is the worst of A, B and C
        {"A": first},  # C is sold, but D has risen by 10%
        {"D": first, "E": first},  # A is sold, and the vacancy filled
        {"B": 0.95 * 0.05, "D": first, "E": first},  # E is suspended, so its sale fails
    ]
    expected = pd.DataFrame(expected, dates[41:46]).fillna(0)
    assert list(weights.index) == list(expected.index)
    np.testing.assert_allclose(weights[expected.columns].fillna(0), expected, atol=1e-9)


@pytest.mark.skipif(not peer_environment.existing(), reason="pyqlib is not installed")
def test_holdings_and_returns_are_qlibs(tmp_path):
    rng = np.random.default_rng(0)
    dates = pd.bdate_range("2021-03-01", periods=130)
    tickers = [f"S{at:02}" for at in range(30)]
    shape = len(dates), len(tickers)
    moves = np.where(rng.random(shape) < 0.06, rng.choice([-0.1, 0.1], shape), 0)
    moves = np.where(moves, moves, rng.normal(0, 0.015, shape))
    closes = pd.DataFrame(20 * np.cumprod(1 + moves, 0), dates, tickers)
    halts = pd.DataFrame(rng.random(shape) < 0.015).rolling(3, min_periods=1).max().to_numpy(bool)
    closes[1:-3] = closes.mask(halts)[1:-3]
    scores = pd.DataFrame(rng.normal(size=shape), dates, tickers).ewm(halflife=2).mean()
    scores = scores.where(closes.notna())[40:-2]
    result, ours = traded(scores, closes, 8, 3)

    bars_of(closes).to_parquet(tmp_path / "bars.parquet")
    long_table(scores, "score").to_parquet(tmp_path / "scores.parquet")
    pd.DataFrame({"date": dates, "close": 1.0}).to_csv(tmp_path / "benchmark.csv")
    peer_qlib.convert(tmp_path, dates[-1], tmp_path / "qlib")
    peer_jobs.run(
        peer_environment.python_of(peer_environment.existing()),
        peer_jobs.qlib_backtest,
        folder=tmp_path / "qlib",
        scores=tmp_path / "scores.parquet",
        start=dates[41],
        end=dates[-2],
        strategy={"topk": 8, "n_drop": 3},
        account=peer_qlib.ACCOUNT,
        benchmark=peer_qlib.INDEX,
        exchange=peer_qlib.EXCHANGE,
        out=tmp_path / "qlib.parquet",
    )
    theirs = pd.read_parquet(tmp_path / "qlib.parquet")
    their_growth = (1 + theirs.pop("net")).cumprod()
    ours, theirs = ours.align(theirs)
    assert len(ours) == len(scores)
    np.testing.assert_array_equal(ours.notna(), theirs.notna())
    np.testing.assert_allclose(ours, theirs, atol=2e-3)
    # We book a fill's costs with the return that follows it, and Qlib with the one before.
    table = result.table.set_index("date")
    costs = result.trades.groupby("date")["cost"].sum().reindex(ours.index, fill_value=0)
    growth = (1 + table["managed, net"]).cumprod().shift(fill_value=1).to_numpy() * (1 - costs)
    np.testing.assert_allclose(growth, their_growth, rtol=1e-3)
