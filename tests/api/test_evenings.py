"""Twenty evenings of real bars through the commands, with a scheduler and a broker."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxstock
from jaxstock.accounts.books import keep_books
from jaxstock.cli import main
from jaxstock.market.loading import load_market

EVENINGS = 20
SPLIT, LATE, REFIT = 5, 8, 12  # the evenings on which they happen
CAPITAL = 1e8
STUDY = {
    "phases.count": 2,
    "phases.train_months": 12,
    "phases.validation_months": 2,
    "phases.test_months": 4,
    "risk.enabled": True,
    "risk.steps": 20,
}
# The backtest's capital never changes, so nothing here may depend on the account's size.
PORTFOLIO = {"portfolio.max_participation": 1, "portfolio.impact": 0}


@pytest.fixture(scope="module")
def bars(shared_data):
    """Indian stocks, whose scores show clear skill. Volume is raised, so that it caps nothing."""
    bars = pd.read_parquet(shared_data / "india" / "bars.parquet")
    bars = bars[bars["date"].between("2008-06-01", "2011-05-31")]
    wide = bars.pivot(index="date", columns="ticker")
    moves = (wide["adj_close"] / wide["close"]).pct_change().abs().max()
    is_whole = (wide["volume"] > 0).tail(300).mean() > 0.98
    calm = moves[is_whole].nsmallest(50).index
    bars = bars[bars["ticker"].isin(calm)]
    return bars[bars.groupby("date")["volume"].transform("median") > 0].eval(
        "volume = volume * 1e3"
    )


def test_twenty_evenings_give_the_backtests_ledger(
    bars, tmp_path, capsys, monkeypatch, without_reports
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "market").mkdir()
    days = pd.DatetimeIndex(bars["date"].unique()).sort_values()[-EVENINGS - 2 :]

    def deliver(day):
        bars[bars["date"] <= day].to_parquet("market/bars.parquet")

    def command(*words):
        status = main([*words, "--data", "market", "--json"])
        return status, json.loads(capsys.readouterr().out)

    deliver(days[0])
    jaxstock.train("ridge", "market", "run", overrides=STUDY)
    flags = [f"--config.{name}={value}" for name, value in PORTFOLIO.items()]
    assert command("account", "open", "fund", "run", f"--cash={CAPITAL}", *flags)[0] == 0

    orders = None
    for evening, day in enumerate(days):
        if evening == SPLIT:  # of its largest holding
            stock = jaxstock.Account("fund").books("market").holdings.nlargest(1, "value")
            ticker = stock["ticker"].item()
            later = (bars["ticker"] == ticker) & (bars["date"] >= day)
            bars = bars.copy()
            bars.loc[later, ["open", "high", "low", "close"]] /= 2
            bars.loc[later, "volume"] *= 2
            bars.loc[bars["ticker"] == ticker, "adj_close"] /= 2
            orders.loc[orders["ticker"] == ticker, "shares"] *= 2  # as a broker adjusts them
        if evening:
            opens = bars[(bars["date"] == day) & (bars["volume"] > 0)].set_index("ticker")["open"]
            fills = (
                orders[["ticker", "side", "shares"]].join(opens.rename("price"), "ticker").dropna()
            )
            fills.assign(date=day, fee=fills["shares"] * fills["price"] / 1e3).to_csv("fills.csv")
        if evening == LATE:
            assert command("account", "fills", "fund", "fills.csv")[1]["status"] == "no_new_data"
            assert command("trade", "fund", "--out", "orders.csv")[0] == 3
        deliver(day)
        for _ in range(bool(evening) + (evening == LATE)):
            assert command("account", "fills", "fund", "fills.csv")[0] == 0
        if evening == REFIT:
            kill_update_after_its_first_fit(tmp_path)
            assert set(jaxstock.load_run("run").predict("market")["phase"]) == {3}
            status, said = command("update", "run")
            assert (status, said["phase"], said["restated"]["rows"]) == (0, 4, 0)
            assert "already holds 1 of the fits" in " ".join(said["notes"])
            assert command("update", "run")[0] == 3
        if evening < EVENINGS:
            status, said = command("trade", "fund", "--out", "orders.csv")
            orders = pd.read_csv("orders.csv")
            assert status == (0 if len(orders) else 4), said
        else:
            orders = orders[:0]

    run = jaxstock.load_run("run")
    assert run.live.groupby("date")["phase"].max().tolist() == [3] * REFIT + [4] * (
        EVENINGS - REFIT
    )
    for day in days[[2, REFIT, REFIT + 3]]:
        pd.testing.assert_frame_equal(run.predict("market", day), run.log.on(day), atol=1e-5)

    overrides = PORTFOLIO | {"portfolio.capital": CAPITAL}
    paper = jaxstock.backtest(run, "market", live=True, overrides=overrides)
    assert paper.metrics["managed"]["skill"]["shown"] == 1
    assert paper.metrics["managed"]["turnover"] > 0.02
    account = jaxstock.Account("fund")
    for day in days[[1, SPLIT, REFIT + 1, EVENINGS]]:
        entries = account.folder.read_entries()
        books = books_at_the_open(entries, bars, day)
        expected = paper.holdings.query("date == @day").set_index("ticker")["weight"]
        assert (
            books.holdings.set_index("ticker")["weight"].sub(expected, fill_value=0).abs().sum()
            < 0.02
        )
    # The last day's orders are none, and the backtest values each period at the open that ends it.
    equity = books_at_the_open(entries, bars, days[-1]).ledger["equity"].iloc[-1]
    assert equity / CAPITAL == pytest.approx(np.prod(1 + paper.table["managed, net"]), abs=2e-4)

    status, said = command("monitor", "run", "--out", "watched")
    assert (status, said["logged_days"], said["refits"]) == (0, EVENINGS, [f"{days[REFIT]:%F}"])


def books_at_the_open(entries, bars, day):
    """The account's own books, on bars whose last day closes where it opened."""
    bars = bars[bars["date"] <= day].copy()
    last = bars["date"] == day
    bars.loc[last, "adj_close"] *= bars["open"] / bars["close"]
    bars.loc[last, "close"] = bars["open"]
    entries = entries[entries["date"] <= day]
    return keep_books(
        entries.assign(close=entries["close"].mask(entries["date"] == day)), load_market(bars)
    )


def kill_update_after_its_first_fit(folder):
    words = [sys.executable, "-m", "jaxstock", "update", "run", "--data", "market", "--cores=1"]
    root = str(Path(jaxstock.__file__).parents[1])
    with subprocess.Popen(words, cwd=folder, env=os.environ | {"PYTHONPATH": root}) as update:
        while not (folder / "run/refits/draft/checkpoints/phase_04/seed_0").exists():
            assert update.poll() is None
            time.sleep(0.01)
        update.send_signal(signal.SIGKILL)
