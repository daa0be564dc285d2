"""Whether a list of orders turns over far more of a portfolio than its backtest did."""

import numpy as np
import pandas as pd

_TIMES_USUAL = 5
_NEVER_FAR = 0.25


def turnover_of(orders: pd.DataFrame) -> float:
    """The share of the capital that is replaced. Investing cash or raising it does not count."""
    change = orders["shares"] * np.where(orders["side"] == "buy", 1, -1)
    growth = orders["shares_after"].abs() - (orders["shares_after"] - change).abs()
    replaced = orders["value"].sum() - abs(growth @ orders["price"])
    return float(replaced / 2 / orders.attrs["capital"])


def excess_turnover(orders: pd.DataFrame, usual: float | None) -> str:
    """What is amiss, if anything is. `usual` is a day's mean in the backtest, if there was one."""
    turnover = orders.attrs["turnover"]
    if turnover <= max(_TIMES_USUAL * (usual or 0), _NEVER_FAR):
        return ""
    beside = "" if usual is None else f", where the backtest replaces {usual:.1%} a day"
    return (
        f"These orders are worth {orders['value'].sum():,.0f} on a capital of "
        f"{orders.attrs['capital']:,.0f}, and replace {turnover:.0%} of it{beside}."
    )
