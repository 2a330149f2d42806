import itertools
import json
from pathlib import Path

import cvxpy
import numpy as np
import oracles
import pytest
from eluder import theory
from oracles import check_witness
from reference import unit

FOLDER = Path(__file__).parent / "cases"
CASES = [
    case
    for path in sorted(FOLDER.glob("eluder_*.json"))
    for case in json.loads(path.read_text())["cases"]
]


def exact(table, eps):
    found = theory.eluder_dimension(table, eps, time_limit=np.inf)
    check_witness(np.array(table), eps, found)
    assert found.exact
    return found.lower


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_solved_cases(case):
    table = np.array(case["table_int"]) / case["denominator"]
    assert exact(table, case["eps"]) == case["eluder_dim"]
    if "vc_dim" in case:
        assert theory.vc_dimension(table) == case["vc_dim"]


@pytest.mark.parametrize(
    ("table", "eps", "expected"),
    [
        ([[0, 0], [0.25, 1]], 0.1, 1),  # one scale must serve the whole sequence
        ([[0, 0], [1, 0.25], [0.25, 1]], 0.1, 2),  # that scale may be above eps
        ([[0.3, 0.9], [0.8, 0.4], [0.6, 0.6]], 0.05, 1),  # rounding must not open a gap
        ([[0, 0], [1e7, 0], [0, 1], [1e7, 1]], 0.5, 2),  # nor may a huge gap close a small one
        ([[1, 2, 3]], 0, 0),
        (np.eye(5), 1, 0),
        (np.eye(5), 0, 4),
        (np.eye(64), 0.5, 63),
        (np.eye(150), 0.5, 149),
        (np.eye(11, 10), 0.5, 10),
        (np.tri(101, 100, -1), 0.5, 100),
        (1e-140 * np.eye(5), 0, 4),
    ],
)
def test_known_dimensions(table, eps, expected):
    assert exact(table, eps) == expected


@pytest.mark.parametrize(
    ("levels", "most"), [(2, (14, 11)), (3, (7, 8)), (6, (6, 7)), (10, (4, 7))]
)
def test_agreement_with_brute_force(levels, most, rng):
    for _ in range(60):
        table, eps = (
            rng.integers(levels, size=rng.integers(1, most, endpoint=True)),
            rng.choice([0, 0.5, 1, 2.5]),
        )
        assert exact(table / 10, eps / 10) == oracles.eluder_dimension(table, eps**2)


def test_refutation_agrees_with_brute_force_where_threads_share_it(rng):
    for _ in range(6):
        table = rng.integers(4, size=(5, 13))
        assert exact(table, 0.5) == oracles.eluder_dimension(table, 0.25)


def test_the_two_solvers_agree_on_larger_binary_tables(rng):
    """Scaling each column a little keeps the dimension, but the table is no longer binary."""
    for rows in (8, 15, 30, 30, 60):
        table = rng.integers(2, size=(rows, 22))
        assert exact(table, 0.5) == exact(table * rng.uniform(0.9, 1, 22), 0.5)


@pytest.mark.parametrize("shape", [(60, 64), (3000, 40), (30, 5000)])
def test_a_table_too_large_gets_a_bracket(shape, rng):
    table = rng.random(shape)
    found = theory.eluder_dimension(table, 0.1, time_limit=0.3)
    check_witness(table, 0.1, found)
    assert 0 < found.lower < found.upper <= shape[1]


def test_memory_stays_bounded_on_a_huge_table(metered_python):
    peak = metered_python("""
        import numpy as np, eluder
        table = np.random.default_rng(0).random((20_000, 100))
        eluder.theory.eluder_dimension(table, 0.1, time_limit=3)
        print(peak_kilobytes())
    """)
    assert int(peak) < 700_000, "kilobytes"


def test_is_independent_follows_the_definition(rng):
    for _ in range(300):
        table, before, eps = (
            rng.integers(5, size=(4, 5)),
            rng.integers(5, size=rng.integers(4)),
            rng.integers(4),
        )
        gaps = (table[:, None] - table) ** 2
        expected = ((gaps[..., before].sum(axis=-1) <= eps**2) & (gaps[..., 0] > eps**2)).any()
        assert theory.is_independent(table / 10, 0, before, eps / 10) == expected


def test_vc_dimension(rng):
    assert theory.vc_dimension(np.eye(9)) == theory.vc_dimension(np.tri(9)) == 1
    assert theory.vc_dimension(list(itertools.product([-1, 1], repeat=8))) == 8
    assert theory.vc_dimension(np.ones((3, 4))) == 0
    for _ in range(100):
        table = rng.random((rng.integers(1, 150), rng.integers(1, 9))) < rng.random()
        assert theory.vc_dimension(table) == oracles.vc_dimension(table)


@pytest.mark.parametrize(
    ("before", "action", "eps", "bound", "width"),
    [
        ([], [3, 4], 0.5, 1, 10),
        ([[1, 0]], [0, 1], 0.1, 1, 2),
        ([[1, 0]], [1, 0], 0.1, 1, 0.1),
        ([[1, 0]], [0.6, 0.8], 0.5, 1, 1.8491933384829669),
        ([[1, 0], [0, 1]], [1, 1], 0.1, 1, 0.1414213562373095),
        ([[1, 0, 0], [1, 1, 0]], [1, 2, 0.5], 0.5, 0.5, 1.4861791873096806),
        ([[1, 0]], [0, 0], 0.1, 1, 0),
    ],
)
def test_linear_widths(before, action, eps, bound, width):
    assert theory.linear_width(action, before, eps, theta_bound=bound) == pytest.approx(
        width, rel=1e-10
    )


def test_linear_widths_agree_with_cvxpy(rng):
    for _ in range(20):
        dim, eps = rng.integers(2, 7), rng.uniform(0.05, 2)
        action, *before = rng.standard_normal((rng.integers(2, 9), dim))
        rho = cvxpy.Variable(dim)
        constraints = [cvxpy.norm(np.array(before) @ rho) <= eps, cvxpy.norm(rho) <= 2]
        expected = cvxpy.Problem(cvxpy.Maximize(action @ rho), constraints).solve(solver="CLARABEL")
        assert theory.linear_width(action, before, eps) == pytest.approx(expected, rel=1e-6)


def linear(actions, eps):
    found = theory.linear_eluder_dimension(actions, eps, time_limit=np.inf)
    thetas = found.witness.pairs.reshape(-1, actions.shape[1])
    assert (np.linalg.norm(thetas, axis=1) <= 1).all()
    rows = type(found.witness)(found.witness.actions, np.arange(len(thetas)).reshape(-1, 2), eps)
    check_witness(thetas @ actions.T, eps, type(found)(found.lower, found.upper, rows))
    return found


def test_the_linear_dimension_of_a_few_actions_is_exact(rng):
    def longest(actions, before):
        rest = (row for row in range(len(actions)) if row not in before)
        free = [
            row
            for row in rest
            if theory.linear_width(actions[row], actions[before], 0.4) > 0.4000001
        ]
        return max((1 + longest(actions, [*before, row]) for row in free), default=0)

    for _ in range(10):
        actions = rng.standard_normal((7, 2)) * rng.random((7, 1))
        found = linear(actions, 0.4)
        assert found.lower == found.upper == longest(actions, [])


@pytest.mark.parametrize(("dim", "prototype", "upper"), [(2, 21, 44), (5, 54, 112), (10, 105, 224)])
def test_the_linear_dimension_of_many_actions_is_bracketed(dim, prototype, upper, rng):
    actions = unit(rng.standard_normal((2000, dim))) * rng.random((2000, 1))
    found = linear(actions, 0.1)
    assert found.lower == pytest.approx(prototype, rel=0.1)
    assert found.upper == upper


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.eluder_dimension([[0, np.nan]], 0.1), r"table\[0, 1\] must be finite"),
        (lambda: theory.eluder_dimension([0, 1], 0.1), "shape of table"),
        (lambda: theory.eluder_dimension([], 0.1), "rows in table"),
        (lambda: theory.eluder_dimension(np.eye(2), -1), "eps must be"),
        (lambda: theory.eluder_dimension(np.eye(2), 1, time_limit=0), "time_limit must be"),
        (lambda: theory.is_independent(np.eye(2), 0, [2], 0.1), "from 0 to 1, got 2"),
        (lambda: theory.vc_dimension([[0, 1, 2]]), r"table\[0, 2\] must be one of two values"),
        (lambda: theory.linear_eluder_dimension(np.eye(2), 0), "eps must be positive"),
        (lambda: theory.linear_width([1], np.eye(2), 0.1), "features in predecessors must be 1"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
