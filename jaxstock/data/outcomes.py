"""The prices of a study's tests, as its run folder keeps them."""

import numpy as np
import pandas as pd

from jaxstock.data.market import Market


def price_table(market: Market) -> pd.DataFrame:
    """Adjusted and repaired prices, by ticker and date. Data without opens has no such column."""
    stock, day = np.nonzero(~np.isnan(market.close.T))
    prices = {"open": market.open} if market.has_opens else {}
    grids = {
        name: grid.astype(np.float32) for name, grid in (prices | {"close": market.close}).items()
    }
    keys = {"date": market.dates[day].as_unit("us"), "ticker": market.tickers[stock]}
    return pd.DataFrame(
        keys
        | {name: grid[day, stock] for name, grid in (grids | {"traded": market.traded}).items()}
    )


def market_of_prices(table: pd.DataFrame, source: str) -> Market:
    """Enough of a market to measure and trade scores on."""
    wide = table.pivot(index="date", columns="ticker")
    close = wide["close"].to_numpy(float)
    return Market(
        source=source,
        dates=pd.DatetimeIndex(wide.index).as_unit("s"),
        tickers=wide["close"].columns,
        open=wide["open"].to_numpy(float) if "open" in table else close,
        high=close,
        low=close,
        close=close,
        volume=np.where(wide["traded"].to_numpy(float) == 1, np.nan, 0),
        repairs=pd.DataFrame(columns=["date", "ticker", "factor", "repair"]),
        has_opens="open" in table,
        has_ranges=False,
    )
