"""The list of orders that takes today's holdings to the managed portfolio. Nothing is sent."""

import dataclasses
import logging

import numpy as np
import pandas as pd

from jaxstock.errors import caution, require
from jaxstock.io.tickers import named
from jaxstock.market.completeness import repeated_bars
from jaxstock.market.market import Grid, Market
from jaxstock.portfolio.account import Valuation
from jaxstock.portfolio.live import LiveManager
from jaxstock.portfolio.outlook import Outlook, first_known
from jaxstock.portfolio.policy import Access, ByStock, Flags, affordable, order_charges
from jaxstock.portfolio.quotes import delisting, require_real_prices
from jaxstock.portfolio.settings import USUAL_STOCKS, PortfolioSettings

log = logging.getLogger(__name__)

_NARROWER = "If the scores cover a narrower universe, give it as --config.data.universe."
_WITHOUT_SCORE = {
    "optimised": "count as average",
    "top": "are closed",
    "topk_dropout": "are the first to be sold",
}
_NORMAL_SHORTFALL = 2.063  # standard deviations: the mean of a normal's worst 5%


def write_orders(
    live: LiveManager, risk: dict[str, Grid], account: Valuation, universe: Flags
) -> pd.DataFrame:
    """The simulator's step after the newest close, in lots. Sales come first, then by value."""
    outlook = live.manager.outlook
    market = outlook.market
    today = len(market.dates) - 1
    shares, capital = account
    settings = dataclasses.replace(live.manager.settings, capital=capital)
    prices = np.nan_to_num(market.quotes[today], nan=1.0)
    _require_whole_ranking(outlook, shares != 0, universe, settings.longs or USUAL_STOCKS)

    unscored = universe & np.isnan(outlook.scores[today]) & (shares != 0)
    left_out = _left_out(unscored, market, settings, by_run="phase" in risk)
    ended, ending = delisting(market)
    if ending.any():
        note = f"The actions delist {named(market.tickers[ending], 20)} after the newest session"
        log.warning(caution(f"{note}, so no position in them is opened or kept."))
    stuck = ~market.traded[today] | (left_out & ~ending) | ended | repeated_bars(market, 1)[-1]
    held = shares * prices / capital
    planned = live.orders(settings, held, Access(~stuck, ~stuck), ending)
    require_real_prices(market, np.flatnonzero((planned != 0) & (shares == 0)))
    volatility = outlook.volatility[today]
    liquidity = outlook.liquidity[today]

    def in_lots(orders: ByStock) -> ByStock:
        wanted = orders * capital / prices
        lots = np.trunc(wanted / settings.lot + 1e-9 * np.sign(wanted))
        closing = np.isclose(wanted, -shares, rtol=1e-9, atol=0)  # an odd lot is sold whole
        return np.where(closing, -shares, lots * settings.lot)

    def costs(orders: ByStock) -> ByStock:
        charges = order_charges(orders, (volatility, liquidity), settings)
        return np.abs(orders) * settings.cost_bps / 1e4 + charges

    def forecast(name: str, otherwise: ByStock | float) -> ByStock:
        return first_known(risk[name][today] if name in risk else np.nan, otherwise)

    # Rounded sales raise less than was planned, and the costs have to be paid too.
    rounded = in_lots(planned) * prices / capital
    payable = affordable(held, rounded, 1 - costs(rounded).sum())
    amounts = in_lots(payable)
    values = np.abs(amounts) * prices
    if (lost := np.abs(planned).sum() - values.sum() / capital) > 0.1:
        cause = f"Lots of {settings.lot} shares"
        advice = "Lower portfolio.stocks"
        if np.abs(affordable(held, rounded) - payable).sum() > lost / 2:
            cause = "Expected costs"
            advice = "Check portfolio.cost_bps and portfolio.impact"
        log.warning(caution(f"{cause} leave {lost:.0%} of the capital untraded. {advice}."))

    after = shares + amounts
    normal = _NORMAL_SHORTFALL * volatility * np.sqrt(live.manager.horizon)
    upside = forecast("expected_upside", normal)
    adverse = np.where(after < 0, upside, forecast("expected_shortfall", -normal))
    columns = {
        "date": market.dates[today].as_unit("us"),
        "ticker": market.tickers,
        "side": np.where(amounts > 0, "buy", "sell"),
        "shares": np.abs(amounts),
        "price": prices,
        "value": values,
        "shares_after": after,
        "weight_after": after * prices / capital,
        "score": outlook.scores[today],
        "share_of_volume": values / np.where(liquidity > 0, liquidity, np.nan),
        "expected_cost": capital * costs(amounts * prices / capital),
        "jump_probability": forecast("jump_probability", np.nan),
        "tail_loss": np.maximum(-adverse * after * prices, 0),
    }
    table = pd.DataFrame(columns)[amounts != 0]
    table = table.sort_values(["side", "value"], ascending=False, ignore_index=True)
    table.attrs = live.outlook_of({"before": held, "after": after * prices / capital})
    return table


def _left_out(unscored: Flags, market: Market, settings: PortfolioSettings, by_run: bool) -> Flags:
    """A run scores all that it can, so a holding that lacks its score is not thereby a bad one."""
    if unscored.any():
        fate = "could not be scored from their incomplete data, so they stay as they are"
        if not by_run:
            fate = f"have no score, so they {_WITHOUT_SCORE[settings.policy]}"
        log.warning(caution(f"The holdings of {named(market.tickers[unscored], 20)} {fate}."))
    return unscored & by_run


def _require_whole_ranking(outlook: Outlook, held: Flags, universe: Flags, stocks: int) -> None:
    """Whatever has no score is sold, so a file that was cut short would empty the account."""
    market = outlook.market
    newest = market.dates[outlook.scored_days[-1]]
    require(
        newest == market.dates[-1],
        f"The newest scores are of {newest:%Y-%m-%d}, and the bars run to "
        f"{market.dates[-1]:%Y-%m-%d}. Orders need scores and prices from the same close.",
    )
    latest = outlook.scores[outlook.scored_days[-2:]]
    counts = (~np.isnan(latest)).sum(1)
    usual = counts[0] if len(counts) > 1 else min(stocks, universe.sum())
    require(
        counts[-1] >= 0.7 * usual,
        f"Only {counts[-1]} stocks have a score on the last day, where {usual} or more were "
        f"expected. {_NARROWER}",
    )
    unscored = market.tickers[held & universe & np.isnan(latest[-1])]
    require(
        len(counts) > 1 or unscored.empty or counts[-1] >= 0.7 * universe.sum(),
        f"Only {counts[-1]} of {universe.sum()} stocks have a score, and holdings such as "
        f"{', '.join(unscored[:3])} have none. {_NARROWER} If they are whole, give those "
        "holdings a low one.",
    )
    require(
        counts[-1] < 2 or np.nanmin(latest[-1]) < np.nanmax(latest[-1]),
        "The last day's scores are all equal.",
    )
