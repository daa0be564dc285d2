"""The `data` section of a ranking's config: its universe, features, labels and relations."""

import dataclasses
import functools
import re
from typing import Annotated, NamedTuple

from pydantic import Field

from jaxstock import limits
from jaxstock.errors import require
from jaxstock.features.expressions import Features, parse_condition, parse_features
from jaxstock.settings import Amount, Count, Share, Whole

SECTOR = "sector"

_LABEL = re.compile(r"(raw|standardi[sz]ed|ranked)?[\s:]*([1-9]\d{0,8})?")
_MAX_LABELS = 16
# What `data.neutral_to` may name without a formula.
_FACTORS = {
    "size": "Log($market_cap)",
    "liquidity": "Log(Mean($amount, 20))",
    "reversal": "$last_close / Ref($last_close, 5)",
    "momentum": "Ref($last_close, 21) / Ref($last_close, 252)",
    "volatility": "Std($change, 63)",
}


class Label(NamedTuple):
    kind: str  # raw, standardised or ranked
    horizon: int


@dataclasses.dataclass(frozen=True)
class DataSettings:
    horizon: Count = 5
    label_lag: Whole = 0
    labels: str = ""
    extra_labels: str = ""
    rank_labels: bool = False
    neutral_to: str = ""
    label_from_open: Share = 0.0
    universe: str = "all"
    max_missing: Amount = 0.2
    seasoning_days: Whole = 0
    features: str = ""
    year_long_features: bool = False
    residual_features: bool = False
    extra_features: str = ""
    own_features: str = ""
    rank_features: bool = False
    mixture_components: Count = 5
    clusters: Whole = 20
    cluster_correlation: Annotated[float, Field(ge=-1, le=1)] = 0.6
    peer_groups: bool = False
    lead_lag: bool = False

    def __post_init__(self) -> None:
        """Parses everything now, so that a mistake is found before any data is read."""
        limits.require_setting("data.horizon", self.horizon)
        require(len(self.formulas), "data.features names no feature.")
        _ = self.targets, self.condition, self.neutral_factors

    @property
    def members_only(self) -> bool:
        return self.universe != "all"

    @functools.cached_property
    def condition(self) -> Features | None:
        """What a member must meet to be in a day's universe."""
        if self.universe in ("all", "members"):
            return None
        require(
            "$" in self.universe,
            "data.universe must be all, members or a condition such as "
            f"CSTop(Mean($amount, 20), 500); not {self.universe!r}. In a shell, put it in single "
            "quotes.",
        )
        return parse_condition(self.universe, "data.universe")

    @functools.cached_property
    def formulas(self) -> Features:
        usual = ["paper"] + ["year_long"] * self.year_long_features
        usual += ["residual"] * self.residual_features
        usual += [self.extra_features] * bool(self.extra_features)
        base = parse_features(self.features or ",".join(usual), "data.features")
        return parse_features(self.own_features, "data.own_features", after=base)

    @functools.cached_property
    def targets(self) -> list[Label]:
        """The labels whose mean is learned."""
        usual = "ranked" if self.rank_labels else "raw"
        listed = self.labels or (f"{usual}, {self.extra_labels}" if self.rank_labels else usual)
        found = []
        for item in re.split(r"[,;\n]", listed.lower()):
            match = _LABEL.fullmatch(item.strip())
            require(
                match,
                f"data.labels must list a kind (raw, standardised or ranked), a horizon or both, "
                f"as in `ranked 5, standardised 1`; not {item.strip()!r}.",
            )
            if match and match[0]:
                kind = (match[1] or usual).replace("z", "s")
                found.append(Label(kind, int(match[2] or self.horizon)))
                limits.require_setting("data.labels.horizon", found[-1].horizon)
        require(len(found) <= _MAX_LABELS, f"data.labels may list at most {_MAX_LABELS} labels.")
        require(
            len({label.kind == "raw" for label in found}) < 2,
            "data.labels cannot mix raw returns with scaled ones, which would drown them.",
        )
        return found or [Label(usual, self.horizon)]

    @property
    def neutral_to_sector(self) -> bool:
        return SECTOR in self._neutral_items

    @functools.cached_property
    def neutral_factors(self) -> Features:
        texts = {
            name: _FACTORS.get(name, text)
            for name, text in self._neutral_items.items()
            if name != SECTOR
        }
        return Features.from_texts(texts)

    @property
    def purge(self) -> int:
        """The days that a label reaches past its own."""
        return self.label_lag + max(self.horizon, *(label.horizon for label in self.targets))

    @property
    def lookback(self) -> int:
        """Features are ranked among each earlier day's universe, which has a past of its own."""
        days = days_read(self.formulas) + (days_read(self.condition) - 1 if self.condition else 0)
        return max(days, self.seasoning_days)

    @functools.cached_property
    def _neutral_items(self) -> dict[str, str]:
        """A bare word is parsed as a column, and may stand for a factor or the sectors."""
        items = parse_features(self.neutral_to, "data.neutral_to")
        return {
            name.lower() if items.formulas[name].column == name else text: text
            for name, text in items.texts.items()
        }


def days_read(features: Features) -> int:
    """More than any market has, for formulas that read the whole history."""
    return features.lookback or limits.MAX_ROWS
