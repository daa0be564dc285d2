import os
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import jaxstock

jaxstock.configure_devices(2)
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_disable_most_optimizations", True)  # arrays are tiny; compiling is not

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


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
