"""An SVM on a trained LSTM's last state."""

from jaxstock.config import volume_config


def get_config():
    return volume_config("lstm_svm")
