import subprocess
import sys

from matplotlib.image import imread


def eluder(*arguments, cwd, hidden="nothing"):
    code = f"import sys; sys.modules[{hidden!r}] = None; from eluder.cli import main; main()"
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")


def test_the_demo_prints_a_table_and_writes_a_plot(tmp_path):
    done = eluder("demo", "--runs", "4", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    (row,) = (line for line in done.stdout.splitlines() if line.startswith("LinTS"))
    assert 0 < float(row.split()[1]) < 1797 / 2
    assert imread(tmp_path / "demo.png").std() > 0


def test_a_missing_extra_is_named(tmp_path):
    for hidden in ("sklearn", "typer", "matplotlib"):
        done = eluder("demo", cwd=tmp_path, hidden=hidden)
        assert done.returncode == 1
        assert done.stderr.startswith("eluder: ")
        assert f"needs {hidden}: install the extra eluder[demo]" in done.stderr


def test_a_mistake_gives_one_line(tmp_path):
    for arguments in (["--seed", "-1"], ["--plot", "missing/demo.png"]):
        done = eluder("demo", *arguments, cwd=tmp_path)
        assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)


def test_the_end_of_optimism_demo(command, tmp_path):
    printed = command("demo", "end-of-optimism", "--runs", "8", "--plot", "story.png")
    regret = {row[0]: float(row[1]) for row in map(str.split, printed.splitlines()[5:8])}
    assert regret["IDS"] < regret["LinTS"] < regret["OFUL"]
    assert "c = 8 " in printed
    assert imread(tmp_path / "story.png").std() > 0


def test_the_eluder_dimension_demo(command, tmp_path):
    printed = command("demo", "eluder-dimension", "--runs", "16")
    rows = {tuple(row[:2]): row[2:] for row in map(str.split, printed.splitlines())}
    assert rows["indicators", "64"][:2] == ["1", "63"]
    assert float(rows["indicators", "64"][-2]) > 5 * float(rows["linear", "64"][-2])
    assert imread(tmp_path / "demo.png").std() > 0
