from pathlib import Path

import eluder
import numpy as np
import pytest
from eluder import SimulationResult
from matplotlib.figure import Figure
from scipy import stats

VERSION_1 = Path(__file__).parent / "saved" / "results" / "1.npz"
NAMES = ["random", r"_best $\alpha{$"]


def compare(runs):
    policies = dict(zip(NAMES, [eluder.LinGreedy(3, epsilon=1), eluder.LinTS(3)], strict=True))
    return eluder.simulate(eluder.environments.RandomLinear(9, 3), policies, horizon=500, runs=runs)


@pytest.mark.parametrize("runs", [2, 3, 10, 500])
def test_the_summary_ranks_policies_with_student_intervals(runs):
    result = compare(runs)
    summary, final = result.summary(), result.regret["random"][:, -1]
    assert list(summary) == NAMES[::-1]
    half_width = stats.t.ppf(0.975, runs - 1) * stats.sem(final)
    expected = final.mean(), half_width, np.median(final), final.max()
    assert summary["random"][:4] == pytest.approx(expected, rel=1e-6)
    assert f"{final.mean():,.1f}" in str(summary).splitlines()[2]


def test_a_single_run_has_no_interval():
    result = compare(1)
    assert np.isnan(result.summary()["random"].half_width)
    assert len(result.plot(Figure().add_subplot()).lines) == 2


@pytest.mark.parametrize("backend", ["pandas", "polars"])
def test_the_frame_is_tidy(backend):
    result = compare(3)
    frame = result.to_frame(backend)
    assert list(frame.columns) == ["policy", "run", "step", "regret"]
    assert len(frame) == 2 * 3 * len(result.steps)
    for policy, run, step, regret in frame.to_numpy():
        assert result.regret[policy][run, list(result.steps).index(step)] == regret


def test_the_plot_has_means_bands_and_names_as_text(tmp_path):
    result = compare(5)
    axes = result.plot(log_x=True)
    axes.figure.savefig(tmp_path / "plot.png")
    assert [text.get_text() for text in axes.get_legend().get_texts()] == NAMES
    assert np.array_equal(axes.lines[0].get_ydata(), result.regret["random"].mean(axis=0))
    standing, top = (
        result.summary()["random"],
        axes.collections[0].get_paths()[0].vertices[:, 1].max(),
    )
    assert top == pytest.approx(standing.mean + standing.half_width)


def same_result(one, other):
    assert list(one.regret) == list(other.regret)
    np.testing.assert_equal(vars(one), vars(other))


@pytest.mark.parametrize("fresh", [False, True])
def test_a_saved_result_loads_whole(fresh, tmp_path):
    policies = {name: eluder.LinTS(3) for name in ["../b\0", "", "é\n"]}
    environment = eluder.environments.RandomLinear(9, 3, fresh=fresh)
    result = eluder.simulate(environment, policies, horizon=50, runs=range(4, 7))
    result.save(tmp_path / "result")
    same_result(SimulationResult.load(tmp_path / "result"), result)


def test_a_version_1_file_opens():
    expected = SimulationResult(
        steps=np.array([1, 4]),
        regret={"TS": np.array([[0.5, 1.0], [0.0, 0.5]]), "é": np.array([[0.5, 2.0], [0.5, 1.5]])},
        plays={"TS": np.array([[2, 2], [3, 1]]), "é": np.array([[0, 4], [1, 3]])},
        seconds={"TS": np.array([0.25, 0.5]), "é": np.array([1.0, 2.0])},
        first_run=3,
    )
    same_result(SimulationResult.load(VERSION_1), expected)


def test_a_damaged_file_is_refused_or_unharmed(tmp_path):
    whole, path, refused = VERSION_1.read_bytes(), tmp_path / "damaged", 0
    expected = SimulationResult.load(VERSION_1)
    for at in range(0, len(whole), 3):
        path.write_bytes(whole[:at])
        with pytest.raises(ValueError, match="cannot load"):
            SimulationResult.load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x11]) + whole[at + 1 :])
        try:
            same_result(SimulationResult.load(path), expected)
        except ValueError:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"header": '{"format": "eluder.SimulationResult", "version": 2}'}, "upgrade eluder"),
        ({"steps": np.array([1, 2, 4])}, "do not fit"),
        ({"steps": np.array([1, print], object)}, "allow_pickle"),
    ],
)
def test_a_foreign_file_is_refused(change, message, tmp_path):
    with np.load(VERSION_1) as arrays:
        np.savez(tmp_path / "other.npz", **dict(arrays) | change)
    with pytest.raises(ValueError, match=message):
        SimulationResult.load(tmp_path / "other.npz")
