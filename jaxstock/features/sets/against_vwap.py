"""The close and the day's range against the price at which the day's volume traded."""


def formulas() -> str:
    return """
vwap_gap_1 = Log($close / $vwap)
vwap_gap_5 = Mean(vwap_gap_1, 5)
vwap_gap_20 = Mean(vwap_gap_1, 20)
vwap_in_range = Log(2 * $vwap / ($high + $low))
"""
