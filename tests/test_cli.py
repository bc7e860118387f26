import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fastknn as fk
from fastknn.cli import main

FILES = {
    "train.csv": "up,0,1,0,0\nup,0,0,1,0\ndown,0,-1,0,0\ndown,0,0,-1,0\n",
    "test.csv": "up,0,0,0,1,0\ndown,0,-2,0,0,0\nflat,0,0,0,0,0\n",
    "gap.csv": "up,0,?,1,0\n",
    "numbers.csv": "1,0,1,0\n2,0,-1,0\n",
    "mixed.csv": "1,0,1,0\nother,0,-1,0\n",
    "broken.csv": "up,0,1,0\nup,0,x,0\n",
    "composed.csv": "caf\u00e9,0,1,0\n",
    "decomposed.csv": "cafe\u0301,0,1,0\n",
    "last.csv": "0.5,1,0,up\n0.25,-1,0,down\n",
    "bare.csv": "0,-1,0,0\n0,0,2,0\n",
    "bare.ts": "@classLabel false\n@data\n0,-1,0\n",
    "targets.ts": "@targetLabel true\n@data\n0,1,0:0.5\n",
    "long.csv": "who,at,ax,ay,move\n1,0,0,5,up\n1,1,1,6,up\n2,0,5,0,down\n2,1,6,1,down\n",
    "swapped.csv": "ay,ax,at,who,move\n5,0,0,1,up\n6,1,1,1,up\n",
    "other.csv": "who,at,ax,az,move\n1,0,0,5,up\n1,1,1,6,up\n",
    "down.csv": "time,s1,s2\n0,0.5,0.6\n1,0.7,0.8\n",
    "dose.csv": "label,dose,t 0,t 1\nup,5,1,2\n",
    "grades.csv": "t0,t1,target\n0,1,1.50\n0,2,1.50\n5,5,2.5\n5,6,2.5\n",
    "grade.csv": "t0,t1,target\n0,1,1.50\n",
    "prices.csv": "t0,t1,target\n0,1,1.5\n0,2,2.25\n",
    "channels.ts": "@classLabel true up\n@data\n0,1,0:1,1,1:up\n",
}


@pytest.fixture
def classify(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text, "utf-8")

    def run(*arguments):
        try:
            status = main(["classify", *map(str, arguments)])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_demo_prints_accuracy_and_time_beside_scikit_learn(capsys):
    assert main(["demo"]) == 0
    rows = re.findall(r"  (\S.*?) +([\d.]+)% +[\d.]+ ms +[\d.]+ s", capsys.readouterr().out)
    ours, theirs = ([float(p) for name, p in rows if name.startswith(own)] for own in ("fastknn", "scikit"))
    assert len(ours) == 3 and ours[:2] == pytest.approx(theirs[:2], abs=0.3)
    assert ours[2] > theirs[2]  # DTW against the Euclidean distance


def test_the_package_runs_as_a_module():
    done = subprocess.run([sys.executable, "-m", "fastknn", "--version"], capture_output=True, text=True)
    assert done.stdout == f"fastknn {fk.__version__}\n"


def test_classify_reports_and_writes_predictions(classify):
    status, out, err = classify("train.csv", "test.csv", "--window", "learn", "--output", "out.txt")
    lines = out.splitlines()
    assert (status, err) == (0, "")
    assert lines[:2] == ["Learned window: 1%", "Error rate: 0.3333 (1 of 3 wrong)"]
    assert lines[3:7] == [
        "      down flat   up",
        " down    1    0    0",
        " flat    0    0    1",
        "   up    0    0    1",
    ]
    assert lines[7] == "Classes that train.csv lacks, which count as wrong: 'flat'"
    assert re.match(r"Time: [\d.]+ s", lines[8])
    assert Path("out.txt").read_text() == "up\ndown\nup\n"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("train.csv gap.csv --missing interpolate", "0 of 1 wrong"),
        ("composed.csv decomposed.csv", "0 of 1 wrong"),
        ("numbers.csv mixed.csv", "1 of 2 wrong"),
        ("train.csv train.csv -k 4 --jobs 1", "2 of 4 wrong"),
        ("last.csv last.csv --labels last", "0 of 2 wrong"),
        ("train.csv bare.ts --output out.txt", "Time: "),
        ("last.csv bare.ts --labels last --output out.txt", "Time: "),
        ("long.csv swapped.csv --id who --time at --labels move", "0 of 1 wrong"),
        ("long.csv other.csv --id who --time at --labels move --channels ax", "0 of 1 wrong"),
        ("down.csv down.csv --time time --labels header", "0 of 2 wrong"),
        ("composed.csv composed.csv --encoding cp1252", "caf\u00c3\u00a9"),
        ("grades.csv grade.csv", "0 of 1 wrong"),
    ],
)
def test_classify_options(classify, arguments, expected):
    status, out, _ = classify(*arguments.split())
    assert status == 0 and expected in out


@pytest.mark.parametrize(
    ("options", "wrong"),
    [("--band 0", 25), ("--window 4%", 3), ("--window 0.04", 3), ("--window 1.0", 15), ("", 15)],
)
def test_classify_reproduces_the_archive(classify, data_folder, options, wrong):
    files = [data_folder / f"ucr/BME/BME_{part}.tsv" for part in ("TRAIN", "TEST")]
    assert f"({wrong} of 150 wrong)" in classify(*files, "--normalize", *options.split())[1]


def test_epilepsy_as_a_shuffled_long_table(classify, data_folder):
    files = [data_folder / f"uea/Epilepsy/Epilepsy_{part}.ts" for part in ("TRAIN", "TEST")]
    for path in files:
        X, y = fk.load_series(path)
        rows = [
            f"{y[i]},{t},{','.join(map(repr, sample))},s{i}\n"
            for i, series in enumerate(X)
            for t, sample in enumerate(series.T.tolist())
        ]
        random.Random(0).shuffle(rows)
        Path(f"{path.stem}.csv").write_text("activity,t,ax,ay,az,subject\n" + "".join(rows))
    tables = ["Epilepsy_TRAIN.csv", "Epilepsy_TEST.csv"]
    named = ["--id", "subject", "--time", "t", "--labels", "activity"]
    expected, *found = (classify(*given)[1].partition("Time")[0] for given in (files, tables, tables + named))
    assert "(5 of 138 wrong)" in expected and found == [expected, expected]


def test_delimited_series_without_labels_are_classified(classify):
    status, out, _ = classify("train.csv", "bare.csv", "--unlabelled", "--output", "out.txt")
    assert status == 0 and "Error rate" not in out
    assert Path("out.txt").read_text() == "down\nup\n"


@pytest.mark.parametrize(
    ("arguments", "files"),
    [
        ("train.csv test.csv --window learn --normalize", ["alignment", "neighbors", "window"]),
        ("numbers.csv mixed.csv --band 1", ["alignment", "neighbors"]),
        ("channels.ts channels.ts", ["alignment", "neighbors"]),
        ("train.csv bare.ts --output out.txt", ["alignment", "neighbors"]),
    ],
)
def test_classify_saves_pictures(classify, arguments, files):
    status, out, _ = classify(*arguments.split(), "--plots", "new/folder")
    saved = sorted(Path("new/folder").iterdir())
    assert status == 0 and [path.stem for path in saved] == files
    assert all(path.read_bytes().startswith(b"\x89PNG") and str(path) in out for path in saved)


def test_pictures_without_matplotlib_fail_before_the_work(classify):
    hidden = "import sys; sys.modules['matplotlib'] = None; from fastknn.cli import main; sys.exit(main())"
    arguments = ["classify", "train.csv", "test.csv", "--plots", "folder"]
    done = subprocess.run([sys.executable, "-c", hidden, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.count("\n") == 1 and "pip install '.[plot]'" in done.stderr


def test_a_label_that_the_terminal_cannot_show_is_escaped(classify):
    sys.stdout.reconfigure(encoding="ascii")
    assert "caf\\xe9" in classify("composed.csv", "composed.csv")[1]


def test_progress_shows_on_a_terminal(classify, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "100%" in classify("train.csv", "test.csv")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train.csv", "required: TEST"),
        ("train.csv absent.csv", "absent.csv"),
        ("train.csv broken.csv", "broken.csv, line 2"),
        ("train.csv gap.csv", "gap.csv: .*position 1.*--missing interpolate"),
        ("train.csv channels.ts", "channels.ts: .*2 channels"),
        ("last.csv last.csv", "last.csv, line 1: .*--labels last or --unlabelled"),
        ("bare.ts test.csv", "bare.ts has no labels"),
        ("train.csv bare.ts", "pass --output"),
        ("targets.ts test.csv", "regression targets"),
        ("prices.csv prices.csv", "regression targets"),
        ("down.csv down.csv", "run down the columns.*pass --time time to.*--id NAME and --time time"),
        ("dose.csv dose.csv", "pass --channels 't 0..t 1' to leave it out"),
        ("long.csv other.csv --id who --time at --labels move", "other.csv has the channels .*'az'"),
        ("channels.ts channels.ts --id who", "leave out --id$"),
        ("train.csv bare.ts --unlabelled", "leave out --unlabelled"),
        ("train.csv test.csv -k 5", "only 4 series"),
        ("train.csv test.csv -k 0", "1 or more"),
        ("train.csv test.csv --window 5", "use --band"),
        ("train.csv test.csv --window 1", "use --band"),
        ("train.csv test.csv --window 0.1 --band 2", "not allowed with"),
        ("train.csv test.csv --output ./train.csv", "would overwrite"),
        ("train.csv test.csv --output absent/out.txt", "not a folder"),
    ],
)
def test_bad_input_is_one_line_and_a_failure(classify, arguments, message):
    status, out, err = classify(*arguments.split())
    assert status and not out
    assert err.count("\n") == 1 and re.search(message, err)


@pytest.mark.parametrize("order", [1, -1])
def test_a_text_label_in_one_file_leaves_the_numbers_equal(tmp_path, capsys, order):
    paths = tmp_path / "numbers.csv", tmp_path / "mixed.csv"
    for path, label in zip(paths, "2x", strict=True):
        path.write_text(f"1.0,0,1,2\n{label},2,1,0\n")
    assert main(["classify", *map(str, paths[::order])]) == 0
    assert "(1 of 2 wrong)" in capsys.readouterr().out
