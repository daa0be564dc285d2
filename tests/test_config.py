import pytest

from jaxstock import InputError, load_config


def test_overrides_take_the_settings_type():
    overrides = {"train.seeds": "5", "train.clip_norm": 2, "model.no_levy": "True"}
    config = load_config("levyhyper", overrides)
    assert (config.train.seeds, config.train.clip_norm, config.model.no_levy) == (5, 2.0, True)


def test_the_presets_differ_by_configuration_only():
    default, paper = load_config("levyhyper"), load_config("levyhyper_paper")
    assert default.model.name == paper.model.name
    assert (default.model.encoder, paper.model.encoder) == ("sliding", "windowed")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"train.epohcs": 3}, "Did you mean train.epochs"),
        ({"trian.epochs": 3}, "Did you mean train.epochs"),
        ({"train.test_months": 3}, "Did you mean phases.test_months"),
        ({"train.seeds": "2.5"}, "train.seeds must be a whole number"),
        ({"train.seeds": 0}, "train.seeds must be at least 1"),
        ({"train.learning_rate": "nan"}, "must be a number"),
        ({"model.hawkes": "maybe"}, "true or false"),
        ({"model.name": "other"}, "must be one of levyhyper"),
        ({"phases.end": "12/2019"}, "a month such as 2019-12"),
    ],
)
def test_bad_settings_are_named(overrides, message):
    with pytest.raises(InputError, match=message):
        load_config("levyhyper", overrides)


def test_mistakes_in_a_config_file_are_named(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(
        "import jaxstock\n"
        "def get_config():\n"
        "    config = jaxstock.load_config('levyhyper')\n"
        "    config.train.seed = 1\n"
        "    return config\n"
    )
    with pytest.raises(InputError, match=r"Did you mean train\.seeds"):
        load_config(path)
    path.write_text("1 / 0")
    with pytest.raises(InputError, match=r"mine\.py.*ZeroDivisionError"):
        load_config(path)
    with pytest.raises(InputError, match="Did you mean levyhyper"):
        load_config("levyhper")
