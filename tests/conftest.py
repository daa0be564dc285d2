import os
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
import pytest

import jaxstock

jaxstock.configure_devices(2)
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_disable_most_optimizations", True)  # arrays are tiny; compiling is not

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

# The workers take whole files, so a long one that came last would leave the others idle.
LONGEST = ("test_trust", "test_volume_trust", "test_docs", "test_evenings", "test_hosts")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.stem not in LONGEST)


@pytest.fixture
def without_reports(monkeypatch):
    """For tests of many studies, in which drawing the charts would take longer than training."""
    monkeypatch.setattr("jaxstock.api.studies.write_report", lambda *_: None)
    monkeypatch.setattr("jaxstock.evaluation.managed.capacity", lambda *_: [])


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    # Most studies here share their shapes, and compiling takes longer than training.
    folder = tmp_path_factory.getbasetemp()
    folder = (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "compiled"
    jaxstock.cache_compilation(folder)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)  # for the commands that tests start
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "true"


@pytest.fixture(autouse=True)
def devices_stay(monkeypatch):
    """For commands that are run in this process, whose devices have started already."""
    monkeypatch.setattr(jaxstock, "configure_devices", lambda count=None: None)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def quiet_bars():
    """Makes bars of ordinary stocks, AAA first, which open near their last close."""

    def make(seed=0, stocks=4, days=60):
        random, shape = np.random.default_rng(seed), (stocks, days)
        close = 50 * np.exp(random.normal(0, 0.01, shape).cumsum(1))
        open_ = np.c_[close[:, :1], close[:, :-1]] * np.exp(random.normal(0, 0.003, shape))
        columns = {
            "open": open_,
            "high": np.maximum(open_, close) * 1.004,
            "low": np.minimum(open_, close) / 1.004,
            "close": close,
            "volume": 1e6 * np.exp(random.normal(0, 0.15, shape)),
        }
        keys = {
            "date": np.tile(pd.bdate_range("2024-01-01", periods=days), stocks),
            "ticker": np.repeat([3 * chr(65 + stock) for stock in range(stocks)], days),
        }
        return pd.DataFrame(keys | {name: grid.ravel() for name, grid in columns.items()})

    return make


class Planted(NamedTuple):
    """The wide tables are dates by tickers."""

    bars: pd.DataFrame
    sectors: pd.DataFrame
    scores: pd.DataFrame
    opens: pd.DataFrame
    closes: pd.DataFrame
    caps: pd.DataFrame


@pytest.fixture(scope="session")
def plant():
    """Makes a market of four sectors, whose scores have that IC with the next specific return.

    A day's volatility is 1% for the market, 0.6% for a sector, and 1.5% for a stock's own part.
    """

    def make(stocks=40, days=200, ic=0.15, persistence=0.9, drift=0.0, seed=0):
        random, shape = np.random.default_rng(seed), (days, stocks)
        dates = pd.bdate_range(end="2024-06-28", periods=days, name="date")
        tickers = pd.Index([f"S{stock:03}" for stock in range(stocks)], name="ticker")
        sector = np.arange(stocks) % 4
        scores = random.normal(size=shape)
        for day in range(1, days):
            scores[day] = persistence * scores[day - 1] + (1 - persistence**2) ** 0.5 * scores[day]
        own = ic * np.roll(scores, 1, 0) + (1 - ic**2) ** 0.5 * random.normal(size=shape)
        returns = random.normal(0, 0.01, (days, 1)) + random.normal(0, 0.006, (days, 4))[:, sector]
        returns += 0.015 * own + drift * (sector == 0)
        close = random.uniform(20, 80, stocks) * (1 + returns).cumprod(0)
        open_ = np.vstack([close[:1], close[:-1]]) * random.lognormal(0, 0.002, shape)
        grids = {
            "open": open_,
            "high": np.maximum(open_, close) * 1.004,
            "low": np.minimum(open_, close) / 1.004,
            "close": close,
            "volume": random.lognormal(14, 0.15, shape).round(),
            "market_cap": close * random.lognormal(18, 0.4, stocks),
        }
        wide = {name: pd.DataFrame(grid, dates, tickers) for name, grid in grids.items()}
        bars = pd.DataFrame({name: table.stack() for name, table in wide.items()}).reset_index()
        sectors = pd.DataFrame({"ticker": tickers, "sector": [f"Sector {at}" for at in sector]})
        scores = pd.DataFrame(scores, dates, tickers)
        return Planted(bars, sectors, scores, wide["open"], wide["close"], wide["market_cap"])

    return make


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real market data is not beside the checkout")
    return SHARED_DATA


@pytest.fixture(scope="session")
def protocol():
    """Overrides for a ranking study of two phases that trains in a moment."""
    return {
        "phases.count": 2,
        "phases.train_months": 12,
        "phases.validation_months": 2,
        "phases.test_months": 3,
        "phases.end": "2024-12",
        "train.seeds": 2,
        "train.epochs": 2,
        "train.steps_per_epoch": 5,
        "risk.steps": 20,
    }


@pytest.fixture(scope="session")
def small(protocol):
    """The same, with a small LévyHyper."""
    sizes = {"window": 6, "width": 8, "heads": 2, "hidden": 8, "centres": 4}
    return protocol | {f"model.{name}": size for name, size in sizes.items()}


@pytest.fixture(scope="session")
def simulation():
    return jaxstock.simulate(stocks=32, months=24, signal=0.3)


@pytest.fixture(scope="session")
def run(simulation, small, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    bars, sectors = simulation.bars, simulation.sectors
    return jaxstock.train("levyhyper", bars, out, sectors=sectors, overrides=small)


@pytest.fixture(scope="session")
def small_volume():
    """Overrides for a volume study of one phase that trains in a moment."""
    return {
        "phases.train_months": 6,
        "phases.validation_months": 1,
        "phases.test_months": 3,
        "phases.end": "2024-12",
        "volume.window": 8,
        "news.tokens": 12,
        "news.vocabulary": 40,
        "news.vector_width": 6,
        "train.seeds": 2,
        "train.epochs": 2,
        "train.steps_per_epoch": 20,
    }


@pytest.fixture(scope="session")
def small_cgm(small_volume):
    return small_volume | {"model.width": 8, "model.hidden": 16, "model.dcca_width": 2}


@pytest.fixture(scope="session")
def hourly():
    return jaxstock.simulate(stocks=12, months=10, intraday=True)


@pytest.fixture
def tiny_bert():
    """Saves an untrained BERT for the given words."""
    transformers = pytest.importorskip("transformers")

    def save(words, folder):
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
        transformers.set_seed(0)
        vocabulary = {word: number for number, word in enumerate(words)}
        transformers.BertTokenizerFast(vocab=vocabulary).save_pretrained(folder)
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
        config = transformers.BertConfig(
            vocab_size=len(words), num_hidden_layers=2, initializer_range=0.2, **sizes
        )
        model = transformers.BertModel(config)
        model.save_pretrained(folder)
        return model

    return save
