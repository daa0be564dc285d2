"""The largest input that is accepted. Past a limit it is refused before the work starts."""

import os

import psutil

from jaxstock.errors import require

MAX_ROWS = 100_000_000
MAX_STOCKS = 20_000
MAX_CELLS = 100_000_000  # days × stocks: 20,000 stocks for 20 years

MAX_NUMBER = 10**18  # of any setting. It fits a 64-bit integer.
# A setting's whole name, or else its last part, which then holds for every model and section.
_SETTINGS_BY_LIMIT = {
    10: "news_effect",
    32: "layers tuned_layers chebyshev_terms",
    100: "mixture_components",
    250: "stagger",
    256: "heads time_heads stock_heads generated dcca_width",
    600: "simulation.months",
    1_000: "seeds trials phases.count",
    1_200: "train_months validation_months test_months",
    1_440: "slot_minutes",
    2_520: "window horizon label_lag stride block_days bar_days seasoning_days days skipped",
    4_096: "width graph_width vector_width peer_channels centres tokens",
    16_384: "hidden",
    MAX_STOCKS: "stocks shorts dropped long_only long_short clusters neighbours batch_stocks",
    36_500: "tables.expiry_days tables.lag_days",
    100_000: "epochs patience trees leaves",
    1_000_000: "steps_per_epoch vocabulary lot",
    10_000_000: "steps",
    MAX_ROWS: "max_rows leaf_rows",
}
SETTING_LIMITS = {
    name: limit for limit, names in _SETTINGS_BY_LIMIT.items() for name in names.split()
}


def require_setting(key: str, value: float) -> None:
    """The least that a setting may be is for its own section or model to say."""
    limit = SETTING_LIMITS.get(key) or SETTING_LIMITS.get(key.rpartition(".")[2], MAX_NUMBER)
    require(value <= limit, f"{key} must be at most {limit:,}.")
    require(value >= -MAX_NUMBER, f"{key} is too far below zero.")


def require_rows(source: str, rows: int) -> None:
    require(rows <= MAX_ROWS, f"{source} has more rows than the limit of {MAX_ROWS:,}.")


def require_size(source: str, days: int, stocks: int) -> None:
    require(stocks <= MAX_STOCKS, f"{source} has {stocks:,} stocks; the limit is {MAX_STOCKS:,}.")
    require(
        days * stocks <= MAX_CELLS,
        f"{source} has {days:,} days of {stocks:,} stocks; the limit on their product is "
        f"{MAX_CELLS:,}.",
    )


def require_memory(source: str, needed_bytes: float) -> None:
    if needed_bytes > 1e8:  # asking takes longer than reading a small file
        total = psutil.virtual_memory().total
        require(
            needed_bytes <= total,
            f"{source} needs about {needed_bytes / 1e9:.1f} GB of memory or more, and this "
            f"machine has {total / 1e9:.1f} GB. Use fewer stocks or years.",
        )


def usable_cores() -> int:
    """Those that this process may run on, which can be fewer than the machine has."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1
