"""The list of orders that takes today's holdings to the managed portfolio. Nothing is sent."""

import dataclasses
import logging

import numpy as np
import pandas as pd

from jaxstock.config import RankingSettings
from jaxstock.data.loading import locate
from jaxstock.data.market import Grid, Market, Mask
from jaxstock.errors import require
from jaxstock.evaluation import portfolio
from jaxstock.evaluation.trading import Desk, Signals
from jaxstock.study.walk_forward import marked

log = logging.getLogger(__name__)

_NORMAL_SHORTFALL = 2.063  # standard deviations: the mean of a normal's worst 5%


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
        f"The newest scores are of {newest:%Y-%m-%d}, and the bars run to "
        f"{market.dates[today]:%Y-%m-%d}. Orders need scores and prices from the same close.",
    )
    prices = np.nan_to_num(market.quotes[today], nan=1.0)
    shares, listed_cash = _positions(holdings, market, cash is not None)
    _require_whole_ranking(signals.scores[desk.scored_days[-2:]], shares != 0, market, settings)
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

    def in_lots(orders: np.ndarray) -> np.ndarray:
        wanted = orders * capital / prices
        closing = np.isclose(wanted, -shares, rtol=1e-9, atol=0)  # an odd lot is sold whole
        return np.where(
            closing, -shares, np.trunc(wanted / rules.lot + 1e-9 * np.sign(wanted)) * rules.lot
        )

    def costs(orders: np.ndarray) -> np.ndarray:
        return np.abs(orders) * rules.cost_bps / 1e4 + portfolio.impact_costs(
            orders, outlook.volatility, outlook.liquidity, rules
        )

    planned = portfolio.plan_orders(held, outlook, rules)
    # Rounded sales raise less than was planned, and the costs have to be paid too.
    rounded = in_lots(planned) * prices / capital
    amounts = in_lots(portfolio.affordable(held, rounded, 1 - costs(rounded).sum()))
    if (lost := np.abs(planned).sum() - np.abs(amounts) @ prices / capital) > 0.1:
        log.warning(
            "Lots of %d shares leave %.0f%% of the capital untraded. Lower portfolio.stocks.",
            rules.lot,
            100 * lost,
        )
    if len(halted := market.tickers[(shares != 0) & ~market.traded[today]]):
        log.warning(
            "%d holdings, such as %s, did not trade on the last day, so they stay as they are, "
            "at their last close.",
            len(halted),
            halted[0],
        )

    orders, after = amounts * prices / capital, shares + amounts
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
            "expected_cost": capital * costs(orders),
            "jump_probability": forecast("jump_probability", np.nan),
            "tail_loss": np.maximum(-adverse * after * prices, 0),
        }
    )
    table = table[amounts != 0].sort_values(["side", "value"], ascending=False, ignore_index=True)
    table = marked(table, market)
    table.attrs = {"date": f"{market.dates[today]:%Y-%m-%d}", "capital": float(capital)}
    return table


def _require_whole_ranking(
    latest: Grid, held: Mask, market: Market, settings: RankingSettings
) -> None:
    """Whatever has no score is sold, so a file that was cut short would empty the account."""
    counts = (~np.isnan(latest)).sum(1)
    universe = market.universe(settings.data.members_only)[-1]
    usual = counts[0] if len(counts) > 1 else min(settings.portfolio.stocks, universe.sum())
    require(
        counts[-1] >= 0.7 * usual,
        f"Only {counts[-1]} stocks have a score on the last day, where {usual} or more were "
        "expected.",
    )
    unscored = market.tickers[held & universe & np.isnan(latest[-1])]
    require(
        len(counts) > 1 or unscored.empty or counts[-1] >= 0.7 * universe.sum(),
        f"Only {counts[-1]} of {universe.sum()} stocks have a score, and holdings such as "
        f"{', '.join(unscored[:3])} have none. If the scores are whole, give those a low one.",
    )
    require(
        counts[-1] < 2 or np.nanmin(latest[-1]) < np.nanmax(latest[-1]),
        "The last day's scores are all equal.",
    )


def _positions(
    holdings: pd.Series, market: Market, cash_given: bool
) -> tuple[np.ndarray, float | None]:
    """Shares of each stock, and the cash that the holdings list."""
    stocks = locate(market.tickers, holdings.index)
    named_cash = holdings.index.str.lower() == "cash"
    is_cash, unclear = named_cash & (stocks < 0), holdings.index[named_cash & (stocks >= 0)]
    require(
        unclear.empty or cash_given,
        f"{', '.join(unclear)} in the holdings could be money or the stock of that name. Give the "
        "money as --cash, even if it is 0, and the row counts as shares.",
    )
    strangers = holdings.index[(stocks < 0) & ~is_cash & (holdings != 0)]
    require(
        strangers.empty,
        f"{market.source} has no bars for {', '.join(strangers[:5])} of the holdings, so they "
        "cannot be valued. Add their bars, or leave them out. Money goes in --cash.",
    )
    shares = np.bincount(stocks[stocks >= 0], holdings[stocks >= 0], len(market.tickers)).astype(
        float
    )
    return shares, float(holdings[is_cash].sum()) if is_cash.any() else None
