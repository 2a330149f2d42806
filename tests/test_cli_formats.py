"""What the readers make of each format, spelling and fault, against what was written."""

import gzip
import json
import os
import signal
import sys
import tempfile
import threading
from pathlib import Path

import duckdb
import eluder
import numpy as np
import pandas as pd
import pytest

QUICK = "--policy", "LinUCB"


@pytest.fixture
def frame(rng):
    arms, rewards = rng.integers(2, size=(2, 400))
    columns = {"price": rng.integers(500, 3000, 400), "town": rng.choice(["Köln", "Zone €"], 400)}
    return pd.DataFrame(columns | {"arm": arms, "reward": rewards})


@pytest.fixture
def replay(command):
    return lambda *given: json.loads(command("replay", *given, *QUICK, "--json"))


@pytest.fixture
def clean(replay, frame):
    frame.to_csv("clean.csv", index=False)
    return replay("clean.csv")


@pytest.fixture
def matrix(command, monkeypatch):
    """Return a function that gives the numbers which `eluder dimension` reads from some text."""
    seen, solve = [], eluder.theory.eluder_dimension

    def spy(table, *arguments, **keywords):
        seen.append(table.tolist())
        return solve(table, *arguments, **keywords)

    def read(text, *options, path="a.txt"):
        if text is not None:
            Path(path).write_bytes(text.encode())
        command("dimension", path, *options)
        return seen.pop()

    monkeypatch.setattr(eluder.theory, "eluder_dimension", spy)
    return read


def test_labels_with_one_hash_stay_apart(replay, rng):
    names = ["cohort_1_group_1", "cohort_2_group_1", "cohort_5_group_4"]
    segments, arms = rng.choice(names, (2, 900))
    frame = pd.DataFrame({"segment": segments, "arm": arms, "reward": 1 * (segments == arms)})
    frame.to_csv("log.csv", index=False)
    replay("log.csv", "--save", "best")
    predicted = eluder.load("best").predict(pd.DataFrame({"segment": names}))
    np.testing.assert_allclose(predicted, np.eye(3), atol=0.02)


@pytest.mark.parametrize("separator", [",", "\t", "  "])
@pytest.mark.parametrize(("rows", "at"), [(30, 10), (30, 29), (25_000, 21_000)])
def test_an_unclosed_quote_is_named(command, separator, rows, at):
    lines = [f"{row % 2},{row % 3},tv" for row in range(rows)]
    lines[at] = '0,1,"Big sale'
    Path("log.csv").write_text("\n".join(["arm,reward,query", *lines]).replace(",", separator))
    assert f"line {at + 2:,} starts with a quote" in command("replay", "log.csv", fails=True)


def test_an_unclosed_quote_is_named_though_a_later_one_closes_it(command):
    lines = [f"{row % 2},{row % 3},tv" for row in range(30)]
    lines[10], lines[20] = '0,1,"Big sale', '0,1,tv 55"'
    Path("log.csv").write_text("\n".join(["arm,reward,query", *lines]))
    assert "data row 11 starts with a quote" in command("replay", "log.csv", fails=True)


@pytest.mark.parametrize("separator", [",", ";", " "])
def test_cells_may_be_empty_or_hold_quotes_separators_and_line_ends(replay, frame, rng, separator):
    towns = ["", '55" tv', "a, b; c", "one, two\nthree\nfour, five, six"]
    frame.assign(town=rng.choice(towns, 400)).to_csv("log.csv", sep=separator, index=False)
    assert replay("log.csv", "--save", "best")["rows"] == 400
    assert eluder.load("best").inputs[1].levels == towns


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-8-sig"])
def test_an_encoding_can_be_named(replay, frame, clean, encoding):
    frame.to_csv("log.csv.gz", index=False, sep=":", encoding=encoding)
    given = "--encoding", encoding, "--separator", ":", "--save", "best"
    assert replay("log.csv.gz", *given) == clean
    assert eluder.load("best").inputs[1].levels == ["köln", "zone €"]


@pytest.mark.parametrize("option", ["--encoding", "--separator"])
def test_a_senseless_option_is_named(command, option):
    assert f"{option} must be" in command("dimension", "a.csv", option, "nonsense", fails=True)


def test_json_gives_the_same_result(replay, frame, clean):
    frame.to_json("log.jsonl", orient="records", lines=True)
    frame.to_json("log.json", orient="records", indent=2)
    Path("log.gz").write_bytes(gzip.compress(Path("log.jsonl").read_bytes()))
    assert [replay(name) for name in ("log.jsonl", "log.json", "log.gz")] == [clean] * 3


def test_json_keeps_its_text_its_late_keys_and_its_nested_ones(command, replay, rng):
    rows = [
        {"user": {"slot": f"1{slot}:30"}, "arm": arm, "reward": bool(reward)}
        for slot, arm, reward in rng.integers(2, size=(25_000, 3)).tolist()
    ]
    rows[-1]["late"] = "x"
    Path("log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    replay("log.jsonl", "--save", "best")
    inputs = [(column.name, column.levels) for column in eluder.load("best").inputs]
    assert inputs == [("user.slot", ["10:30", "11:30"]), ("late", ["", "x"])]
    Path("log.jsonl").write_text(Path("log.jsonl").read_text()[:-9])
    assert "Malformed JSON" in command("replay", "log.jsonl", fails=True)


def test_a_folder_of_parquet_is_read_in_order(replay, frame, clean):
    (folder := Path("run=1", "log")).mkdir(parents=True)
    for part in range(20):
        frame[20 * part : 20 * part + 20].to_parquet(folder / f"part.{part}.parquet")
    (folder / "_SUCCESS").touch()
    frame.to_parquet(folder / ".unfinished.parquet")
    assert replay(folder) == clean
    ordered = frame.sort_values("town", kind="stable")
    ordered = ordered[["price", "arm", "reward", "town"]].reset_index(drop=True)
    ordered.to_csv("ordered.csv", index=False)
    ordered.to_parquet("run=1/towns", partition_cols=["town"])
    assert replay("run=1/towns") == replay("ordered.csv")


def test_the_index_of_pandas_is_no_feature(replay, matrix, frame, clean, rng):
    shuffled = frame.set_index(rng.permutation(400))
    shuffled.to_parquet("log.parquet")
    assert replay("log.parquet") == clean
    shuffled.rename_axis("visit").set_index("arm", append=True).to_parquet("log.parquet")
    assert replay("log.parquet") == clean | {"left_out": {"visit": "the index"}}
    assert replay("log.parquet", "--features", "visit")["features"] == ["visit"]
    for index in ([7, 3, 9], pd.Index([7, 3, 9], name="item"), ["a", "b", "c"]):
        pd.DataFrame(ACTIONS, index, ["x", "y"]).to_parquet("a.parquet")
        assert matrix(None, path="a.parquet") == ACTIONS


def test_a_header_with_an_index_is_found_though_no_name_fits(command, frame):
    frame.to_csv("log.csv")
    error = command("replay", "log.csv", "--arm", "item", "--reward", "click", fails=True)
    assert "has no column 'click': its columns are 'price', 'town'" in error


def test_a_point_that_may_mark_thousands_is_read_as_the_user_says(command, replay, frame, clean):
    prices = [f"{price:,}" for price in frame.price]
    frame.assign(price=prices).to_csv("english.csv", index=False)
    assert replay("english.csv", "--decimal-point") == clean
    prices = [price.replace(",", ".") for price in prices]
    frame.assign(price=prices).to_csv("german.csv", index=False, sep=";")
    assert replay("german.csv", "--decimal-comma") == clean
    doubt = f"row 1 is '{prices[0]}', which could be {frame.price[0]} or {frame.price[0] / 1000}"
    assert doubt in command("replay", "german.csv", fails=True)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1.650;959\n-1.234.567,5;0,5\n", ["--decimal-comma"], [[1650, 959], [-1234567.5, 0.5]]),
        ("1\u00a0650,5;−2\n", ["--decimal-comma"], [[1650.5, -2]]),
        ("1,5\n2,5\n", ["--decimal-comma"], [[1.5], [2.5]]),
        ("1,5 2\n3,5 4,5\n", ["--decimal-comma"], [[1.5, 2], [3.5, 4.5]]),
        ("1.650;1\n959;2\n", ["--decimal-point"], [[1.65, 1], [959, 2]]),
        ("1.414,1\n2,−1\n", [], [[1.414, 1], [2, -1]]),
        ("1.650;0.5\n2.125;1\n", [], [[1.65, 0.5], [2.125, 1]]),
        ("1.650,1\n959,2\n0.125,3\n", [], [[1.65, 1], [959, 2], [0.125, 3]]),
    ],
)
def test_numbers_as_people_spell_them(matrix, text, options, expected):
    assert matrix(text, *options) == expected


ACTIONS = [[1, 0], [0, -1], [0.99, 0.02]]
NAMED = "a,1,0\nb,0,-1\nc,0.99,0.02\n"


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"fmt": "%8.3f"},
        {"header": "x y"},
        {"header": "x,y", "delimiter": ","},
        {"header": "3 2"},
        {"header": "Made on 4 May, by a script\nx y"},
    ],
    ids=str,
)
def test_what_numpy_saves_is_read(matrix, keywords):
    np.savetxt("a.txt", ACTIONS, **keywords)
    assert matrix(None) == ACTIONS


def test_numpy_may_save_a_log(replay, frame):
    frame.drop(columns="town").to_csv("log.csv", index=False)
    for mark in " ,":
        names = ["price", "arm", "reward"]
        np.savetxt("log.txt", frame[names], header=mark.join(names), delimiter=mark)
        assert replay("log.txt") == replay("log.csv")


@pytest.mark.parametrize(
    "text",
    [
        "Actions in May\n" + NAMED,
        "Actions for the May test\nx y\n1 0\n0 -1\n0.99 0.02\n",
        '"x" "y"\n"1" 1 0\n"2" 0 -1\n"3" 0.99 0.02\n',
        pd.DataFrame(ACTIONS, columns=["x", "y"]).to_string(),
        ",Unnamed: 0,x,y\n0,0,1,0\n1,1,0,-1\n2,2,0.99,0.02\n",
        "x,y,name\n1,0,a\n0,-1,b\n0.99,0.02,c\n",
    ],
)
def test_row_names_and_titles_are_no_numbers(matrix, text):
    assert matrix(text) == ACTIONS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *(
            (f"{header}{row}\n{NAMED}", "in data row 1 must be a finite number")
            for header in ("name,x,y\n", "")
            for row in ("z,1,", "z,,1", "z,,", "z,n/a,n/a", "z,1,oops")
        ),
        (",1\n0,1\n0.99,0.02\n", "column 1 in data row 1 must be a finite number"),
        (NAMED + "Total,1.99,-0.98\n", "row 4 is 'Total'"),
        ("1.650,1\n959,2\n", "could be 1650 or 1.65"),
        ("1.650;1\n2.125;2\n", "could be 1650 or 1.65"),
        ("959,1\n" * 3000 + "1.000,2\n", "row 3,001 is '1.000', which could be 1000 or 1"),
    ],
    ids=lambda value: value[:20],
)
def test_a_matrix_loses_no_row_and_hides_no_doubt(command, text, message):
    Path("a.csv").write_text(text)
    assert message in command("lower-bound", "a.csv", "--theta", "1,0", fails=True)


def test_the_copy_of_a_file_is_removed(matrix, monkeypatch, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert matrix(NAMED) == ACTIONS
    assert os.listdir(scratch) == []


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_during_a_read_ends_quietly(command, monkeypatch):
    connect = duckdb.connect

    class Endless:
        """A database that is interrupted in the middle of a query."""

        def __init__(self, **keywords):
            self.database = connect(**keywords)

        def execute(self, query, *parameters):
            if query.startswith("CREATE TABLE"):
                threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
                query, parameters = "SELECT sum(hash(range)) FROM range(10_000_000_000)", ()
            return self.database.execute(query, *parameters)

    monkeypatch.setattr(duckdb, "connect", Endless)
    Path("a.csv").write_text(NAMED)
    assert command("dimension", "a.csv", fails=True) == ""
