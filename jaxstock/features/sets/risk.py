"""What the risk model reads: sizes of moves against the stock's usual size, and when they came."""

from collections.abc import Iterator

from jaxstock.market.market import MONTH, QUARTER, YEAR

NEW_LISTING_SCALE = 0.03

_SHARED = f"""
_return = Log1p($change)
_excess = _return - CSMean(_return)
_range = Log($high / $low)
_overnight = Log($open / Ref($last_close, 1))
_variance = (EMA(_return ** 2, 0.06) + Mean(_return ** 2, {YEAR}, min_periods=5)) / 2
_scale = Greater(Fill(Sqrt(_variance), {NEW_LISTING_SCALE}), 0.001)  # the usual daily move
_log_volume = Log($split_volume)
_surge = CSDemean(_log_volume - Ref(Mean(_log_volume, {MONTH}, min_periods=0.5), 1))
_gap = Abs(If($has_opens, CSDemean(_overnight), _excess))
"""


def formulas(horizon: int = 5) -> str:
    named = [*_sizes(), *_drifts(), *_events(min(horizon, MONTH))]
    return _SHARED + "\n".join(f"risk_{name} = {formula}" for name, formula in named)


def earnings_formulas(horizon: int) -> str:
    """They follow `formulas`, where the data has the releases' dates."""
    return f"""
_wait = Fill($days_to_earnings, {YEAR})
_reacts = _wait == 0
risk_release_ahead = (_wait > 0) & (_wait <= {horizon})
risk_release_next = _wait == 1
risk_release_today = _reacts
risk_release_lately = Max(_reacts, 5, min_periods=1)
risk_release_listed = Max(_reacts, {QUARTER + MONTH}, min_periods=1)
_reaction = {_trailing("Sum", "_reacts * Abs(_excess)", YEAR)} / {_trailing("Sum", "_reacts", YEAR)}
risk_release_size = risk_release_ahead * Fill({_size("_reaction")} - 1, 0)
"""


def _sizes() -> Iterator[tuple[str, str]]:
    yield "scale", "Log(_scale)"
    yield "relative_scale", "CSDemean(Log(_scale))"
    for name, moves in (("move", "Abs(_return)"), ("range", "_range")):
        yield name, _size(moves)
        for days in (5, MONTH, QUARTER, YEAR):
            yield f"{name}_{days}", _size(_trailing("Mean", moves, days))
            if days < QUARTER:
                yield f"market_{name}_{days}", f"CSMean(risk_{name}_{days})"
    yield "market_range", "CSMean(risk_range)"
    for name in ("overnight", "excess"):
        yield name, _size(f"Sqrt({_trailing('Mean', f'_{name} ** 2', YEAR)})")
    for days in (MONTH, QUARTER, YEAR):
        yield f"largest_excess_{days}", _size(_trailing("Max", "Abs(_excess)", days))


def _drifts() -> Iterator[tuple[str, str]]:
    for days in (1, 5, MONTH):
        yield f"drift_{days}", f"{_trailing('Mean', '_return', days)} * Sqrt({days}) / _scale"
        yield f"market_drift_{days}", f"CSMean(risk_drift_{days})"
    yield "drawdown", f"Log($last_close / {_trailing('Max', '$last_close', QUARTER)}) / _scale"


def _events(span: int) -> Iterator[tuple[str, str]]:
    """Results come each quarter, on about the same weekday, with a surge in volume and a gap."""
    yield "surge", "_surge"
    yield "surge_5", _trailing("Mean", "_surge", 5)
    shifts = [(weeks, 0, "") for weeks in (13, 26, 39, 52)]
    shifts += [(weeks, *shift) for weeks in (13, 52) for shift in ((-5, "_early"), (5, "_late"))]
    for event in ("surge", "gap"):
        shown = _size if event == "gap" else str
        for days in (10, 2 * MONTH, QUARTER - 8):
            yield f"largest_{event}_{days}", shown(_trailing("Max", f"_{event}", days))
        for weeks, offset, suffix in shifts:
            peak = f"WeeksAgo(Max(_{event}, {span}), {weeks}, later={span + offset})"
            yield f"{event}_{weeks}_weeks_ago{suffix}", shown(peak)


def _size(spread: str) -> str:
    return f"Log(0.1 + {spread} / _scale)"


def _trailing(statistic: str, series: str, days: int) -> str:
    return f"{statistic}({series}, {days}, min_periods=0.5)"
