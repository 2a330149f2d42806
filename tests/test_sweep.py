import json
import os
import re
import signal
import subprocess
import sys
import time
from html.parser import HTMLParser
from pathlib import Path

import eluder
import numpy as np
import pandas as pd
import pytest
from eluder import SimulationResult, environments
from eluder.cli.commands import RUN_EXAMPLE
from eluder.sweep import figure, grid, ranking, settings, work
from eluder.sweep.command import sweep
from eluder.sweep.folder import Folder
from matplotlib.figure import Figure
from matplotlib.image import imread
from scipy import stats

ROOT = Path(__file__).parents[1]
TOP = "horizon = 200\nruns = 4\n"
WORLD = "[environments.RandomLinear]\nn_actions = 9\ndim = 3\n"
SMALL = TOP + WORLD + "[policies.LinTS]\n"
ON_FILE = (
    TOP + '[environments.Linear]\nactions = { file = "actions.csv" }\ntheta = [1, 0.3]\n'
    "[policies.LinTS]\n"
)
LONG = "horizon = 200_000\nruns = 12\n" + WORLD + "[policies.LinTS]\nsweep.ridge = [1, 2, 3, 4]\n"


@pytest.fixture(autouse=True)
def _among_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("actions.csv").write_text("1,0\n0,1\n0.6,0.8\n")
    rows = (f"{size},{'red' if size % 3 else 'blue'},{'ab'[size > 9]}\n" for size in range(20))
    Path("flowers.csv").write_text("size,colour,species\n" + "".join(rows))


@pytest.fixture
def undrawn(monkeypatch):
    """Skip the figures, which take most of the time."""
    monkeypatch.setattr(figure, "draw", lambda *_: figure.Drawing(b"", b"", {}, False))


def run(text, out="out"):
    Path("sweep.toml").write_bytes(text.encode())
    return sweep(Path("sweep.toml"), Path(out), None, False)[0]


def start(*arguments, **variables):
    command = [sys.executable, "-m", "eluder", "run", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.Popen(command, env=os.environ | variables, **pipes)


def finish(process):
    out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    return out


def blocks(out="out"):
    return {path: path.stat().st_ino for path in Path(out, ".eluder").glob("*.npz")}


def runs_in(paths):
    return sum(len(*SimulationResult.load(path).regret.values()) for path in paths)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def regrets(out="out"):
    return [SimulationResult.load(path).regret for path in sorted(Path(out).glob("regret-*.npz"))]


@pytest.fixture(scope="module")
def long_regrets():
    policies = {f"LinTS (ridge={ridge})": eluder.LinTS(3, ridge=ridge) for ridge in (1, 2, 3, 4)}
    world = environments.RandomLinear(9, 3)
    return [eluder.simulate(world, policies, horizon=200_000, runs=12).regret]


def test_the_tables_hold_what_simulate_finds(undrawn):
    findings = run(
        "horizon = 3e2\nruns = 5\nseed = 7\n[environments.Linear]\nactions = [[1, 0], [0.6, 0.8]]\n"
        "sweep.theta = [[1, 0], [0, 1]]\n[policies.UCB]\n[policies.TS]\nclass = 'LinTS'\n"
        "prior_mean = [1, 2]\nsweep.ridge = [0.5, 2]\n"
    )
    tables = [
        pd.read_csv(f"out/{name}.csv", engine="pyarrow") for name in ("runs", "curves", "ranking")
    ]
    policies = {"UCB": eluder.UCB(2)}
    policies |= {f"TS (ridge={r})": eluder.LinTS(2, prior_mean=[1, 2], ridge=r) for r in (0.5, 2)}
    for number, theta in enumerate([[1, 0], [0, 1]], 1):
        world, name = environments.Linear([[1, 0], [0.6, 0.8]], theta), f"Linear (theta=#{number})"
        expected = eluder.simulate(world, policies, horizon=300, runs=5, seed=7)
        np.testing.assert_equal(regrets()[number - 1], expected.regret)
        assert [row["policy"] for row in findings["rankings"][name]] == list(expected.summary())
        for policy, regret in expected.regret.items():
            runs, curves, ranks = (
                t[(t.environment == name) & (t.policy == policy)] for t in tables
            )
            assert np.array_equal(runs.regret, regret[:, -1])
            assert np.array_equal(curves[["step", "mean"]].T, [expected.steps, regret.mean(axis=0)])
            assert ranks["worst"].item() == regret[:, -1].max()
    assert set(tables[0].policy_ridge.dropna()) == {0.5, 2}


def test_ties_are_those_of_a_paired_t_test(rng):
    finals = rng.normal(100, 20, 12) + rng.normal(np.arange(6)[:, None] / 2, 1, (6, 12))
    regret = {str(at): row[:, None] for at, row in enumerate(finals)}
    seconds = dict.fromkeys(regret, np.ones(12))
    ranks = ranking.rank(SimulationResult(np.array([1]), regret, {}, seconds))
    ordered = [finals[int(row.policy)] for row in ranks]
    assert 0 < sum(len(row.tied_with) for row in ranks) < 30
    for at, row in enumerate(ranks):
        tests = {b + 1: stats.ttest_rel(ordered[at], ordered[b]) for b in range(6) if b != at}
        assert row.tied_with == [other for other, test in tests.items() if test.pvalue > 0.05]
        if at:
            interval = row.above_best + row.above_best_half_width * np.array([-1, 1])
            assert interval == pytest.approx(tests[1].confidence_interval(), abs=1e-5)
    assert ranks[0]._replace(tied_with=[2, 3, 4, 6, 8, 9]).ties == "2–4, 6, 8, 9"


def test_equal_policies_are_run_once_and_cannot_be_told_apart(undrawn):
    assert run(SMALL + "[policies.twin]\nclass = 'LinTS'\n")["runs_made"] == 4
    assert "cannot be told apart from twin" in Path("out/report.html").read_text("utf-8")


def test_policies_with_fewer_runs_than_cores_share_a_block():
    Path("sweep.toml").write_text(SMALL + "sweep.ridge = [1, 2, 3]\n")
    plan, sizes = settings.read(Path("sweep.toml")), []

    class Wide(work.Backend):
        def start(self, block, *rest):
            sizes.append((len(block.policies), len(block.runs)))
            return super().start(block, *rest)

    (cells,), folder, backend = grid.build(plan), Folder(Path("out")), Wide()
    backend.cores = 8
    folder.open([], set())
    assert work.run_missing(cells, plan, folder, backend, False) == runs_in(blocks()) == 12
    assert sizes == [(2, 4), (1, 4)]


@pytest.mark.parametrize(
    ("world", "policy", "expected"),
    [
        ("Finite]\ntable = [[1, 0], [0, 1]]", "FiniteTS]", eluder.FiniteTS(np.eye(2))),
        (
            "Linear]\nactions = [[1, 0], [0, 1]]\ntheta = { file = 'theta.csv' }",
            "ThreePhase]",
            eluder.ThreePhase(np.eye(2), 200),
        ),
        (
            "Contextual]\naction_sets = [{ file = 'actions.csv' }, [[1, 1]]]\ntheta = [1, 0]",
            "OFUL]",
            eluder.OFUL(2),
        ),
        (
            "Classification]\nfeatures = [[1], [2]]\nlabels = ['b', 'a']",
            "LinTS]\nintercept = false",
            eluder.PerArm(eluder.LinTS(1), ["a", "b"], intercept=False),
        ),
    ],
)
def test_a_policy_is_fitted_to_its_environment(world, policy, expected):
    Path("theta.csv").write_text("1\n0.5\n")
    Path("sweep.toml").write_text(f"{TOP}[environments.{world}\n[policies.{policy}")
    ((cell,),) = grid.build(settings.read(Path("sweep.toml")))
    assert repr(cell.make_policy()) == repr(expected)


MANUAL = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/sweeps.md").read_text("utf-8"), re.S)


@pytest.mark.parametrize(
    "text", [*MANUAL, RUN_EXAMPLE.partition("\b")[2]], ids=["grid", "data", "help"]
)
def test_the_examples_run_and_their_settings_repeat_them(text, undrawn):
    run("\ufeff" + text.replace("\n", "\r\n"), "deep/out")
    sweep(Path("deep/out/settings.toml"), Path("deep/again"), None, False)
    for name in ("runs.csv", "curves.csv", "settings.toml"):
        assert Path("deep/out", name).read_bytes() == Path("deep/again", name).read_bytes()


def test_the_written_settings_keep_the_order_of_swept_files_and_numbers(undrawn):
    Path("others.csv").write_text("1,0\n0,2\n")
    files = 'sweep.actions = [{ file = "actions.csv" }, { file = "others.csv" }]'
    world = f"[environments.Linear]\nsweep.noise_sd = [1]\n{files}\nsweep.theta = [[1, 0]]\n"
    names = [*run(f"{TOP}{world}[policies.LinTS]")["rankings"]]
    assert names[0] == "Linear (noise_sd=1, actions=actions.csv, theta=#1)"
    assert [each.name for each in settings.read(Path("out/settings.toml")).environments] == names


def test_the_shipped_example_repeats_on_one_thread_and_two():
    findings = json.loads(
        finish(start(ROOT / "examples/sweep.toml", "--json", ELUDER_NUM_THREADS="2"))
    )
    variables = {"ELUDER_NUM_THREADS": "1", "PYTHONIOENCODING": "ascii"}
    again = start("sweep-results/settings.toml", "--out", "one", **variables)
    assert "LinUCB (alpha=1.0)" in finish(again)
    timeless = [name for name in findings["files"] if not re.search("html|npz|ranking", name)]
    assert len(timeless) == 7
    for name in timeless:
        assert Path("sweep-results", name).read_bytes() == Path("one", name).read_bytes()
    assert imread(next(Path("one").glob("*.png"))).std() > 0
    assert b"/Type3" not in next(Path("one").glob("*.pdf")).read_bytes()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("horizon = = 3", "line 1"),
        ("horizn = 3", "unknown key 'horizn': did you mean horizon"),
        (WORLD, "horizon must be given"),
        (SMALL.replace("200", "2.5"), "horizon must be a whole number"),
        ("log_x = 1\n" + SMALL, "log_x must be true or false"),
        (TOP + WORLD, r"at least one table headed \[policies.NAME\]"),
        (TOP + WORLD + "[[policies]]", "at least one table"),
        (TOP + WORLD + "[policies]\nalpha = 1", "'alpha' must be in a table"),
        (SMALL + "[policies.linucb]", r"\[policies.linucb\]: unknown class .* LinUCB\?"),
        (SMALL + "class = 3", "class must be a name"),
        (SMALL + "rigde = 1", r"\[policies.LinTS\]: unknown key 'rigde': did you mean ridge"),
        (SMALL + "ridge = [1, 2]", r"write sweep.ridge = \[1, 2\]"),
        (SMALL + "ridge = true", "ridge must not be true or false"),
        (SMALL + "ridge = 'x'", "ridge must be"),
        (SMALL + "ridge = 2020-01-01", "ridge: a date"),
        (SMALL + "dim = 3", "comes from the environment"),
        (SMALL + "intercept = true", "only for policies on Classification"),
        (SMALL + "sweep = [1]", "sweep must name an argument"),
        (SMALL + "sweep.ridge = []", "sweep.ridge must list"),
        (SMALL + "sweep.ridge = [1, 1]", "comes twice"),
        (SMALL + "ridge = 1\nsweep.ridge = [2]", "either fixed or swept"),
        (SMALL + "sweep.ridge = [1, -1]", r"LinTS\] \(ridge=-1\) on \[environments.*ridge must"),
        (SMALL + "[policies.KLUCB]", r"\[policies.KLUCB\] on .*reward"),
        (SMALL + "[policies.FiniteTS]", "table must be given"),
        (SMALL + "[policies.a0.5]", "a name with a dot needs quotes"),
        (SMALL + '[policies."\\u001b[2J"]', "printable"),
        (SMALL + "[environments.Bernoulli]\nmeans = [0.5]", "LinTS needs features"),
        (SMALL + "[environments.Linear]\nactions = [[1]]", r"Linear\]: theta must be given"),
        (SMALL + "[environments.Classification]\ndata = 'flowers.csv'", "takes data = "),
        (ON_FILE.replace("actions.csv", "lost.csv"), "actions: there is no file 'lost.csv'"),
        (ON_FILE.replace('{ file = "actions.csv" }', '"actions.csv"'), "an array or { file"),
        (SMALL + "".join(f"sweep.k{k} = {[*range(99)]}\n" for k in range(30)), "at most 500 pol"),
        (SMALL.replace("200", "1e15"), "rounds in all"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_mistake_is_placed_before_anything_is_written(text, message):
    with pytest.raises(ValueError, match=f"^sweep.toml: .*{message}") as caught:
        run(text)
    assert "\n" not in str(caught.value)
    assert not Path("out").exists()


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text(monkeypatch, capsys):
    names = ["<script>alert(1)</script>", r"$x$ $\bad{$", "../a", '_[red]"{{ 7 }}",', "方針"]
    text = f"title = {json.dumps(names[0])}\nlog_x = true\nlog_y = true\n{TOP}"
    for name in names[:3]:
        text += f"[environments.{json.dumps(name)}]\nclass = 'end_of_optimism'\n"
    for name in names:
        text += f"[policies.{json.dumps(name)}]\nclass = 'LinTS'\n"
    Path("sweep.toml").write_text(text)
    before, drawn, save = set(Path().iterdir()), [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, *a, **k: (drawn.append(f), save(f, *a, **k)))
    findings, printed = sweep(Path("sweep.toml"), Path("out"), None, False)

    page = Page(Path("out/report.html"))
    assert "script" not in page.tags
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert all(name in page.texts and name in printed for name in names)
    legend = drawn[0].axes[0].get_legend().get_texts()
    assert {(t.get_text(), t.get_parse_math()) for t in legend} == {(n, False) for n in names}
    assert set(Path().iterdir()) == before | {Path("out")}
    assert all(re.fullmatch(r"[a-z0-9-]+\.[a-z]+", name) for name in findings["files"])
    assert list(pd.read_csv("out/ranking.csv").policy[:5]) == names
    assert [policy.name for policy in settings.read(Path("out/settings.toml")).policies] == names
    assert capsys.readouterr().err.count("\n") <= 1


def test_no_name_reaches_a_table_as_a_formula(undrawn):
    names = ["=SUM(A1:A2)", "+1+1", " @A1", "-A1", "a;=A1", "a-b=c"]
    text = TOP + "[environments.'=A1']\nclass = 'Bernoulli'\nmeans = [0.2, 0.8]\n"
    run(text + "".join(f"[policies.'{name}']\nclass = 'UCB'\n" for name in names))
    written = ["'=SUM(A1:A2)", "'+1+1", "' @A1", "'-A1", "a;'=A1", "a-b=c"]
    for name in ("ranking", "runs", "curves"):
        table = pd.read_csv(f"out/{name}.csv")
        assert (set(table.environment), list(table.policy.unique())) == ({"'=A1"}, written)
    assert list(regrets()[0]) == names


def test_a_figure_keeps_to_the_best_twenty_policies():
    run(SMALL + f"sweep.ridge = {[*range(1, 24)]}")
    assert Path("out/report.html").read_text("utf-8").count('class="swatch" style') == 20


def test_only_new_work_is_done(undrawn):
    run(SMALL)
    grown = SMALL.replace("runs = 4", "runs = 7").replace("LinTS]", "TS]\nclass = 'LinTS'")
    findings = run(grown + "[policies.UCB]")
    assert (findings["runs_made"], findings["runs_reused"]) == (10, 4)
    run(grown + "[policies.UCB]", "fresh")
    np.testing.assert_equal(regrets(), regrets("fresh"))
    assert run(SMALL)["runs_made"] == 0
    assert np.array_equal(regrets()[0]["LinTS"], regrets("fresh")[0]["TS"][:4])


def test_a_damaged_block_is_run_again(undrawn):
    run(SMALL)
    expected, first = regrets(), min(blocks())
    lost = runs_in([first])
    first.write_bytes(first.read_bytes()[:100])
    assert run(SMALL)["runs_made"] == lost
    np.testing.assert_equal(regrets(), expected)


@pytest.mark.parametrize("change", ["seed", "horizon", "policy", "environment", "data", "version"])
def test_work_from_other_settings_is_not_mixed_in(change, undrawn, monkeypatch):
    run(ON_FILE)
    if change == "data":
        Path("actions.csv").write_text("1,0\n0,1\n0.6,0.9\n")
    if change == "version":
        monkeypatch.setattr(eluder, "__version__", "99")
    changed = {
        "seed": "seed = 1\n" + ON_FILE,
        "horizon": ON_FILE.replace("200", "201"),
        "policy": ON_FILE + "ridge = 2",
        "environment": ON_FILE.replace("0.3", "0.4"),
    }
    assert run(changed.get(change, ON_FILE))["runs_reused"] == 0


def test_saved_settings_notice_another_version_or_other_data(undrawn, monkeypatch, capsys):
    run(ON_FILE)
    monkeypatch.setattr(eluder, "__version__", "99")
    sweep(Path("out/settings.toml"), Path("again"), None, False)
    assert "results may differ" in capsys.readouterr().err
    Path("actions.csv").write_text("1,0\n0,2\n")
    with pytest.raises(ValueError, match=r"actions\.csv has changed"):
        sweep(Path("out/settings.toml"), Path("again"), None, False)


def test_only_its_own_files_are_replaced_or_removed(undrawn):
    Path("out").mkdir()
    Path("out/report.html").write_text("mine")
    with pytest.raises(FileExistsError, match=r"report\.html was not written by eluder run"):
        run(SMALL)
    assert os.listdir("out") == ["report.html"]
    Path("out/report.html").rename("out/regret-mine.pdf")
    run(SMALL)
    files = run(ON_FILE)["files"]
    assert set(os.listdir("out")) == {*files, ".eluder", "regret-mine.pdf"}
    Path("out/runs.csv").write_text("edited")
    with pytest.raises(FileExistsError, match=r"runs\.csv"):
        run(SMALL)
    assert Path("out/runs.csv").read_text() == "edited"


def test_another_experiment_of_the_same_name_does_not_replace_a_report(command, undrawn):
    for folder, text in (("a", SMALL), ("b", SMALL + "ridge = 2"), ("copy", SMALL)):
        Path(folder).mkdir()
        Path(folder, "sweep.toml").write_text(text)
    command("run", "a/sweep.toml")
    report, kept = Path("sweep-results/report.html"), blocks("sweep-results")
    first = report.read_bytes()
    error = command("run", "b/sweep.toml", fails=True)
    assert f"{Path('a', 'sweep.toml')}: choose another --out" in error
    assert (report.read_bytes(), blocks("sweep-results")) == (first, kept)
    for same in ("sweep-results/settings.toml", "copy/sweep.toml", "a/sweep.toml"):
        assert "Made 0 runs" in command("run", same, "--out", "sweep-results")
    Path("a/sweep.toml").write_text(SMALL + "ridge = 3")
    assert "Made 4 runs" in command("run", "a/sweep.toml")
    report.unlink()
    assert "Made 4 runs" in command("run", "b/sweep.toml")


def test_a_folder_with_no_record_of_its_experiment_goes_to_the_next_one(undrawn):
    run(SMALL)
    Path("out/.eluder/experiment").unlink()
    assert run(SMALL + "[policies.UCB]")["runs_reused"] == 4
    assert Path("out/.eluder/experiment").read_text() == "../sweep.toml"


def test_how_a_data_file_was_written_is_part_of_the_settings(command, undrawn):
    Path("actions.csv").write_text("1.650,0\n0,959\n")
    run(ON_FILE.replace('" }', '", decimal_comma = false }'), "point")
    Path("actions.csv").write_text("1650,0\n0,959\n")
    run(ON_FILE, "clean")
    Path("actions.csv").write_bytes("größe:€\n1.650:0\n0:959\n".encode("cp1252"))
    given = "run", "sweep.toml", "--out", "out", "--encoding", "cp1252", "--separator", ":"
    command(*given, "--decimal-point")
    np.testing.assert_equal(regrets(), regrets("point"))
    assert "reused 0" in command(*given, "--decimal-comma")
    command("run", "out/settings.toml", "--out", "again")
    np.testing.assert_equal([regrets(), regrets("again")], [regrets("clean")] * 2)


def test_a_folder_of_parquet_is_a_data_file(undrawn):
    run(ON_FILE, "clean")
    Path("parts").mkdir()
    frame = pd.read_csv("actions.csv", names=["x", "y"])
    frame[:2].to_parquet("parts/0.parquet")
    run(on_folder := ON_FILE.replace("actions.csv", "parts"))
    frame[2:].to_parquet("parts/1.parquet")
    assert run(on_folder)["runs_reused"] == 0
    np.testing.assert_equal(regrets(), regrets("clean"))


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_an_interrupted_sweep_resumes(name, status, long_regrets, undrawn, monkeypatch):
    Path("sweep.toml").write_text(LONG)
    process = start("sweep.toml", "--out", "out", "--progress", ELUDER_NUM_THREADS="1")
    wait_until(lambda: len(blocks()) >= 2)
    process.send_signal(getattr(signal, name))
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == status
    kept, played, play = blocks(), [], work.Block.play
    assert 0 < runs_in(kept) < 48

    def spy(block, *arguments):
        played.append(len(block.runs) * len(block.policies))
        return play(block, *arguments)

    monkeypatch.setattr(work.Block, "play", spy)
    assert run(LONG)["runs_made"] == sum(played) == 48 - runs_in(kept)
    assert kept.items() <= blocks().items()
    np.testing.assert_equal(regrets(), long_regrets)
