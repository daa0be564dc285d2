"""The models, by the name that a config's `model.name` gives."""

from jaxstock.models.cgm import Cgm
from jaxstock.models.forecaster import Estimator, Forecaster
from jaxstock.models.levyhyper.model import LevyHyper
from jaxstock.models.ranker import Ranker
from jaxstock.models.volume_baselines import bert, boosting, classic, networks, rules

MODELS: dict[str, type[Ranker | Forecaster | Estimator]] = {
    "levyhyper": LevyHyper,
    "cgm": Cgm,
    "random_volume": rules.Random,
    "moving_average": rules.MovingAverage,
    "yesterday": rules.Yesterday,
    "linear": classic.Regression,
    "random_forest": classic.RandomForest,
    "svm": classic.Svm,
    "lightgbm_volume": boosting.LightGbm,
    "finbert": bert.Bert,
    "lstm": networks.BarLstm,
    "lstm_svm": networks.LstmSvm,
    "lstm_rgcn": networks.LstmRgcn,
}
