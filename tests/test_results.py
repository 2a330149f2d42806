import eluder
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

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
