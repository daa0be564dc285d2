"""Jobs that run in fresh processes: python peer_jobs.py JOB ARGUMENTS_AS_JSON.

Each prints its figures as JSON on its last line. This file runs in the peers' environment too, so
a job imports its own toolkit, before its clock starts.
"""

import json
import os
import re
import subprocess
import sys
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import psutil

CORES = len(os.sched_getaffinity(0))


def run(python, job, **arguments):
    """The job's figures, and the time from the process's start to the job's end."""
    started = time.time()
    command = [python, __file__, job.__name__, json.dumps(arguments, default=str)]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    figures = json.loads(printed.splitlines()[-1])
    return figures | {"seconds_with_imports": round(figures.pop("ended") - started, 2)}


def qlib_features(folder, start, end, out, formulas="Alpha158", cores=CORES):
    """From Qlib's binary files to a DataFrame. `formulas` names a set, or maps names to texts."""
    import qlib
    from qlib.contrib.data import loader
    from qlib.data import D

    qlib.init(provider_uri=folder, kernels=cores, logging_level="ERROR")
    if isinstance(formulas, str):
        texts, names = getattr(loader, f"{formulas}DL").get_feature_config()
        formulas = dict(zip(names, texts, strict=True))

    started = time.perf_counter()
    table = D.features(D.instruments("members"), list(formulas.values()), start, end)
    figures = _figures(started)
    table.columns = list(formulas)
    _save(table.rename_axis(["ticker", "date"]).reset_index(), out)
    return figures | {"rows": len(table)}


def qlib_lightgbm(folder, segments, label, settings, out):
    """From Qlib's binary files, through Alpha158 and LightGBM, to the test's scores."""
    import qlib
    from qlib.contrib.data.handler import Alpha158
    from qlib.contrib.model import gbdt
    from qlib.data.dataset import DatasetH

    qlib.init(provider_uri=folder, kernels=CORES, logging_level="ERROR")
    started = time.perf_counter()
    before = _cpu_seconds()
    span = segments["train"][0], segments["test"][1]
    handler = Alpha158("members", *span, label=([label], ["LABEL0"]))
    dataset = DatasetH(handler, {name: tuple(days) for name, days in segments.items()})
    model = gbdt.LGBModel(**settings, num_threads=CORES)
    with mock.patch.object(gbdt, "R"):  # it would log each round's loss to an MLflow store
        model.fit(dataset)
    scores = model.predict(dataset)
    figures = _figures(started) | {"cpu_seconds": round(_cpu_seconds() - before, 2)}
    _save(scores.rename_axis(["date", "ticker"]).reset_index(name="score"), out)
    return figures | {"trees": model.model.best_iteration}


def qlib_ics(folder, scores, label):
    """On all the rows that have a score and a label, and on those of them that traded."""
    import qlib
    from qlib.contrib.eva.alpha import calc_ic
    from qlib.data import D

    qlib.init(provider_uri=folder, kernels=CORES, logging_level="ERROR")
    signal = _qlib_signal(scores)
    days = signal.index.get_level_values("datetime")
    table = D.features(D.instruments("members"), [label, "$volume"], days.min(), days.max())
    table = table.swaplevel().set_axis(["label", "volume"], axis=1).assign(score=signal)
    table = table.dropna(subset=["score", "label"])
    figures = {"ended": time.time()}
    for name, rows in {"all": table, "traded": table[table["volume"] > 0]}.items():
        ic, rank_ic = calc_ic(rows["score"], rows["label"])
        figures[name] = {"rows": len(rows), "ic": ic.mean(), "rank_ic": rank_ic.mean()}
    return figures


def qlib_backtest(folder, scores, start, end, strategy, account, benchmark, exchange, out=None):
    """TopkDropout's annualised excess return and information ratio, after costs.

    `out` is a file for each day's net return, and the weights at its close.
    """
    import qlib
    from qlib.contrib.evaluate import backtest_daily, risk_analysis
    from qlib.contrib.strategy import TopkDropoutStrategy

    qlib.init(provider_uri=folder, kernels=CORES, logging_level="ERROR")
    started = time.perf_counter()
    warnings.filterwarnings("ignore", "Mean of empty slice")  # for each suspended holding
    policy = TopkDropoutStrategy(signal=_qlib_signal(scores), **strategy)
    days, positions = backtest_daily(
        start, end, policy, account=account, benchmark=benchmark, exchange_kwargs=exchange
    )
    risk = risk_analysis(days["return"] - days["bench"] - days["cost"])["risk"]
    if out:
        weights = [position.get_stock_weight_dict() for position in positions.values()]
        table = pd.DataFrame(weights, list(positions)).assign(net=days["return"] - days["cost"])
        _save(table, out)
    return _figures(started) | {
        "excess_return": risk["annualized_return"],
        "information_ratio": risk["information_ratio"],
    }


def _qlib_signal(path):
    table = pd.read_parquet(path, columns=["date", "ticker", "score"])
    table = table.astype({"date": "M8[ns]", "ticker": object, "score": float})
    signal = table.set_index(["date", "ticker"])["score"].sort_index()
    return signal.rename_axis(["datetime", "instrument"])


def cvxportfolio_backtest(folder, days, options):
    """On the forecasts that `jaxstock_optimised` left in the folder. `options` are cvxpy's."""
    import cvxportfolio as cvx

    given = dict(np.load(Path(folder) / "jaxstock.npz"))
    dates = pd.DatetimeIndex(given["dates"], tz="UTC")
    _, factors, stocks = given["loadings"].shape
    tickers = [f"S{at:04}" for at in range(stocks)]

    def daily(name):
        return pd.DataFrame(given[name], dates[:-1], tickers).reindex(dates).ffill()

    def costs(**volumes):
        return cvx.TransactionCost(float(given["rate"]), 1.0, sigma=daily("volatility"), **volumes)

    index = pd.MultiIndex.from_product([dates[:-1], range(factors)])
    loadings = pd.DataFrame(given["loadings"].reshape(-1, stocks), index, tickers)
    risk = cvx.FactorModelCovariance(F=loadings, d=daily("specific"))
    objective = cvx.ReturnsForecast(daily("gains")) - float(given["aversion"]) / 2 * risk
    objective -= float(given["cost_share"]) * costs(volume_hat=daily("expected_volumes"))
    limits = [cvx.LongOnly(), cvx.NoCash(), cvx.MaxWeights(1 / stocks + float(given["overweight"]))]
    benchmark = pd.Series(dict.fromkeys(tickers, 1 / stocks) | {"cash": 0.0})
    policy = cvx.SinglePeriodOptimization(
        objective, limits, include_cash_return=False, benchmark=benchmark, **options
    )
    simulator = cvx.MarketSimulator(
        returns=daily("returns").assign(cash=0.0),
        volumes=daily("volumes"),
        costs=[costs()],
        cash_key="cash",
        min_history=pd.Timedelta(0),
        base_location=Path(folder) / "cvxportfolio",
    )
    started = time.perf_counter()
    before = time.process_time()
    result = simulator.backtest(policy, dates[0], dates[days], float(given["capital"]))
    figures = _pace(started, before, days) | _figures(started)
    weights = result.w_plus[tickers][:days]
    gaps = []
    for day in range(1, days, 10):  # one step from jaxstock's own holdings
        grown = given["weights"][day - 1] * (1 + given["returns"][day - 1])
        held = pd.Series(grown / (1 + given["gross"][day - 1]), tickers)
        held["cash"] = 1 - held.sum()
        orders = policy.execute(held * given["capital"], simulator.market_data, dates[day])[0]
        after = (held + orders / given["capital"])[tickers]
        gaps.append(np.abs(after - given["weights"][day]).max())
    np.savez(Path(folder) / "cvxportfolio.npz", weights=weights, net=result.returns[:days])
    figures["largest_weight_gap"] = float(f"{max(gaps):.2g}")
    # The median leaves out the first day's compilation.
    median = 1e3 * (result.policy_times + result.simulator_times).median()
    return figures | {"median_ms_a_day": round(median, 2), "version": cvx.__version__}


def jaxstock_optimised(folder):
    """The policy in the simulator, timed apart from the estimates of risk and skill."""
    import peer_portfolio
    import scipy.signal  # noqa: F401  the estimate of skill would import it on the clock

    market, scores = peer_portfolio.loaded(folder)
    started = time.perf_counter()
    policy, simulator = peer_portfolio.set_up(market, scores)
    set_up = time.perf_counter() - started
    started = time.perf_counter()
    before = time.process_time()
    ledger, weights = simulator.run(policy)
    figures = _pace(started, before, len(weights)) | _figures(started)
    results = {"weights": weights, "net": ledger.net(policy.settings.cost_bps)}
    results |= {"gross": ledger.gross, "traded": ledger.traded}
    inputs = peer_portfolio.peer_inputs(policy, simulator)
    np.savez(Path(folder) / "jaxstock.npz", **results, **inputs)
    return figures | {"set_up_seconds": round(set_up, 2)}


def jaxstock_backtest(folder):
    from jaxstock import backtest

    started = time.perf_counter()
    metrics = backtest(Path(folder) / "scores.parquet", Path(folder) / "data").metrics
    return _figures(started) | {"information_ratio": round(metrics["information_ratio"], 2)}


def jaxstock_features(arrays, start, end, out):
    """From a loaded market's arrays on disk to a DataFrame."""
    from jaxstock.api.features import feature_table
    from jaxstock.features.expressions import parse_features
    from jaxstock.market.market import Market

    started = time.perf_counter()
    saved = {path.stem: np.load(path) for path in Path(arrays).glob("*.npy")}
    market = Market(
        source=arrays,
        dates=pd.DatetimeIndex(saved.pop("dates")),
        tickers=pd.Index(saved.pop("tickers")),
        features={"vwap": saved.pop("vwap")},
        splits=pd.read_parquet(Path(arrays) / "splits.parquet"),
        **saved,
    )
    features = parse_features("alpha158")
    table = feature_table(features, market, pd.Timestamp(start), pd.Timestamp(end))
    figures = _figures(started)
    _save(table, out)
    return figures | {"rows": len(table)}


def jaxstock_command(arguments):
    from jaxstock.cli import main

    started = time.perf_counter()
    if status := main(arguments):
        sys.exit(status)
    return _figures(started)


def _figures(started):
    seconds = time.perf_counter() - started
    own = psutil.Process()
    return {
        "seconds": round(seconds, 2),
        "ended": time.time(),
        "peak_mb": _peak_mb(own),
        "workers_peak_mb": sum(map(_peak_mb, own.children(recursive=True))),
    }


def _pace(started, cpu_before, days):
    """CPU time is what other work on the machine disturbs least."""
    return {
        "ms_a_day": round(1e3 * (time.perf_counter() - started) / days, 3),
        "cpu_ms_a_day": round(1e3 * (time.process_time() - cpu_before) / days, 3),
    }


def _cpu_seconds():
    """With those of the workers, whether or not they have ended."""
    own = psutil.Process()
    return sum(sum(one.cpu_times()[:4]) for one in (own, *own.children(recursive=True)))


def _peak_mb(process):
    """Unlike getrusage's, this high-water mark is not inherited from the parent."""
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return round(int(peak[1]) * 1024 / 1e6) if peak else 0


def _save(table, out):
    table.to_parquet(out, compression=None, use_dictionary=False)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
