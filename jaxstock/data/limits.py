"""The largest input that is accepted. Past a limit it is refused before the work starts."""

import psutil

from jaxstock.errors import require

MAX_ROWS = 100_000_000
MAX_STOCKS = 20_000
MAX_CELLS = 100_000_000  # days × stocks: 20,000 stocks for 20 years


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
