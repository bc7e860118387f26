import re
import subprocess
import sys

import fastknn as fk
from fastknn.cli import main


def test_demo_prints_accuracy_and_time_beside_scikit_learn(capsys):
    assert main(["demo"]) == 0
    rows = dict(re.findall(r"  (\S.*?) +([\d.]+)% +[\d.]+ ms +[\d.]+ s", capsys.readouterr().out))
    assert float(rows["fastknn"]) > 97
    assert abs(float(rows["fastknn"]) - float(rows["scikit-learn"])) < 0.3


def test_the_package_runs_as_a_module():
    done = subprocess.run([sys.executable, "-m", "fastknn", "--version"], capture_output=True, text=True)
    assert done.stdout == f"fastknn {fk.__version__}\n"
