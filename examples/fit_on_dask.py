"""Fit a per-arm bandit to a partitioned Parquet log on Dask.

    python examples/fit_on_dask.py LOG --features age visits --out bandit.eluder

The log has the columns `arm` and `reward`, and numeric features. Each partition is fitted where it
is read, and only models travel. `merge` is exact, so the result is that of one fit to all rows.
Needs `dask[dataframe,distributed]`.
"""

from __future__ import annotations

import argparse
import copy
from typing import Any

import eluder
from dask.dataframe import read_parquet
from dask.delayed import delayed
from distributed import Client


def fit_part(rows: Any, blank: eluder.PerArm[Any], features: list[str]) -> eluder.PerArm[Any]:
    """Return a copy of an untrained bandit, fitted to one partition."""
    bandit = copy.deepcopy(blank)
    bandit.update_batch(rows["arm"], rows[features], rows["reward"])
    return bandit


def merged(first: eluder.PerArm[Any], *others: eluder.PerArm[Any]) -> eluder.PerArm[Any]:
    """Return the bandit that saw the data of all these."""
    # Dask may run a task again after a failure, so its inputs must stay as they are.
    bandit = copy.deepcopy(first)
    for other in others:
        bandit.merge(other)
    return bandit


def fit(client: Any, path: str, features: list[str]) -> eluder.PerArm[Any]:
    """Return Thompson sampling, fitted to every row of the log."""
    log = read_parquet(path, columns=["arm", "reward", *features])
    arms = sorted(client.compute(log["arm"].unique()).result().tolist())
    blank = eluder.PerArm(eluder.LinTS(len(features)), arms, seed=0)
    parts = [delayed(fit_part)(rows, blank, features) for rows in log.to_delayed()]
    while len(parts) > 1:
        parts = [delayed(merged)(*parts[at : at + 4]) for at in range(0, len(parts), 4)]
    bandit: eluder.PerArm[Any] = client.compute(parts[0]).result()
    return bandit


def main() -> None:
    """Fit the log that the command line names, and save the bandit."""
    parser = argparse.ArgumentParser(description="Fit a bandit to a Parquet log on Dask.")
    parser.add_argument("log", help="a folder of Parquet files that every worker can read")
    parser.add_argument("--features", nargs="+", required=True, help="the context's columns")
    parser.add_argument("--out", required=True, help="where to save the bandit")
    parser.add_argument("--scheduler", help="a Dask scheduler; by default, workers start here")
    options = parser.parse_args()
    connect: Any = Client
    with connect(options.scheduler) as client:
        bandit = fit(client, options.log, options.features)
    bandit.save(options.out)
    print(f"Fitted {len(bandit.arms)} arms to {bandit.count:,} rows, and wrote {options.out}")


if __name__ == "__main__":
    main()
