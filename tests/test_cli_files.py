"""The commands that read users' files, on files as people save them."""

import gzip
import json
import pickle
import runpy
from pathlib import Path

import eluder
import numpy as np
import pandas as pd
import polars as pl
import pytest

MAKE_LOG = runpy.run_path(Path(__file__).parents[1] / "examples" / "make_log.py")["main"]
ROLES = "--arm", "section", "--reward", "click"


@pytest.fixture
def text(tmp_path):
    MAKE_LOG(tmp_path / "log.csv", 3000)
    return (tmp_path / "log.csv").read_text()


def lines(text, change):
    return "\n".join(change(at, line) for at, line in enumerate(text.splitlines())) + "\n"


HARMLESS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 1500),
    "spaces": lambda text: text.replace(",", " "),
    "aligned": lambda text: lines(text, lambda _, own: "".join(f"{c:>12}" for c in own.split(","))),
    "R's row numbers": lambda text: lines(text, lambda at, line: f'"{at}",' * (at > 0) + line),
    "an index read back": lambda text: lines(
        text, lambda at, line: f"{line},{at * 7919 % 3001 if at else 'Unnamed: 0'}"
    ),
    "yes and no": lambda text: text.replace(",0\n", ",no\n").replace(",1\n", ",Yes\n"),
    "t and f": lambda text: text.replace(",0\n", ",f\n").replace(",1\n", ",t\n"),
    "title": lambda text: "Clicks in May\n\n" + text,
    "padded title": lambda text: "Clicks in May,,,,\n,,,,\n" + text,
    "empty rows": lambda text: (
        "\n" + lines(text, lambda at, line: line + ["", "\n", "\n,,,,", "\n "][at % 4])
    ),
    "letter case": lambda text: text.replace(
        "section,propensity,click", "Section,PROPENSITY,Click"
    ),
    "a category in another case": lambda text: text.replace("phone", "Phone", 5),
    "quotes": lambda text: lines(text, lambda _, line: '"' + line.replace(",", '","') + '"'),
    "index": lambda text: lines(text, lambda at, line: f"{at or ''},{line}"),
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "true and false": lambda text: text.replace(",0\n", ",FALSE\n").replace(",1\n", ",True\n"),
}


@pytest.mark.parametrize("change", HARMLESS)
def test_a_file_as_people_save_it_gives_the_same_result(command, text, change):
    Path("other [1].csv").write_bytes(HARMLESS[change](text).encode())
    assert command("replay", "other [1].csv", *ROLES) == command("replay", "log.csv", *ROLES)


def test_other_formats_give_the_same_result(command, text):
    Path("log.csv.gz").write_bytes(gzip.compress(text.encode()))
    Path("comma.csv").write_text(text.replace(",", ";").replace(".", ","))
    pl.read_csv("log.csv").write_parquet("log.parquet")
    expected = command("replay", "log.csv", *ROLES, "--json")
    for given in (["log.csv.gz"], ["log.parquet"], ["comma.csv", "--decimal-comma"]):
        assert command("replay", *given, *ROLES, "--json") == expected
    assert "pass --decimal-comma" in command("replay", "comma.csv", *ROLES, fails=True)


@pytest.mark.parametrize("row", [2, 2900])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("n/a,phone,news,0.5,0", "column 'age' in data row {} must be a finite number, got 'n/a'"),
        (
            "30,phone,news,0.5,",
            "column 'click' in data row {} must be a finite number, got an empty cell",
        ),
        ("30,phone,,0.5,1", "column 'section' in data row {} must not be empty"),
        ("30,phone,news,0,1", "column 'propensity' in data row {} must be a probability"),
        ("# a note", "in data row {} must"),
        ("30,phone", "in data row {} must"),
    ],
)
def test_no_row_is_dropped_silently(command, text, row, line, message):
    Path("bad.csv").write_text(lines(text, lambda at, own: line if at == row else own))
    assert message.format(f"{row:,}") in command("replay", "bad.csv", *ROLES, fails=True)


@pytest.mark.parametrize(
    ("row", "message"), [(2, "column 6 in data row 2 must be empty"), (2900, "Line: 2901")]
)
def test_a_row_with_a_cell_too_many_is_named(command, text, row, message):
    Path("bad.csv").write_text(lines(text, lambda at, own: own + ",7" * (at == row)))
    assert message in command("replay", "bad.csv", *ROLES, fails=True)


def test_a_late_fraction_or_category_is_read_as_it_is(command, tmp_path):
    MAKE_LOG("log.csv", 30_000)
    Path("log.csv").write_text(Path("log.csv").read_text() + '30,"tv, smart",news,0.5,0.25\n')
    findings = json.loads(command("replay", "log.csv", *ROLES, "--json", "--save", "best"))
    assert findings["logged"]["value"] == pytest.approx(
        pd.read_csv("log.csv").click.mean(), rel=1e-12
    )
    assert findings["rows"] == 30_001
    assert eluder.load("best").inputs[1].levels == ["desktop", "phone", "tv, smart"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "missing.csv must be a file that exists"),
        (["log.csv"], "has no column 'reward': its columns are 'age', 'device'"),
        (["log.csv", *ROLES, "--ignore", "propensity"], "not chosen uniformly"),
        (["log.csv", *ROLES, "--features", "click"], "must have just one role"),
        (["log.csv", *ROLES, "--policy", "LinUCB(alpha=-1)"], "alpha must be"),
        (["log.csv", *ROLES, "--policy", "LinUCB(alpha=print(1))"], "must look like"),
        (["log.csv", *ROLES, "--policy", "IDS"], "must be one of LinTS"),
        (["log.csv", *ROLES, "--save", "log.csv"], "--save must name another file"),
        (["log.csv", *ROLES, "--seed", "x"], "--seed"),
        (["log.csv", "--frobnicate"], "No such option"),
    ],
)
@pytest.mark.usefixtures("text")
def test_a_mistake_is_named_in_one_line(command, arguments, message):
    assert message in command("replay", *arguments, fails=True)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: b"", "has no rows"),
        (lambda text: text.splitlines()[0].encode(), "no rows below its header"),
        (lambda text: text.replace("phone", "téléphone").encode("cp1252"), "--encoding"),
        (lambda text: text.encode("utf-16"), "not UTF-8 text: name its encoding with --encoding"),
        (lambda text: text.encode("utf-16-le"), "--encoding"),
        (lambda text: gzip.compress(text.encode())[:-4000], "ended before the end-of-stream"),
        (lambda text: b"PK\x03\x04" + bytes(range(256)), "is an xlsx workbook"),
        (lambda text: text.partition("\n")[2].encode(), "has no header"),
        (lambda text: b"1:0:0.5 | age:31 phone\n2:-1:0.3 | age:40\n", "Vowpal Wabbit"),
        (lambda text: b"shared |user age:31\n0:-1:0.5 |item news\n|item film\n", "Vowpal Wabbit"),
        (lambda text: text.replace(",", ":").encode(), "with --separator"),
        (lambda text: (text + "0,,Total,1,300\n").encode(), "row 3,001 is 'Total'"),
        (lambda text: (text.replace(",", "  ") + "30  news  0.5  1").encode(), "line 3,002 must"),
        (lambda text: text.replace(",1\n", ",0\n").encode(), "is 0 in every row"),
        (lambda text: text.replace("age", "click").encode(), "more than one column 'click'"),
        (lambda text: text.replace("propensity", "pscore").encode(), "looks like propensities"),
    ],
)
def test_an_unreadable_or_ambiguous_file_is_explained(command, text, spoil, message):
    Path("bad.csv").write_bytes(spoil(text))
    assert message in command("replay", "bad.csv", *ROLES, fails=True)


def test_the_verdict_says_what_the_log_can_and_cannot_tell(command):
    MAKE_LOG("log.csv", 30_000)
    given = "replay", "log.csv", *ROLES, "--policy", "LinUCB", "--policy"
    printed = command(*given, "LinGreedy(epsilon=1)")
    assert "LinUCB is the best of these." in printed
    assert "That is more than what the log's own policy earned" in printed
    assert "cannot tell it from LinUCB" in command(*given, "LinUCB(alpha=1.001)")
    frame = pd.read_csv("log.csv").assign(propensity=1)
    frame.to_csv("log.csv", index=False)
    assert "cannot support any of these" in command(*given, "LinTS")
    assert "nothing was saved" in command(*given, "LinTS", "--save", "best", fails=True)


def test_a_misspelt_arm_is_named(command, text):
    Path("log.csv").write_text(text.replace("news", "News", 1))
    assert "or are misspelt: 'News'." in command("replay", "log.csv", *ROLES)


def test_identifiers_are_left_out_in_the_open_and_names_stay_text(command, text):
    frame = pd.read_csv("log.csv").rename(columns={"age": '"; DROP \x1b[31m'})
    frame.assign(
        user=[f"u{at}" for at in range(3000)],
        year=2027,
        shopID=np.arange(3000) % 700,
        time=1e9 + np.arange(3000),
    ).to_csv("log.csv", index=False)
    printed = command("replay", "log.csv", *ROLES)
    assert "Left out: user (3,000 different values), shopID (700 different values), " in printed
    assert "time (a time or a row number), year (constant)." in printed
    assert 'Features: "; DROP \\x1b[31m, device.' in printed


@pytest.mark.usefixtures("text")
def test_the_saved_winner_takes_raw_rows_and_equals_a_fit_on_encoded_ones(command):
    command("replay", "log.csv", *ROLES, "--policy", "LinTS", "--save", "best")
    policy, frame = eluder.load("best"), pd.read_csv("log.csv")
    ages = (frame.age - frame.age.mean()) / frame.age.std(ddof=0)
    encoded = np.column_stack([ages, frame.device == "desktop", frame.device == "phone"])
    plain = eluder.PerArm(eluder.LinTS(3), ["film", "news", "sport"])
    plain.update_batch(frame.section, encoded, frame.click)
    row, expected = frame.iloc[0], plain.predict(encoded[:5])
    shouted = frame[:5].rename(columns=str.upper)
    for many in (
        shouted,
        pl.read_csv("log.csv")[:5],
        shouted.to_dict("records"),
        [*shouted.itertuples()],
    ):
        np.testing.assert_allclose(policy.predict(many), expected)
    for one in (row, dict(row), [row.age, row.device]):
        np.testing.assert_allclose(policy.predict(context=one), expected[0])

    policy.update("news", {"age": 30, "device": "watch"}, 1)
    policy.save("best")
    for twin in (eluder.load("best"), pickle.loads(pickle.dumps(policy))):
        assert (twin.count, twin.inputs) == (3001, policy.inputs)
        assert np.array_equal(twin.probabilities(row), policy.probabilities(row))
    for bad, message in [
        ({"age": 3}, "must have the column 'device'"),
        (["old", "x"], "'age' must be a finite"),
        (encoded[0], "must have the columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            policy.select(bad)
    with pytest.raises(ValueError, match="the inputs of other"):
        policy.merge(plain)
    assert eluder.evaluate.replay(
        policy, frame, frame.section, frame.click, logged=frame.propensity
    ).supported


DAYS = ["2026-05-01", "2026-05-02"]
MOMENTS = ["2026-05-01T09:30:00Z", "2026-05-01T17:00:00.5+02:00"]


@pytest.mark.parametrize(
    ("logged", "served"),
    [
        (DAYS, pd.to_datetime(DAYS)),
        (DAYS, np.array(DAYS, "datetime64[s]")),
        (MOMENTS, pd.to_datetime(MOMENTS, format="ISO8601", utc=True)),
        ([DAYS[0], ""], pd.to_datetime([DAYS[0], None])),
        (["0.1", "2.7"], np.float32([0.1, 2.7])),
        (["1.1", "1.10"], ["1.1", "1.10"]),
    ],
)
def test_a_category_is_known_however_the_server_has_typed_it(command, rng, logged, served):
    kinds, arms = rng.integers(2, size=(2, 2000))
    columns = {"kind": np.take(logged, kinds), "arm": arms, "reward": 1 * (kinds == arms)}
    pd.DataFrame(columns).to_csv("log.csv", index=False)
    command("replay", "log.csv", "--categorical", "kind", "--save", "best")
    for rows in (pd.DataFrame({"kind": served}), [{"kind": kind} for kind in served]):
        np.testing.assert_allclose(eluder.load("best").predict(rows), np.eye(2), atol=0.01)


def test_the_saved_winner_is_not_misled_by_what_the_logger_knew(command, rng):
    is_rich = rng.random(40_000) < 0.5
    chance_of_b = np.where(is_rich, 0.9, 0.1)
    is_b = rng.random(40_000) < chance_of_b
    columns = {
        "arm": np.where(is_b, "b", "a"),
        "propensity": np.where(is_b, chance_of_b, 1 - chance_of_b),
        "reward": 1 * (rng.random(40_000) < 0.1 + 0.25 * is_rich - 0.05 * is_b),
    }
    pd.DataFrame(columns).to_csv("log.csv", index=False)
    low, high = json.loads(command("replay", "log.csv", "--json", "--save", "best"))["fitted"][
        "interval"
    ]
    assert low < 0.225 < high
    np.testing.assert_allclose(eluder.load("best").predict({}), [0.225, 0.175], atol=0.015)


def test_a_log_that_needs_no_weights_is_fitted_without_them(command, rng):
    bandit, rows = eluder.PerArm(eluder.LinTS(1), range(3), seed=0), []
    for x in rng.uniform(-1, 1, 6000):
        arm, propensity = bandit.decide([x], explore=0.1, samples=20)
        rows.append((x, arm, propensity, (arm - 1) * x + rng.normal()))
        bandit.update(arm, [x], rows[-1][-1])
    frame = pd.DataFrame(rows, columns=["x", "arm", "propensity", "reward"])
    frame.to_csv("log.csv", index=False)
    command("replay", "log.csv", "--policy", "LinTS", "--save", "best")
    saved, plain = eluder.load("best"), eluder.PerArm(eluder.LinTS(1), range(3))
    plain.update_batch(frame.arm, saved.encode(frame), frame.reward)
    np.testing.assert_allclose(saved.theta, plain.theta)


def test_a_header_of_numbers_can_be_declared(command):
    for content, option in [
        ("0.1,0.2\n", "--header"),
        ("0,1\n", "--header"),
        ("0,1\n", "--no-header"),
    ]:
        Path("a.csv").write_text(content + MATRIX)
        found = json.loads(command("dimension", "a.csv", option, "--json"))
        assert found["functions"] == 3 + (option == "--no-header")


MATRIX = "1,0\n0,1\n0.99,0.02\n"


@pytest.mark.parametrize(
    "content",
    [
        MATRIX,
        "x,y\n" + MATRIX,
        "\ufeffActions\n\nx;y\n" + MATRIX.replace(",", ";") + ";\n",
        "name,x,y\n" + lines(MATRIX, lambda at, line: f"a{at},{line}"),
        ",0,1\n" + lines(MATRIX, lambda at, line: f"{at},{line}"),
        ",101,102\n" + lines(MATRIX, lambda at, line: f"{at},{line}"),
        ",x,y\n" + lines(MATRIX, lambda at, line: f"{at},{line}"),
    ],
)
def test_the_theory_commands(command, content):
    Path("a.csv").write_bytes(content.encode())
    bound = json.loads(command("lower-bound", "a.csv", "--theta", "1,0", "--json"))
    assert (bound["constant"], bound["allocation"][0], bound["best"]) == (
        pytest.approx(8),
        None,
        [0],
    )
    assert "c = 32 " in command("lower-bound", "a.csv", "--theta", "1,0", "--noise-sd", 2)
    found = json.loads(command("dimension", "a.csv", "--eps", 0.1, "--json"))
    assert [found[key] for key in ("functions", "actions", "lower", "exact")] == [3, 2, 2, True]
    assert "at eps = 0.1 is 2." in command("dimension", "a.csv", "--eps", 0.1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0,1\n" + MATRIX, "could be names or values"),
        ("1\n" + MATRIX, "column 2 in data row 1 must be a finite number"),
        ("1,n/a\n" + MATRIX, "got 'n/a'"),
        ("a,b\nc,d\n", "must hold numbers"),
        ("1,2,3\n", "--theta must have a number for each of the 3 columns"),
    ],
)
def test_a_bad_matrix_is_explained(command, content, message):
    Path("a.csv").write_text(content)
    assert message in command("lower-bound", "a.csv", "--theta", "1,0", fails=True)


@pytest.mark.parametrize("name", ["replay", "run", "dimension", "lower-bound"])
def test_help_has_an_example_and_json(command, name):
    shown = command(name, "--help")
    assert f"Example: eluder {name} " in shown
    assert "--json" in shown


def test_help_loads_nothing_slow(python):
    code = "import sys, eluder.cli.commands; print(*sys.modules)"
    slow = {"duckdb", "matplotlib", "jinja2", "distributed", "pandas", "eluder.sweep"}
    assert not slow & {*python(code).split()}
