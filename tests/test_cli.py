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
