"""jaxstock against other toolkits, on the same jobs and in one run.

python benchmarks/peers.py --data ../shared/data --json peers.json
"""

import argparse
import json
import tempfile
from pathlib import Path

import peer_environment
from peer_features import features_vs_qlib
from peer_portfolio import backtest_vs_cvxportfolio

COMPARISONS = {
    "features_vs_qlib": features_vs_qlib,
    "backtest_vs_cvxportfolio": backtest_vs_cvxportfolio,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of csi300 and sp500")
    parser.add_argument("--json", type=Path, help="a file for the results")
    parser.add_argument("--only", nargs="+", choices=COMPARISONS, default=list(COMPARISONS))
    parser.add_argument(
        "--environment",
        type=Path,
        help="a virtual environment that has the peers (default: a cached one, made on first use)",
    )
    options = parser.parse_args()
    python = peer_environment.python_of(options.environment or peer_environment.installed())

    results = {}
    for name in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            results[name] = COMPARISONS[name](options.data.resolve(), python, Path(scratch))
    print(text := json.dumps(results, indent=1))
    if options.json:
        options.json.write_text(text + "\n")


if __name__ == "__main__":
    main()
