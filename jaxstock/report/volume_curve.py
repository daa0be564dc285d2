"""The verdict and tables on a day's volume curve, from `curve` in a study's metrics."""

from jaxstock.report.tables import Json, TextTable, number

_SCHEDULES = {
    "even": "Even slices (TWAP)",
    "profile": "Trailing profile",
    "lagged_profile": "Trailing profile, with the lag",
    "evening": "Evening forecast, with the lag",
    "revised": "Revised each slot, with the lag",
}


def verdict(curve: Json | None) -> str:
    if not curve or "schedules" not in curve:
        return ""
    profile, evening, revised = map(curve["schedules"].get, ("profile", "evening", "revised"))
    return (
        f" From the evening before, the curve error is {evening['curve_error']:.3f} against "
        f"{profile['curve_error']:.3f} for the trailing profile{_finding(evening, 'curve')}. With "
        f"revisions, the tracking error against VWAP is {revised['tracking_error_bps']:.1f} bp "
        f"against {profile['tracking_error_bps']:.1f} bp{_finding(revised, 'tracking')}."
    )


def study_tables(curve: Json | None) -> dict[str, TextTable]:
    if not curve:
        return {}
    forms = {"seen": "d", "evening_mse": ".4f", "mse": ".4f", "coverage": ".1%"}
    rows = [[number(row[key], form) for key, form in forms.items()] for row in curve["revisions"]]
    header = ["Slots over", "MSE, evening", "MSE, revised", "In the 90% interval"]
    shown = {"revisions": TextTable("Forecasts of the rest of the day", header, rows)}
    return ({"schedules": _schedule_table(curve)} if "schedules" in curve else {}) | shown


def _schedule_table(curve: Json) -> TextTable:
    rows = []
    for name, label in _SCHEDULES.items():
        own = curve["schedules"][name]
        errors = number(own.get("curve_error")), _gain(own, "curve")
        slippage = (
            f"{own[key]:.1f}" for key in ("mean_absolute_slippage_bps", "tracking_error_bps")
        )
        rows.append([label, *errors, *slippage, _gain(own, "tracking")])
    gain = "Gain (95% interval)"
    header = ["Schedule", "Curve error", gain, "Mean |slippage|, bp", "Tracking error, bp", gain]
    title = f"Slippage against VWAP, on {curve['stock_days']:,} out-of-sample stock-days"
    title += ". A gain is over the trailing profile"
    return TextTable(title, header, rows)


def _gain(schedule: Json, kind: str) -> str:
    if not (gain := schedule.get(f"{kind}_gain")):  # the profile itself has none
        return "-"
    bounds = schedule[f"{kind}_gain_interval"]
    return f"{gain:.1%}" + (f" ({bounds[0]:.1%} to {bounds[1]:.1%})" if bounds else "")


def _finding(schedule: Json, kind: str) -> str:
    if not (bounds := schedule[f"{kind}_gain_interval"]):
        return ", on too few days for an interval"
    side = "better" if bounds[0] > 0 else "worse" if bounds[1] < 0 else ""
    return f": {side} by more than noise" if side else ": within noise"
