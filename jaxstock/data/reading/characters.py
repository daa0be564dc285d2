"""Giving one spelling to text that looks or counts the same."""

import pandas as pd

# Arabic, Persian, Devanagari, Bengali and Thai digits, and the Arabic decimal and thousands marks.
_DIGITS = {
    zero + digit: str(digit) for zero in (0x660, 0x6F0, 0x966, 0x9E6, 0xE50) for digit in range(10)
} | {0x66B: ".", 0x66C: "'"}


def plain_text(text: pd.Series) -> pd.Series:
    """Trimmed, with single ordinary spaces, and without invisible marks, colour codes or NULs."""
    text = text.str.normalize("NFKC").str.replace(r"\p{Cf}|\x00+$|\x1b\[[\d;]*m", "", regex=True)
    return text.str.replace(r"\p{Zs}+", " ", regex=True).str.strip()


def western_digits(text: pd.Series) -> pd.Series:
    return text if text.str.isascii().all() else plain_text(text).str.translate(_DIGITS)
