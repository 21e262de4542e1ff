"""How the command behaves as a process, and in a terminal."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

RSM = [sys.executable, "-m", "rsm"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.mark.parametrize("line", ["design full-factorial -k 2", "--help"])
def test_a_closed_pipe_is_quiet(line):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*RSM, *line.split()], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert done.stderr == b""


def test_messages_stay_out_of_the_data_when_standard_error_is_closed():
    line = [*RSM, "design", "full-factorial", "-k", "1"]
    done = subprocess.run(line, stdout=subprocess.PIPE, preexec_fn=lambda: os.close(2))
    assert done.stdout == b"x1\n-1\n1\n"


def test_bytes_that_are_not_text_are_refused(refused):
    assert "not valid text" in refused("design simplex -o runs.csv -f a -f", "\udcb5=1:2")


def test_ctrl_c_ends_with_one_word():
    os.mkfifo("waits.toml")
    with (
        subprocess.Popen(
            [*RSM, "design", "simplex", "--config", "waits.toml"],
            # A job that was started in the background ignores the signal, as would its children.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **PIPES,
        ) as process,
        Path("waits.toml").open("w"),  # returns once the command is reading
    ):
        process.send_signal(signal.SIGINT)
        assert process.communicate() == (b"", b"Interrupted.\n")
    assert process.returncode == 130


def test_a_design_is_utf_8_in_any_locale_and_pipes_into_evaluate():
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    line = ["design", "full-factorial", "-f", "µ=1:2", "-f", "b", "--coded"]
    design = subprocess.run([*RSM, *line], env=ascii_only, check=True, **PIPES).stdout
    assert design.decode().startswith("µ,b\n")
    done = subprocess.run([*RSM, "evaluate", "-", "--json"], input=design, check=True, **PIPES)
    assert json.loads(done.stdout)["efficiency"]["D"] == pytest.approx(100)


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", "numpy"),
        ("design full-factorial -k 3", "pandas scipy pydoe rich numpy.random"),
        ("design central-composite -k 3 -o runs.xlsx", "pandas scipy pydoe rich"),
        (
            "analyze data.csv -r yield -f time -f temp --block block",
            "scipy.stats scipy.optimize matplotlib numba openpyxl pydoe rich",
        ),
    ],
)
def test_a_command_imports_only_what_it_needs(line, unwanted):
    script = "import sys, rsm.cli.app; assert not rsm.cli.app.main(); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, *line.split()], check=True, **PIPES)
    assert not set(unwanted.split()) & set(done.stdout.decode().splitlines()[-1].split())


def test_adding_classical_runs_loads_no_estimator(run):
    run("design fractional-factorial -k 3 --runs 4 -r y -o runs.csv")
    test_a_command_imports_only_what_it_needs("augment foldover runs.csv --save", "scipy")


@pytest.mark.parametrize("name", ["[mg/L]", "[/bold]", ":smile:", "=1+1", "None", "[1]", "$a$"])
def test_a_name_is_shown_as_typed_and_reads_back(run, refused, fill, name):
    run("design full-factorial --levels 5 -o runs.csv -r y -f", f"{name}=1:2")
    fill("runs.csv", y=[1.0, 2.5, 2.0, 4.5, 3.0])
    assert f"\n{name}^2 " in run("analyze runs.csv").out
    assert name in refused("design simplex -k 2", name)


def test_a_terminal_is_sent_no_control_characters(run, refused, monkeypatch):
    name = "\x1b[2Ja"
    line = "design full-factorial -f", f"{name}=1:2"
    assert run(*line).out.startswith(name)  # a script gets the name itself
    assert run(*line, "--json").json["factors"][0]["name"] == name
    assert "\x1b" not in refused("analyze", name) + refused("design simplex", name)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run(*line).out.startswith("\\x1b[2Ja")
