"""The models, by the name that a config's `model.name` gives."""

from jaxstock.models.levyhyper.model import LevyHyper
from jaxstock.models.ranker import Ranker

MODELS: dict[str, type[Ranker]] = {"levyhyper": LevyHyper}
