"""Reading an index's levels and its weights."""

import numpy as np
import pandas as pd
import pytest

from jaxstock import InputError, Reading, check_data
from jaxstock.market.loading import load_market, with_benchmark

DATES = pd.bdate_range("2024-01-15", periods=10)  # a Monday to the Friday after next
CLOSES = pd.DataFrame({"AAA": 10 * 1.02 ** np.arange(10), "BBB": 20.0, "CCC": 5.0}, DATES)
LEVELS = "date,close\n2024-01-15,4000.5\n2024-01-16,4010\n"


@pytest.fixture
def read(tmp_path):
    """The market of a folder that holds those files beside the bars."""
    CLOSES.rename_axis("date").to_csv(tmp_path / "bars.csv")

    def read(encoding="utf-8", **files):
        for name, text in files.items():
            (tmp_path / f"{name}.csv").write_text(text, encoding)
        return with_benchmark(load_market(tmp_path), tmp_path, None, None, Reading())

    return read


def shares(market):
    return market.index_weights / market.index_weights.sum(1, keepdims=True)


@pytest.mark.parametrize(
    "text",
    [
        LEVELS,
        "Datum;Close\n16.01.2024;4.010,00\n15.01.2024;4.000,50\n",
        'Our index\n\nDate,Close\n"Jan 15, 2024","4,000.50"\n"Jan 16, 2024","4,010.00"\n',
        "Date,Open,Close,Adj Close\n2024-01-15,1,2000,4000.5\n2024-01-16,1,2001,4010\n",
        "ts_code,trade_date,close\n000300.SH,20240115,4000.5\n000300.SH,20240116,4010\n",
        LEVELS + "2024-01-16,4010\n2024-01-17,\n2024-01-20,4020\n,\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_levels_as_people_save_them(read, text, encoding):
    market = read(encoding, benchmark=text)
    np.testing.assert_array_equal(market.index_levels, [4000.5, 4010] + [np.nan] * 8)
    assert list(market.tickers) == ["AAA", "BBB", "CCC"]
    assert "benchmark.csv is not used" not in " ".join(market.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,volume\n2024-01-15,1\n", "needs the index's level"),
        (LEVELS + "2024-01-17,0\n", "line 4.*no level of an index"),
        (LEVELS + "2024-01-16,4011\n", "line 4.*two different levels"),
        (LEVELS + "2024-01-17,40100\n", "line 4.*too far from the level before"),
        (LEVELS + "soon,4020\n", "line 4.*soon"),
        (LEVELS.replace("2024", "2019"), "no dates in common.*2024-01-15 to 2024-01-26"),
        ("date,ticker,close\n2024-01-15,SPX,1\n2024-01-15,NDX,2\n", "several indices.*SPX"),
    ],
)
def test_bad_levels_are_named(read, text, message):
    with pytest.raises(InputError, match=rf"benchmark\.csv.*{message}"):
        read(benchmark=text)


@pytest.mark.parametrize(
    "text",
    [
        "date,ticker,weight\n2024-01-16,AAA,0.6\n2024-01-16,BBB,0.4\n",
        "Date;Symbol;Weight\n16.01.2024;aaa;60,00\n16.01.2024;bbb;40,00\n",
        "Date,Ticker,Weight (%)\n01/16/2024,AAA,60%\n01/16/2024,BBB,40%\n",
        "date,AAA,BBB,CCC\n2024-01-16,0.6,0.4,\n",
        "index_code,con_code,trade_date,weight\nX,AAA,20240116,60\nX,BBB,20240116,40\n",
    ],
)
def test_weights_start_on_their_date_and_drift_with_prices(read, text):
    market = read(benchmark_weights=text)
    assert "blank weights" not in " ".join(market.notes)
    weights = shares(market)
    grown = 0.6 * 1.02 ** np.arange(9)
    assert np.isnan(weights[0]).all()
    np.testing.assert_allclose(weights[1:, 0], grown / (grown + 0.4), rtol=1e-6)
    assert not weights[1:, 2].any()


def test_a_list_replaces_the_one_before_from_the_last_close_up_to_its_date(read):
    rows = ["2023-11-30,CCC,1", "2023-12-29,AAA,.5", "2023-12-29,BBB,.5", "2024-01-21,BBB,1"]
    text = "\n".join(["date,ticker,weight", *rows, "2024-02-29,CCC,1"])
    weights = shares(read(benchmark_weights=text))
    np.testing.assert_allclose(weights[0], [0.5, 0.5, 0])
    assert weights[3, 0] > 0.5
    np.testing.assert_allclose(weights[4:], [[0, 1, 0]] * 6)  # the Friday before that Sunday


def test_weights_without_bars_are_named_and_shared_out(read):
    text = "date,ticker,weight\n2024-01-15,AAA,60\n2024-01-15,BBB,20\n2024-01-15,GONE,20\n"
    market = read(benchmark_weights=text)
    np.testing.assert_allclose(shares(market)[0], [0.75, 0.25, 0])
    assert "20.0% of the weights" in market.notes[-1] and "GONE" in market.notes[-1]


def test_a_blank_weight_is_named(read):
    market = read(benchmark_weights="date,ticker,weight\n2024-01-15,AAA,\n2024-01-15,BBB,1\n")
    assert "blank weights (AAA)" in market.notes[-1]


def test_a_stock_whose_bars_start_after_its_list_joins_with_them():
    closes = CLOSES.assign(CCC=CLOSES["CCC"][3:])
    table = pd.DataFrame({"date": DATES[0], "ticker": ["BBB", "CCC"], "weight": [0.75, 0.25]})
    weights = shares(with_benchmark(load_market(closes), closes, None, table, Reading()))
    np.testing.assert_allclose(weights[:, 2], [0] * 3 + [0.25] * 7)


def test_a_check_of_the_data_reads_the_benchmark(read, tmp_path):
    read(benchmark=LEVELS)
    assert "benchmark" not in check_data(tmp_path)["notes"].text.replace(str(tmp_path), "")
    (tmp_path / "benchmark.csv").write_text(LEVELS + "2024-01-17,0\n")
    assert "is no level of an index" in check_data(tmp_path)["notes"].text


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("2024-01-15,AAA,1.2\n2024-01-15,BBB,-0.2", "line 3.*no weight of an index"),
        ("2024-01-15,AAA,.5\n2024-01-15,AAA,.4", "line 3.*two weights"),
        ("2024-01-15,AAA,1\n2024-01-16,AAA,1\n2024-01-17,BBB,.1", "line 4.*the whole index"),
        ("2024-01-15,AAA,0", "line 2.*the whole index"),
        ("2025-01-15,AAA,1", "no date up to the last bar"),
        ("2024-01-15,XXX,.5\n2024-01-15,YYY,.5", "XXX"),
    ],
)
def test_bad_weights_are_named(read, rows, message):
    with pytest.raises(InputError, match=rf"benchmark_weights\.csv.*{message}"):
        read(benchmark_weights=f"date,ticker,weight\n{rows}\n")
