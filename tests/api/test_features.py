import chex
import numpy as np
import pandas as pd
import pytest

import jaxstock
from jaxstock.cli import main


@pytest.fixture
def folder(quiet_bars, tmp_path):
    (folder := tmp_path / "market").mkdir()
    quiet_bars().to_csv(folder / "bars.csv", index=False)
    spells = "ticker,start,end\nAAA,2024-01-01,\nBBB,2024-02-01,2024-03-01\nCCC,2024-01-01,\n"
    (folder / "membership.csv").write_text(spells)
    return folder


def features(folder, text, out, *others):
    return main(["features", "--data", str(folder), "--set", str(text), "--out", str(out), *others])


def test_the_command_writes_the_members_rows_under_qlibs_names(
    folder, quiet_bars, tmp_path, capsys
):
    out = tmp_path / "alpha.parquet"
    assert features(folder, "alpha158", out, "--start", "2024-01-15", "--end", "2024-02") == 0
    assert "The data has no vwap" in capsys.readouterr().err
    table = pd.read_parquet(out)
    assert table.shape == (34 + 21 + 34, 160)
    assert list(table)[:3] == ["date", "ticker", "KMID"]
    assert table["VWAP0"].isna().all()
    close = quiet_bars().set_index(["ticker", "date"])["close"]
    average = close.groupby("ticker").transform(lambda own: own.rolling(20, 1).mean())
    expected = (average / close)[pd.MultiIndex.from_frame(table[["ticker", "date"]])]
    chex.assert_trees_all_close(table["MA20"].to_numpy(), expected.to_numpy(np.float32))
    same = jaxstock.compute_features(folder, start="2024-01-15", end="2024-02-29")
    pd.testing.assert_frame_equal(table, same, check_dtype=False)


def test_formulas_come_from_a_file_and_compare_members(folder, tmp_path, capsys):
    formulas = tmp_path / "alphas.txt"
    formulas.write_text("# mine\r\nbest = CSRank($change)\r\ndear = $close > 5\r\n", "utf-8-sig")
    assert features(folder, formulas, tmp_path / "own.parquet") == 0
    assert "Use $price" in capsys.readouterr().err
    table = pd.read_parquet(tmp_path / "own.parquet")
    assert sorted(table["best"][table["date"] == "2024-01-10"]) == [0.5, 1]

    formulas.write_text("a = $price\nb = Ref($price, -1)")
    assert features(folder, formulas, tmp_path / "own.parquet") == 2
    assert "alphas.txt, line 2" in capsys.readouterr().err


def test_own_columns_are_found_as_they_are_spelt(quiet_bars):
    bars = quiet_bars().assign(**{"P/E": 20.0, "Short Interest": 3.0})
    table = jaxstock.compute_features(bars, "P/E, both = ${P/E} * $short_interest")
    assert table.iloc[0, 2:].to_dict() == {"P/E": 20, "both": 60}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_file_of_formulas_may_be_in_any_usual_encoding(encoding, quiet_bars, tmp_path):
    path = tmp_path / "alphas.txt"
    path.write_bytes("# mes alphas é\r\nun = $traded # déjà\r\ndeux = 2 * un".encode(encoding))
    table = jaxstock.compute_features(quiet_bars(), path)
    assert table.iloc[0, 2:].to_dict() == {"un": 1, "deux": 2}


def test_formulas_come_as_a_list_or_a_dict(quiet_bars):
    listed = jaxstock.compute_features(quiet_bars(), ["a = $traded", "- $traded"])
    assert listed.iloc[0, 2:].to_dict() == {"a": 1, "-$traded": -1}
    named = jaxstock.compute_features(quiet_bars(), {"a": "$traded", "b": "-2 * a"})
    assert named.iloc[0, 2:].to_dict() == {"a": 1, "b": -2}


def test_only_an_earlier_file_of_features_is_replaced(folder, quiet_bars, tmp_path):
    out = tmp_path / "out.parquet"
    assert features(folder, "$price", out) == features(folder, "$amount", out) == 0
    assert list(pd.read_parquet(out))[2:] == ["$amount"]
    quiet_bars().to_parquet(out)
    before = out.read_bytes()
    assert features(folder, "$price", out) == features(out, "$price", out) == 2
    assert out.read_bytes() == before
    assert features(folder, "$price", folder / "bars.parquet") == 2
    assert not (folder / "bars.parquet").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": "alpha185"}, "The sets are .*alpha158, alpha360"),
        ({"features": "(close - open) / ((high - low) + .001)"}, "write each field with a"),
        ({"features": "Mean($returns, 5)"}, r"write \$change"),
        ({"features": "$amount / $adv20"}, r"write Mean\(\$amount, 20\)"),
        ({"features": "absent.txt"}, "cannot be read as a file of formulas"),
        ({"features": " # none"}, "No feature is named"),
        ({"features": "date = $price"}, "cannot be named date"),
        ({"start": "2030-01-01"}, "Its bars run from 2024-01-01"),
        ({"end": "soon"}, "YYYY-MM-DD"),
        ({"out": "features.csv"}, "must end in .parquet"),
    ],
)
def test_bad_requests_are_explained(arguments, message, quiet_bars):
    with pytest.raises(jaxstock.InputError, match=message):
        jaxstock.compute_features(quiet_bars(), **arguments)
