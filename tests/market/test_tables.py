"""Tables known as of a date: finding them, timing their rows, and what is made of them."""

import io

import chex
import numpy as np
import pandas as pd
import pytest

import jaxstock
from jaxstock import InputError, Reading
from jaxstock.errors import CAUTION
from jaxstock.market.as_of.settings import TableSettings
from jaxstock.market.loading import load_market
from jaxstock.market.sessions import SessionSettings

DAYS = pd.bdate_range("2021-01-04", "2023-12-29")
BARS = pd.DataFrame({"date": DAYS.repeat(2), "ticker": ["AAA", "BBB"] * len(DAYS), "close": 10.0})
ENDS = pd.date_range("2021-03-31", periods=8, freq="QE")
LAG = TableSettings(lag_days=40)
INCOME = """Ticker,Report Date,Publish Date,Restated Date,Net Income
AAA,2020-12-31,2021-02-01,,1
AAA,2021-03-31,2021-05-03,,2
AAA,2021-06-30,2021-08-02,,4
AAA,2021-09-30,2021-11-01,,8
AAA,2021-12-31,2022-02-01,,16
AAA,2021-12-31,2022-02-01,2022-03-01,32
AAA,2021-06-30,2021-08-02,2022-04-01,64
"""


def frame(text):
    return pd.read_csv(io.StringIO(text), dtype=str)


def changes(name, tables, bars=BARS, **options):
    """AAA's value from each day on which it changes; None for a blank."""
    tables = frame(tables) if isinstance(tables, str) else tables
    market = load_market(bars, features=[name], tables=tables, **options)
    values = pd.Series(market.features[name][:, 0], market.dates.strftime("%Y-%m-%d")).fillna(-1)
    changed = values[values != values.shift(fill_value=-1)]
    return {day: None if value == -1 else value for day, value in changed.items()}


def test_a_value_counts_after_its_publication_or_restatement_and_expires():
    # The old quarter's restatement neither replaces the newest value nor makes it last longer.
    assert changes("NET_INCOME", INCOME) == {
        **{"2021-02-02": 1, "2021-05-04": 2, "2021-08-03": 4, "2021-11-02": 8},
        **{"2022-02-02": 16, "2022-03-02": 32, "2022-10-19": None},
    }
    brief = changes("net_income", INCOME, table_settings=TableSettings(expiry_days=7))
    assert list(brief.items())[:2] == [("2021-02-02", 1), ("2021-02-10", None)]


def test_trailing_sums_and_lags_use_each_quarter_as_it_was_then_stated():
    assert changes("net_income_ttm", INCOME) == {
        **{"2021-11-02": 15, "2022-02-02": 30, "2022-03-02": 46},
        **{"2022-04-04": 106, "2022-10-19": None},
    }
    assert changes("net_income_lag4", INCOME) == {"2022-02-02": 1, "2022-10-19": None}
    assert changes("net_income_ttm_lag1", INCOME)["2022-04-04"] == 75
    assert not changes("net_income_ttm", INCOME.replace("2021-05-03,,2", "2021-05-03,,")).get(
        "2022-02-02"
    )


@pytest.mark.parametrize(
    ("header", "periods"),
    [
        ("fiscal year,fiscal period", ["2020,Q4", "2021,Q1"]),
        ("year,quarter", ["2020,4", "2021,1"]),
        ("period", ["202004", "202101"]),
        ("quarter", ["Q4 2020", "Q1 2021"]),
        ("period", ["2020-12-31", "2021-03-31"]),
        ("end_date", ["20201231", "20210331"]),
        ("date", ["2020-12-26", "2021-04-17"]),
    ],
)
def test_ways_of_naming_a_period(header, periods):
    old, new = periods
    text = f"ticker,filed,{header},x\nAAA,2021-02-01,{old},1\nAAA,2021-05-03,{new},2\n"
    text += f"AAA,2021-06-01,{old},3\n"
    assert list(changes("x", text).values()) == [1, 2, None]
    assert list(changes("x_lag1", text).values()) == [1, 3, None]


def test_quarters_are_not_counted_in_annual_figures():
    text = "ticker,published,x\nAAA,2021-02-01,1\nAAA,2022-02-01,2\n"
    assert changes("x_lag4", text) == {"2022-02-02": 1, "2023-08-07": None}
    with pytest.raises(InputError, match="365 days apart"):
        changes("x_ttm", text)


@pytest.mark.parametrize("column", ["Report Date", "date", "datadate"])
def test_a_periods_end_is_no_publication(column):
    text = f"ticker,{column},x\nAAA,2021-03-31,1\nAAA,2021-06-30,2\n"
    with pytest.raises(InputError, match=r"when it was published.*tables\.lag_days"):
        changes("x", text)
    lagged = changes("x", text, table_settings=TableSettings(lag_days=40))
    assert list(lagged)[:2] == ["2021-05-11", "2021-08-10"]


def test_a_date_before_the_report_date_is_no_publication():
    with pytest.raises(InputError, match="when it was published"):
        changes("x", "ticker,date,report_date,x\nAAA,2021-03-20,2021-05-03,1\n")


@pytest.mark.parametrize(
    ("date", "time", "first_day"),
    [
        *(("2021-03-01", time, "2021-03-01") for time in ("pre", "BMO", "15:59", "8:00 AM")),
        *(("2021-03-01", time, "2021-03-02") for time in ("post", "AMC", "16:00", "", "TNS")),
        ("2021-03-01", "After market close", "2021-03-02"),
        ("2021-03-01T20:30:00Z", "", "2021-03-01"),
        ("2021-07-01T20:30:00Z", "", "2021-07-02"),  # summer time
        ("2021-03-02 04:00+09:00", "", "2021-03-01"),
        ("2021-11-26 13:30", "", "2021-11-29"),  # a half day
        ("2021-03-06", "pre", "2021-03-08"),
    ],
)
def test_a_stamp_is_held_against_the_close(date, time, first_day):
    assert next(iter(changes("x", f"date,ticker,time,x\n{date},AAA,{time},1\n"))) == first_day


def test_a_clock_time_needs_the_exchange():
    bars = BARS[BARS["date"].dt.day != 4]
    text = "published,ticker,x\n2021-03-01 15:30,AAA,1\n"
    with pytest.raises(InputError, match=r"sessions\.calendar"):
        changes("x", text, bars)


def test_daily_rows_count_on_their_own_day_only():
    rows = BARS.assign(x=np.arange(len(BARS)), st="FALSE").drop(columns="close")
    rows = rows.drop(index=[10, 12])[:-8]
    market = load_market(BARS, features=["x", "st"], tables=rows)
    expected = rows.pivot(index="date", columns="ticker", values="x").reindex(DAYS).to_numpy()
    np.testing.assert_array_equal(market.features["x"][1:], expected[1:])
    assert np.nanmax(market.features["st"]) == 0
    assert market.notes[-1].startswith(CAUTION) and "no $x, $st" in market.notes[-1]
    vwap = load_market(BARS, features=["vwap"], tables=rows.rename(columns={"x": "vwap"}))
    np.testing.assert_array_equal(vwap.features["vwap"], expected)


def test_a_table_that_is_overdue_is_called_stale():
    bars = BARS[BARS["date"] < "2022-09"]
    note = load_market(bars, features=["net_income"], tables=frame(INCOME)).notes[-1]
    assert note.startswith(CAUTION) and "stale on 2022-08-31" in note


def test_rows_that_disagree_are_refused_and_copies_are_not():
    text = "ticker,published,x\nAAA,2021-03-01,1\nAAA,2021-03-01,1\n"
    assert changes("x", text)["2021-03-02"] == 1
    with pytest.raises(InputError, match="row 3: x '2' disagrees"):
        changes("x", text + "AAA,2021-03-01,2\n")


def test_days_to_and_since_earnings():
    tables = {
        "earnings": frame("date,ticker,time,eps\n2021-03-02,AAA,post,2\n2021-06-01,AAA,pre,3")
    }
    waits = changes("days_to_earnings", tables)
    assert list(waits.values())[:8] == [6, 5, 4, 3, 2, 1, 0, None]
    assert waits["2021-02-23"] == 6 and waits["2021-03-03"] == waits["2021-06-01"] == 0
    since = changes("days_since_earnings", tables)
    assert (since["2021-03-03"], since["2021-03-08"], since["2021-06-01"]) == (0, 3, 0)
    assert list(changes("eps", tables))[:2] == ["2021-03-03", "2021-06-01"]
    # Memorial Day lies beyond the last bar.
    cut = BARS[BARS["date"] <= "2021-05-28"]
    waits = changes("days_to_earnings", tables, cut, settings=SessionSettings("XNYS"))
    assert waits["2021-05-28"] == 1


def test_size_is_unmoved_by_a_split(quiet_bars):
    bars = quiet_bars(stocks=1).assign(adj_close=lambda bars: bars["close"])
    expected = 100 * bars["close"].to_numpy()
    bars.loc[30:, ["open", "high", "low", "close"]] /= 2
    bars.loc[30:, "volume"] *= 2
    filed = pd.DataFrame(
        {"filed": bars["date"][[0, 40]], "ticker": "AAA", "Total Shares": [100, 200]}
    )
    daily = bars[["date", "ticker"]].assign(float_shares=[100] * 31 + [200] * 29)
    for table in (filed, daily):
        market = load_market(bars, optional=["market_cap"], tables=table)
        chex.assert_trees_all_close(market.features["market_cap"][1:, 0], expected[1:])
    adjusted = bars[["date", "ticker"]].assign(close=bars["adj_close"])
    assert (
        "adjusted for later splits"
        in load_market(adjusted, optional=["market_cap"], tables=filed).notes[-1]
    )
    own = load_market(adjusted.assign(float_shares=100), features=["market_cap"])
    chex.assert_trees_all_close(own.features, {"market_cap": expected[:, None]})


def test_names_of_fields():
    tables = {"income": frame(INCOME), "other": frame("ticker,filed,netIncome\nAAA,2021-03-01,7")}
    with pytest.raises(InputError, match=r"Write \$income_net_income or \$other_netincome"):
        changes("net_income", tables)
    assert changes("other_net_income", tables)["2021-03-02"] == 7
    assert changes("income_net_income_ttm", tables)["2021-11-02"] == 15
    with pytest.raises(InputError, match=r"Did you mean \$net_income\?.*has \$net_income"):
        changes("net_incme", INCOME)
    market = load_market(
        BARS.assign(net_income=5), features=["net_income"], optional=["vwap"], tables=frame(INCOME)
    )
    assert list(market.features) == ["net_income"] and (market.features["net_income"] == 5).all()
    assert "is read from the bars" in "".join(market.notes)


@pytest.mark.parametrize("bars_file", [True, False])
def test_a_folders_tables_are_found_and_its_unused_files_named(tmp_path, bars_file):
    for name, rows in [("bars", BARS)] if bars_file else BARS.groupby("ticker"):
        rows.to_csv(tmp_path / f"{name.lower()}.csv", index=False)
    (tmp_path / "income.csv").write_text(INCOME.replace(",", "\t"), "utf-16")
    (tmp_path / "fundamentals.csv").write_text("date,ticker,price,Book (M)\n2021-03-01,AAA,9,1\n")
    (tmp_path / "benchmark.csv").write_text("date,close\n2021-03-01,1\n")
    (tmp_path / "list.csv").write_text("ticker\nAAA\n")
    (tmp_path / "short").mkdir()
    for year in (2021, 2022):
        rows = pd.DataFrame({"date": [f"{year}-03-02"], "ticker": "AAA", "ratio": year})
        rows.to_parquet(tmp_path / "short" / f"{year}.parquet")

    plain = load_market(tmp_path)
    assert plain.fingerprint() == load_market(BARS).fingerprint()
    market = load_market(tmp_path, features=["net_income", "short_ratio"])
    assert market.features["net_income"][100, 0] == 2
    assert market.features["short_ratio"][400, 0] == 2022
    notes = "\n".join(market.notes)
    assert "fundamentals.csv is not used: no formula reads its fields ($price, $book_m)" in notes
    assert "benchmark.csv" not in notes and "list.csv" in notes
    assert "income.csv is not used" not in notes

    text = jaxstock.check_data(tmp_path)["tables"].text
    assert "7 rows on 50% of the stocks, from 2021-02-01 to 2022-04-01, dated by Publish" in text


def test_bars_under_another_name_for_the_close_are_no_table(tmp_path):
    for year, rows in BARS.rename(columns={"close": "Settle"}).groupby(BARS["date"].dt.year):
        rows.to_csv(tmp_path / f"year_{year}.csv", index=False)
    with pytest.raises(InputError, match="no 'close' column"):
        load_market(tmp_path)
    (tmp_path / "income.csv").write_text(INCOME)
    market = load_market(tmp_path, reading=Reading("close=Settle"), features=["net_income"])
    assert market.close.shape == (len(DAYS), 2)


@pytest.mark.parametrize(
    "text",
    [
        "ticker,date,sector\nAAA,2020-01-01,Tech\nAAA,2021-01-07,Media\nBBB,2021-01-06,Tech",
        "ticker,sector,from,to\nAAA,Media,2021-01-07,\nAAA,Tech,,2021-01-07\nBBB,Tech,2021-01-06,now",
    ],
)
def test_dated_sectors(text):
    market = load_market(BARS, frame(text))
    assert market.sectors == ("media", "tech") and market.sectors_on(0) == ("tech", "")
    chex.assert_trees_all_equal(market.sector_codes()[1:4].tolist(), [[0, -1], [0, 0], [1, 0]])
    assert market.days(1, 3).sectors == ("tech", "tech")
    assert market.days(1, 3).sectors_on(0) == ("tech", "")
    later = load_market(BARS, frame(text.replace("01-07", "01-08")))
    assert later.fingerprint() != market.fingerprint()


@pytest.mark.parametrize(
    ("column", "other"), [("date", "2023-06-01"), ("Date added", "2022-01-03")]
)
def test_one_list_of_sectors_holds_throughout_whatever_its_date(column, other):
    sectors = frame(f"ticker,sector,{column}\nAAA,Tech,2023-06-01\nBBB,Media,{other}")
    market = load_market(BARS, sectors)
    assert market.sectors_on(0) == ("tech", "media")
    assert market.fingerprint() == load_market(BARS, sectors.iloc[:, :2]).fingerprint()


def random_tables(random):
    def some(count):
        dates = DAYS[0] + pd.to_timedelta(random.integers(-200, 1100, count), "D")
        tickers = random.choice(["AAA", "BBB"], count)
        rows = pd.DataFrame({"date": dates, "ticker": tickers, "x": random.normal(size=count)})
        return rows.drop_duplicates(["date", "ticker"])

    ends = pd.date_range("2020-03-31", periods=16, freq="QE").repeat(4)
    delays = random.integers(20, [60, 60, 400, 400] * 16) + [0, 0, 40, 40] * 16
    income = pd.DataFrame({"period_end": ends, "published": ends + pd.to_timedelta(delays, "D")})
    earnings = some(30).rename(columns={"x": "eps"})
    daily = BARS.sample(frac=0.9, random_state=random)
    sectors = some(12)
    return {
        "income": income.assign(ticker=["AAA", "BBB"] * 32, sales=random.normal(size=64)),
        "earnings": earnings.assign(time=random.choice(["pre", "post", ""], len(earnings))),
        "daily": daily[["date", "ticker"]].assign(flow=random.normal(size=len(daily))),
        "counts": some(40).assign(float_shares=lambda rows: np.exp(rows.pop("x"))),
        "sectors": sectors.assign(sector=random.choice(list("abcdef"), len(sectors))),
    }


def grids_of(bars, tables):
    names = "sales sales_ttm sales_lag4 eps flow market_cap days_since_earnings days_to_earnings"
    others = {name: rows for name, rows in tables.items() if name != "sectors"}
    market = load_market(bars, tables["sectors"], features=names.split(), tables=others)
    return market.features | {"sectors": market.sector_codes()}


@pytest.mark.parametrize("seed", range(4))
def test_nothing_published_after_a_day_changes_it(seed):
    random = np.random.default_rng(seed)
    tables, others = random_tables(random), random_tables(random)
    day = random.integers(300, 700)
    whole = grids_of(BARS, tables)
    assert all(np.isfinite(grid[:day]).any() for grid in whole.values())

    def is_later(name, rows):
        notice = pd.Timedelta(days=7 * (name == "earnings"))
        return rows["published" if name == "income" else "date"] > DAYS[day] + notice

    cut = {name: rows[~is_later(name, rows)] for name, rows in tables.items()}
    changed = {
        name: pd.concat([cut[name], rows[is_later(name, rows)]]) for name, rows in others.items()
    }
    earnings = changed["earnings"]
    changed["earnings"] = earnings.assign(eps=earnings["eps"] + (earnings["date"] > DAYS[day]))
    for bars, other in ((BARS[BARS["date"] <= DAYS[day]], cut), (BARS, changed)):
        for name, grid in grids_of(bars, other).items():
            np.testing.assert_array_equal(grid[: day + 1], whole[name][: day + 1], name)

    # The same from a search of the rows that were out by the evening before.
    for at in range(0, len(DAYS), 25):
        known = tables["income"].query("ticker == 'AAA' and published < @DAYS[@at]")
        quarters = known.sort_values("published").groupby("period_end")["sales"].last()
        assert whole["sales"][at, 0] == quarters.iloc[-1]
        if len(quarters) > 3:
            assert whole["sales_ttm"][at, 0] == pytest.approx(quarters[-4:].sum())


def test_real_fundamentals_and_earnings(shared_data):
    bars = pd.read_parquet(
        shared_data / "sp500" / "bars.parquet", filters=[("ticker", "==", "AAPL")]
    )
    company = shared_data / "us_company"
    # The quarter to December 2015 is given as it was restated on 2017-02-01.
    assert changes("revenue", company, bars)["2017-02-02"] == 75_872e6
    assert changes("eps", company, bars)["2017-02-01"] == pytest.approx(3.36)


def quarters(values=range(10, 18), delay=30, ends=ENDS):
    published = ends + pd.to_timedelta(delay, "D")
    return pd.DataFrame({"ticker": "AAA", "period_end": ends, "filed": published, "x": values})


def warnings_of(name, tables, bars=BARS):
    notes = load_market(bars, features=[name], tables=tables).notes
    return " ".join(note for note in notes if note.startswith(CAUTION))


@pytest.mark.parametrize("column", ["period_end", "period", "datadate"])
@pytest.mark.parametrize("delay", [0, -60])
def test_a_publication_before_the_periods_end_is_not_trusted(column, delay):
    rows = quarters(delay=delay).rename(columns={"period_end": column})
    with pytest.raises(InputError, match=r"filed is not after the period's end in 8 rows"):
        changes("x", rows)
    assert changes("x", rows, table_settings=LAG)["2021-05-11"] == 10


def test_forecasts_are_published_ahead():
    rows = quarters(delay=-60).rename(columns={"period_end": "forecast_period"})
    assert changes("x", rows)["2021-02-01"] == 10


@pytest.mark.parametrize("settings", [None, LAG])
def test_early_copies_of_sound_rows_are_left_out(settings):
    both = pd.concat([quarters(), quarters(range(20, 28), delay=0)])
    both["calendardate"] = both["period_end"] + pd.Timedelta(days=3)
    assert changes("x", both, table_settings=settings) == changes("x", quarters())


@pytest.mark.parametrize("form", ["%Y-%m-%d", "label"])
def test_a_mistyped_period_costs_only_its_row(form):
    ends = ENDS.where(ENDS != "2021-06-30", "2051-06-30")
    periods = ends.to_period("Q").astype(str) if form == "label" else ends.strftime(form)
    rows = quarters().drop(columns="period_end").assign(period=periods)
    assert changes("x", rows) == changes("x", quarters().drop(index=1))
    assert "in 1 row, such as that of 'AAA'" in warnings_of("x", rows)


@pytest.mark.parametrize(
    ("dates", "first_day"),
    [
        ("2021-01-01 2021-04-01 2021-07-01", "2021-05-11"),
        ("2021-01-01 2022-01-01", "2022-02-10"),
        ("2021-03-27 2021-06-26 2021-09-25", "2021-05-07"),
        ("2021-01-30 2021-05-01 2021-07-31 2021-10-30", "2021-03-12"),
        ("2021-03-25 2021-06-24 2021-09-28", "2021-05-05"),
    ],
)
def test_dates_that_label_periods_are_no_publications(dates, first_day):
    rows = pd.DataFrame({"date": dates.split(), "ticker": "AAA", "x": 1})
    with pytest.raises(InputError, match="when it was published"):
        changes("x", rows)
    assert next(iter(changes("x", rows, table_settings=LAG))) == first_day


def test_releases_late_in_a_month_are_publications():
    rows = pd.DataFrame({"date": ["2021-01-27", "2021-04-28", "2021-07-27"], "ticker": "AAA"})
    assert changes("x", rows.assign(x=1))["2021-01-28"] == 1


def test_years_among_quarters_are_refused_but_balances_are_not():
    labels = ["Q1", "Q2", "Q3", "FY"] * 2
    erratic = quarters([1, 9, 2, 14, 8, 1, 3, 20]).assign(fp=labels)
    for rows in (erratic, quarters([84, 58, 54, 260, 91, 58, 60, 274])):
        with pytest.raises(InputError, match="mixes whole years' figures with quarters'"):
            changes("x", rows)
    assert changes("x", quarters().assign(fp=labels)) == changes("x", quarters())


def test_a_step_in_the_newest_quarter_is_no_whole_year():
    assert list(changes("x", quarters([10] * 7 + [40])).values())[:2] == [10, 40]


def test_year_to_date_figures_are_not_summed():
    rows = quarters([10, 22, 31, 45, 12, 25, 36, 50])
    with pytest.raises(InputError, match="year-to-date"):
        changes("x_ttm", rows)
    assert changes("x_lag4", rows)["2022-05-02"] == 10


@pytest.mark.parametrize(("share", "life"), [(0.25, 0), (0.25, 90), (0.7, 90)])
def test_a_busy_table_of_events_is_not_daily(share, life):
    events = BARS.sample(frac=share, random_state=0).set_axis(["published", "ticker", "x"], axis=1)
    events["x"] = np.arange(len(events), dtype=float)
    settings = TableSettings(expiry_days=life)
    grid = load_market(BARS, features=["x"], tables=events, table_settings=settings).features["x"]
    wide = events.pivot(index="published", columns="ticker", values="x").reindex(DAYS)
    expected = wide.ffill(limit=None if life else 5).shift().to_numpy()[60:]
    held = ~np.isnan(expected)
    np.testing.assert_array_equal(grid[60:][held], expected[held])


def test_earnings_without_coming_releases_are_warned_of():
    rows = frame("date,ticker\n2023-10-25,AAA\n2024-01-24,AAA")
    assert not warnings_of("days_to_earnings", {"earnings": rows})
    assert "no release after 2023-10-25" in warnings_of("days_to_earnings", {"earnings": rows[:1]})


def test_a_missed_reporting_season_is_warned_of():
    tickers = [f"S{number}" for number in range(12)]
    days = DAYS[DAYS <= "2022-11-15"]
    bars = pd.DataFrame({"date": days.repeat(12), "ticker": tickers * len(days), "close": 1.0})
    rows = pd.concat(quarters(delay=20 + at).assign(ticker=one) for at, one in enumerate(tickers))
    assert not warnings_of("x", rows, bars)
    missed = rows[rows["filed"] < "2022-10-21"]
    assert "for 1 of the stocks, against 12 a year before" in warnings_of("x", missed, bars)


def test_a_lapse_is_dated_and_routine_for_an_optional_size():
    rows = BARS[BARS["date"] < "2023-06-01"].drop(columns="close").assign(vwap=1, market_cap=1)
    market = load_market(BARS, optional=["vwap", "market_cap"], tables=rows)
    lapse = "DataFrame `table1` gives most stocks no ${} from 2023-06-01 on."
    assert market.notes[-2:] == (lapse.format("market_cap"), CAUTION + lapse.format("vwap"))
    assert market.notes_until(pd.Timestamp("2023-06-01")) == market.notes
    assert market.notes_until(pd.Timestamp("2023-05-31")) == market.notes[:-2]


@pytest.mark.parametrize(
    ("bars", "tables", "cause"),
    [
        (BARS, [quarters().assign(total_shares="many")], "'many'"),
        (BARS, [quarters(), frame("ticker,period_end,market_cap\nAAA,2021-03-31,1")], "published"),
        (BARS, [quarters().assign(market_cap=1), frame(INCOME).assign(market_cap=1)], "could be"),
        (BARS.assign(market_cap="large"), [quarters()], "'large'"),
    ],
)
def test_an_optional_field_that_cannot_be_read_is_left_out(bars, tables, cause):
    market = load_market(bars, features=["x"], optional=["market_cap"], tables=tables)
    assert list(market.features) == ["x"]
    assert any(note.startswith(CAUTION) and cause in note for note in market.notes)
    with pytest.raises(InputError, match=cause):
        load_market(bars, features=["x", "market_cap"], tables=tables)


@pytest.fixture
def by_ticker(tmp_path):
    for ticker, rows in BARS.groupby("ticker"):
        rows.to_csv(tmp_path / f"{ticker}.csv", index=False)
    (tmp_path / "tables").mkdir()
    return tmp_path


def test_the_tables_subfolder_takes_every_layout(by_ticker):
    tables = by_ticker / "tables"
    (tables / "earnings.csv").write_text("date,ticker,eps\n2021-03-02,AAA,2\n")
    (tables / "sectors.csv").write_text("ticker,sector\nAAA,Tech\nBBB,Media\n")
    (tables / "pe.csv").write_text("date,AAA,BBB\n2021-03-02,3,4\n2021-06-02,5,\n")
    wide = pd.DataFrame({"AAA": [8.0, 1], "BBB": [9.0, 1]}, DAYS[[41, 110]])
    wide.to_csv(tables / "pb.csv")
    (tables / "income").mkdir()
    for ticker, sales in (("AAA", 6), ("BBB", 7)):
        (tables / "income" / f"{ticker}.csv").write_text(f"filed,sales\n2021-03-02,{sales}\n")
    market = load_market(by_ticker, features=["eps", "pe", "sales", "pb"])
    assert market.sectors == ("tech", "media")
    grids = np.stack(list(market.features.values()))
    assert np.isnan(grids[:, 41]).all()
    np.testing.assert_array_equal(grids[:, 42], [[2, np.nan], [3, 4], [6, 7], [8, 9]])


def test_files_that_are_not_read_as_tables_are_named(by_ticker):
    (by_ticker / "income.json").write_text("{}")
    (by_ticker / "SF1.csv").write_text("ticker,datekey,revenue\nAAA,2021-03-02,1\n")
    with pytest.raises(InputError, match=r"SF1\.csv.*subfolder `tables`"):
        load_market(by_ticker, features=["revenue"])
    (by_ticker / "SF1.csv").unlink()
    with pytest.raises(InputError, match=r"Not read as tables: income\.json"):
        load_market(by_ticker, features=["revenue"])
    (by_ticker / "ratios.csv").write_text("ticker,datekey,price,pe\nAAA,2021-03-02,1,2\n")
    with pytest.raises(InputError, match=r"ratios\.csv.*move it to a subfolder `tables`"):
        load_market(by_ticker)


@pytest.mark.parametrize(
    ("columns", "cells", "first_day"),
    [
        ("ANNDATS,ANNTIMS", "20210302,08:00:00", "2021-03-02"),
        ("public_date", "2021-03-02", "2021-03-03"),
        ("Earnings Release Date", "2021-03-02", "2021-03-03"),
        ("date,time", "2021-03-02,16:05 ET", "2021-03-03"),
        ("published", "2021-07-06 15:30 ET", "2021-07-06"),
        ("published", "2021-07-06 1:05 PM PT", "2021-07-07"),
    ],
)
def test_vendors_stamps(columns, cells, first_day):
    assert next(iter(changes("x", f"ticker,{columns},x\nAAA,{cells},1"))) == first_day


def test_compustats_dated_sectors():
    text = "ticker,gsector,indfrom,indthru\nAAA,45,20200101,20210107\nBBB,50,20210106,"
    market = load_market(BARS, frame(text))
    assert (market.sectors_on(0), market.sectors) == (("45", ""), ("", "50"))
