"""The list of orders that takes today's holdings to the managed portfolio. Nothing is sent."""

import dataclasses
import logging

import numpy as np
import pandas as pd

from jaxstock.config import RankingSettings
from jaxstock.data.loading import locate
from jaxstock.data.market import Grid, Market
from jaxstock.errors import require
from jaxstock.evaluation import portfolio
from jaxstock.evaluation.trading import Desk, Signals
from jaxstock.study.walk_forward import marked

log = logging.getLogger(__name__)

_NORMAL_SHORTFALL = 2.063  # standard deviations: the mean of a normal's worst 5%
_CASH = ("cash", "usd", "eur", "gbp", "jpy", "cny", "inr")


def write_orders(
    signals: Signals,
    risk: dict[str, Grid],
    market: Market,
    holdings: pd.Series,
    cash: float | None,
    settings: RankingSettings,
) -> pd.DataFrame:
    """Sales first, then by value. `attrs` holds the `capital`."""
    desk, today = Desk(signals, market), len(market.dates) - 1
    newest = market.dates[desk.scored_days[-1]]
    require(
        newest == market.dates[today],
        f"The newest scores are of {newest:%Y-%m-%d}, and the bars run to {market.dates[today]:%Y-%m-%d}. "
        "Orders need scores and prices from the same close.",
    )
    prices = np.nan_to_num(market.quotes[today], nan=1.0)
    shares, listed_cash = _positions(holdings, market)
    stated = [
        amount
        for amount in (cash, listed_cash, settings.portfolio.capital or None)
        if amount is not None
    ]
    require(
        len(stated) < 2,
        "Give only one of --cash, a cash row in the holdings, and portfolio.capital.",
    )
    capital = settings.portfolio.capital or shares @ prices + sum(stated)
    require(0 < capital < np.inf, "There is nothing to invest. Give --holdings, --cash or both.")

    rules = dataclasses.replace(settings.portfolio, capital=capital)
    outlook, held = desk.outlook(today, rules), shares * prices / capital
    wanted = portfolio.plan_orders(held, outlook, rules) * capital / prices
    closing = np.isclose(wanted, -shares, rtol=1e-9, atol=0)  # an odd lot is sold whole
    amounts = np.where(
        closing, -shares, np.trunc(wanted / rules.lot + 1e-9 * np.sign(wanted)) * rules.lot
    )
    if len(halted := market.tickers[(shares != 0) & ~market.traded[today]]):
        log.warning(
            "%d holdings, such as %s, did not trade on the last day, and are priced at their last close.",
            len(halted),
            halted[0],
        )

    orders, after = amounts * prices / capital, shares + amounts
    impact = portfolio.impact_costs(orders, outlook.volatility, outlook.liquidity, rules)
    normal = _NORMAL_SHORTFALL * outlook.volatility * np.sqrt(settings.data.horizon)

    def forecast(name: str, otherwise: np.ndarray | float) -> np.ndarray:
        values = risk[name][today] if name in risk else np.nan
        return np.where(np.isnan(values), otherwise, values) * np.ones_like(prices)

    adverse = np.where(
        after < 0, forecast("expected_upside", normal), forecast("expected_shortfall", -normal)
    )
    table = pd.DataFrame(
        {
            "date": market.dates[today].as_unit("us"),
            "ticker": market.tickers,
            "side": np.where(amounts > 0, "buy", "sell"),
            "shares": np.abs(amounts),
            "price": prices,
            "value": np.abs(amounts) * prices,
            "shares_after": after,
            "weight_after": after * prices / capital,
            "score": signals.scores[today],
            "share_of_volume": np.abs(amounts)
            * prices
            / np.where(outlook.liquidity > 0, outlook.liquidity, np.nan),
            "expected_cost": capital * (np.abs(orders) * rules.cost_bps / 1e4 + impact),
            "jump_probability": forecast("jump_probability", np.nan),
            "tail_loss": np.maximum(-adverse * after * prices, 0),
        }
    )
    table = table[amounts != 0].sort_values(["side", "value"], ascending=False, ignore_index=True)
    table = marked(table, market)
    table.attrs["capital"] = float(capital)
    return table


def _positions(holdings: pd.Series, market: Market) -> tuple[np.ndarray, float | None]:
    """Shares of each stock, and the cash that the holdings list. CASH may be a stock, too."""
    stocks = locate(market.tickers, holdings.index)
    is_cash = (stocks < 0) & holdings.index.str.lower().isin(_CASH)
    strangers = holdings.index[(stocks < 0) & ~is_cash & (holdings != 0)]
    require(
        strangers.empty,
        f"{market.source} has no bars for {', '.join(strangers[:5])} of the holdings, so they cannot be "
        "valued. Add their bars, or leave them out of the holdings.",
    )
    require(
        is_cash.sum() < 2,
        "The holdings list cash in more than one currency. Give its value as --cash.",
    )
    shares = np.bincount(stocks[stocks >= 0], holdings[stocks >= 0], len(market.tickers)).astype(
        float
    )
    return shares, float(holdings[is_cash].sum()) if is_cash.any() else None
