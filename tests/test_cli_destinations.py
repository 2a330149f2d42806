"""A command replaces only the kind of file that it writes itself."""

import runpy
from pathlib import Path

import eluder
import pandas as pd
import pytest
from eluder.cli import demos, replay
from matplotlib.figure import Figure


@pytest.fixture
def log(command, rng):
    pd.DataFrame(rng.integers(2, size=(400, 2)), columns=["arm", "reward"]).to_csv("log.csv")
    return "log.csv"


@pytest.fixture
def drawn(monkeypatch):
    """Replace the demo with an empty figure, and list the times that it runs."""
    calls = []
    monkeypatch.setattr(demos, "digits", lambda *given: calls.append(given) or Figure((1, 1)))
    return calls


def test_save_refuses_another_file_before_it_reads_the_log(command):
    Path("notes.txt").write_text("mine")
    error = command("replay", "missing.csv", "--save", "notes.txt", fails=True)
    assert "notes.txt exists and is not a saved policy" in error
    assert Path("notes.txt").read_text() == "mine"


def test_save_spares_a_file_that_appears_during_the_work(command, log, monkeypatch):
    fit = replay.fit
    monkeypatch.setattr(replay, "fit", lambda *a: Path("best").write_text("mine") and fit(*a))
    assert "is not a saved policy" in command("replay", log, "--save", "best", fails=True)
    assert Path("best").read_text() == "mine"


def test_save_replaces_a_policy_or_an_empty_file(command, log):
    eluder.UCB(3).save("policy")
    Path("empty").touch()
    for name in ("policy", "empty"):
        command("replay", log, "--save", name)
        assert eluder.load(name).count == 400


@pytest.mark.parametrize("name", ["a.png", "a.pdf", "a.SVG", "a.eps", "a"])
def test_a_demo_replaces_only_the_figure_of_a_demo(command, drawn, name):
    for _ in range(2):
        command("demo", "--plot", name)
    assert [path.name for path in Path().iterdir()] == [name]
    Figure((1, 1)).savefig(name, format=name[2:].lower() or "png")
    mine = Path(name).read_bytes()
    assert "is not a demo's figure" in command("demo", "--plot", name, fails=True)
    assert (Path(name).read_bytes(), len(drawn)) == (mine, 2)


def test_an_unknown_format_is_refused_before_the_demo_runs(command, drawn):
    assert "--plot must end in one of" in command("demo", "--plot", "a.docx", fails=True)
    assert not drawn


def test_the_example_log_replaces_only_a_log(tmp_path):
    make_log = runpy.run_path(Path(__file__).parents[1] / "examples/make_log.py")["main"]
    for rows in (5, 3):
        make_log(path := tmp_path / "made.csv", rows)
    assert len(path.read_text().splitlines()) == 4
    path.write_text("mine")
    with pytest.raises(SystemExit, match="not replaced"):
        make_log(path, 3)
    assert path.read_text() == "mine"
