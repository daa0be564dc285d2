"""A record of the bars that a model learned from, and what a vendor has changed in them since."""

import numpy as np
import pandas as pd

from jaxstock.io.tickers import counted, locate, named
from jaxstock.market.market import Grid, Market
from jaxstock.runs.folder import RunFolder

_NONE = np.iinfo(np.int16).min
_UNITS = {"return": 1e-4, "volume": 0.01}  # of the logarithms, as they are kept
_TOLERANCES = {"return": 0.003, "volume": 0.1}  # more than rounding explains


def history_table(market: Market) -> pd.DataFrame:
    """A row for each day. Its cells are lists, with an entry for each of the manifest's tickers."""
    lists = {}
    for name, grid in _logarithms(market).items():
        counts = (grid / _UNITS[name]).round()
        lists[name] = list(np.nan_to_num(counts, nan=_NONE).astype(np.int16))
    return pd.DataFrame({"date": market.dates.as_unit("us")} | lists)


def restatements(folder: RunFolder, market: Market) -> pd.DataFrame:
    """Each `date`, `ticker` and `field` that differs from the record: what it `was`, and is `now`.

    A later split or dividend rescales all earlier prices or volumes alike, and so restates nothing.
    """
    record = folder.read_table("history").set_index("date")
    known = locate(pd.Index(folder.manifest.data.tickers), market.tickers)
    tickers = market.tickers[known >= 0].rename("ticker")
    first = max(record.index[0], market.dates[0])
    last = min(record.index[-1], market.dates[-1])
    dates = record.index.union(market.dates).rename("date")
    dates = dates[(dates > first) & (dates <= last)]
    found = []
    for name, grid in _logarithms(market).items():
        counts = np.stack(record[name])[:, known[known >= 0]]
        was = pd.DataFrame(np.where(counts == _NONE, np.nan, counts * _UNITS[name]), record.index)
        was = was.reindex(dates).set_axis(tickers, axis=1)
        now = pd.DataFrame(grid[:, known >= 0], market.dates, tickers).reindex(dates)
        if name == "volume":
            was += (now - was).median().fillna(0)
        differs = (now - was).abs() > _TOLERANCES[name]
        if name == "return":  # and a bar that has come or gone
            differs |= now.isna() != was.isna()
        day, stock = np.nonzero(differs.to_numpy())
        undone = np.expm1 if name == "return" else np.exp
        values = {"was": was, "now": now}
        keys = pd.DataFrame({"date": dates[day], "ticker": tickers[stock], "field": name})
        found.append(
            keys.assign(**{key: undone(own.to_numpy()[day, stock]) for key, own in values.items()})
        )
    return pd.concat(found, ignore_index=True).sort_values(["date", "ticker"], ignore_index=True)


def describe_restatements(rows: pd.DataFrame) -> str:
    returns = rows[rows["field"] == "return"]
    changes = (returns["now"] - returns["was"]).abs().dropna()
    counts = {
        "return": len(changes),
        "volume": len(rows) - len(returns),
        "added bar": returns["was"].isna().sum(),
        "removed bar": returns["now"].isna().sum(),
    }
    text = (
        f"The history has been restated from {rows['date'].min():%Y-%m-%d} to "
        f"{rows['date'].max():%Y-%m-%d}, for {named(rows['ticker'].value_counts().index)}: "
        f"{', '.join(counted(count, noun) for noun, count in counts.items() if count)}."
    )
    if changes.empty:
        return text
    worst = returns.loc[changes.idxmax()]
    return (
        f"{text} The return of {worst['ticker']} on {worst['date']:%Y-%m-%d} was "
        f"{worst['was']:+.1%}, and is now {worst['now']:+.1%}."
    )


def _logarithms(market: Market) -> dict[str, Grid]:
    """Returns are bounded, so that they fit in 16 bits."""
    volume = np.where(market.volume > 0, market.volume, np.nan)
    return {"return": np.log1p(market.returns().clip(-0.95, 20)), "volume": np.log(volume)}
