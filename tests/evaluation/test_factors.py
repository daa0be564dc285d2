import dataclasses

import chex
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols

from jaxstock.evaluation.factors import common_factors
from jaxstock.evaluation.summary import Scorecard
from jaxstock.portfolio.fills import Fills

DAYS = range(300, 312)


@pytest.fixture(scope="module")
def market(simulation):
    return simulation.market()


def figures(market, scores, days=DAYS):
    scorecard = Scorecard(market, pd.Series(1, days), 5, Fills(), common_factors(market))
    return scorecard.summarise(scorecard.with_residuals(scores))


def test_icir_and_the_residual_ic_match_statsmodels_and_scipy(market, random):
    scores = np.where(market.traded, random.normal(size=market.close.shape), np.nan)
    close = market.close
    daily = []
    for day in DAYS:
        columns = {
            "score": scores[day],
            "reversal": np.log(close[day - 5] / close[day]),
            "momentum": np.log(close[day - 21] / pd.DataFrame(close).bfill().iloc[day - 252]),
            "size": np.log(pd.DataFrame(market.traded_value()[day - 19 : day + 1]).mean() + 1e-9),
            "later": close[day + 5] / close[day] - 1,
        }
        rows = pd.DataFrame(columns | {"sector": market.sectors})[market.traded[day]]
        ranks = rows.rank(numeric_only=True).assign(sector=rows["sector"])
        formula = "score ~ reversal + momentum + size + C(sector)"
        left, ranks_left = (ols(formula, table).fit().resid for table in (rows, ranks))
        daily.append(
            {
                "ic": stats.pearsonr(rows["score"], rows["later"]).statistic,
                "rank_ic": stats.spearmanr(rows["score"], rows["later"]).statistic,
                "residual_ic": stats.pearsonr(left, rows["later"]).statistic,
                "residual_rank_ic": stats.spearmanr(ranks_left, rows["later"]).statistic,
            }
        )
    daily = pd.DataFrame(daily)
    ratios = daily.mean() / daily.std()
    expected = dict(daily.mean()) | {"icir": ratios["ic"], "rank_icir": ratios["rank_ic"]}
    found = figures(market, scores)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-5)


def test_nothing_is_left_of_a_factor_and_much_of_foresight(market):
    closes = pd.DataFrame(market.close * np.where(market.traded.all(0), 1, np.nan))
    reversal = figures(market, -np.log(closes).diff(5).to_numpy(), range(300, 500))
    assert reversal["rank_ic"] > 0.05
    assert (reversal["residual_ic"], reversal["residual_rank_ic"]) == (0, 0)
    assert figures(market, (closes.shift(-5) / closes).to_numpy())["residual_ic"] > 0.5


def test_no_factor_reads_a_later_day(market):
    early = {name: grid[:280] for name, grid in common_factors(market).items()}
    assert list(early) == ["reversal", "momentum", "traded_value", "sector"]
    for name, grid in common_factors(market.days(0, 280)).items():
        np.testing.assert_array_equal(grid, early[name])


def test_size_is_the_market_cap_on_the_days_that_have_one(market):
    caps = np.full(market.close.shape, np.nan)
    caps[:100] = 1e9
    size = common_factors(dataclasses.replace(market, features={"market_cap": caps}))["market_cap"]
    chex.assert_trees_all_close(size[:100], np.log(caps[:100]))
    np.testing.assert_array_equal(size[100:], common_factors(market)["traded_value"][100:])
    bare = dataclasses.replace(market, volume=market.volume * np.nan, sectors=None)
    assert list(common_factors(bare)) == ["reversal", "momentum"]
