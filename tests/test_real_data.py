"""Mistakes on two UCI data sets, against those of a NumPy prototype. The data are not shipped."""

import os
from pathlib import Path

import eluder
import pandas as pd
import pytest

DATA = Path(os.environ.get("ELUDER_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.mark.skipif(not DATA.is_dir(), reason="ELUDER_DATA names no folder")
@pytest.mark.parametrize(
    ("name", "rule", "expected"),
    [
        ("shuttle", eluder.LinUCB, 600),
        ("shuttle", eluder.LinTS, 580),
        ("mushroom", eluder.LinUCB, 65),
    ],
)
def test_mistakes_over_8000_shuffled_rows(name, rule, expected):
    features = pd.read_csv(DATA / f"{name}.csv.gz")
    labels = features.pop("label")
    if name == "mushroom":
        features = pd.get_dummies(features.astype(str))
    else:
        features = (features - features.mean()) / features.std()
    environment = eluder.environments.Classification(features, labels)
    bandit = eluder.PerArm(rule(environment.dim), environment.arms)
    result = eluder.simulate(environment, {name: bandit}, horizon=8000, runs=32)
    print(rule.__name__, result.summary())
    assert result.summary()[name].mean == pytest.approx(expected, rel=0.1)
