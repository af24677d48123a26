"""How the `riskmin` command reads its words. None of this needs a server."""

import argparse
import shlex
import subprocess
import sys

import pytest

from riskmin import cli
from riskmin.commands import flags
from riskmin.service.schemas.spec import Spec
from tests.support.server import environment


@pytest.fixture
def exit_of(monkeypatch, capsys):
    """The status, output and errors of a command that ends before it does any work."""

    def exit_of(line):
        monkeypatch.setattr(sys, "argv", ["riskmin", *line.split()])
        with pytest.raises(SystemExit) as ending:
            cli.app()
        return ending.value.code, *capsys.readouterr()

    return exit_of


@pytest.mark.parametrize(("line", "expected"), [("--help", 0), ("", 2)])
def test_help_lists_the_commands(exit_of, line, expected):
    status, output, errors = exit_of(line)
    assert (status, errors) == (expected, "")
    assert {"serve", "worker", "train", "predict", "migrate", "compile"} <= set(output.split())


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_each_command_has_help(exit_of, name):
    status, output, _ = exit_of(f"{name} --help")
    assert status == 0 and output.startswith(f"usage: riskmin {name} ")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("trian", "'trian'"),
        ("--url", "--url"),
        ("serve --port -1", "--port"),
        ("serve --port=65536", "65535"),
        ("serve --workers many", "'many'"),
        ("serve --allow-no-key=false", "--allow-no-key"),
        ("migrate --data here", "--data here"),
        ("train", "FILE"),
        ("train absent.csv --targ y", "--targ"),
        ("train absent.csv --target", "--target"),
        ("predict id absent.csv --threshold high", "--threshold"),
    ],
)
def test_a_wrong_flag_is_one_line_and_status_2(exit_of, line, said):
    status, output, errors = exit_of(line)
    assert (status, output) == (2, "") and said in errors and errors.count("\n") == 1


@pytest.mark.parametrize(
    ("line", "spec"),
    [
        ("", {}),
        ("--kernel.coef0 -0.5 --kernel.degree=2", {"kernel": {"coef0": -0.5, "degree": 2}}),
        ("--kernel.coef0=-1e-3", {"kernel": {"coef0": -0.001}}),
        ("--name 7 --intercept False --lambda auto", {"name": "7", "intercept": False, "lambda": "auto"}),
        ('--class-weight {"a":2}', {"class_weight": {"a": 2}}),
        ("--positive 01 --threshold 0.2", {"positive": "01", "threshold": 0.2}),
        ("--threshold f1", {"threshold": "f1"}),
        ("--threshold.recall 0.9", {"threshold": {"recall": 0.9}}),
        ("--mlp.hidden 8,4", {"mlp": {"hidden": [8, 4]}}),
        ('--ignore ["a,b"]', {"ignore": ["a,b"]}),
    ],
)
def test_flags_become_a_spec(line, spec):
    parser, _ = cli.load("train")
    assert flags.given(parser.parse_args(["data.csv", *line.split()]), "spec") == spec


def imported_by(*words):
    command = [sys.executable, "-X", "importtime", "-m", "riskmin", *words]
    log = subprocess.run(command, capture_output=True, text=True, check=True, env=environment()).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_the_list_of_commands_imports_nothing_slow():
    modules = imported_by("--help")
    assert "riskmin.cli" in modules and not modules & {"riskmin.service", "pydantic", "numba", "numpy"}


@pytest.mark.parametrize("threshold", [-1e-05, {"recall": 0.8}])
def test_a_spec_written_as_flags_is_read_back(threshold):
    fields = {
        "dataset_id": "x",
        "target": "it's $y",
        "ignore": ["a,b", "-c"],
        "lambda": 1e-05,
        "positive": "1",
    }
    fields |= {
        "calibrate": True,
        "class_weight": {"a b": 2},
        "validation": {"folds": 3},
        "threshold": threshold,
    }
    spec = Spec.model_validate(fields | {"model": "boosting", "boosting": {"monotone": {"a": -1}}})
    flags.of("spec", Spec)(parser := argparse.ArgumentParser())
    read = flags.given(parser.parse_args(shlex.split(flags.written(spec))), "spec")
    assert Spec.model_validate(read | {"dataset_id": "x"}) == spec
