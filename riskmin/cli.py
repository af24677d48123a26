"""The `riskmin` command. It imports only the subcommand that was asked for, so that `--help` is quick."""

import argparse
import io
import os
import sys
from importlib import import_module
from typing import Any, NoReturn

from riskmin.commands import Command, loading_libraries

# To add a command, add a line here, and a function `NAME_command` to a module in `_MODULES`.
COMMANDS = {
    "serve": "Run the API and local workers, after bringing the database up to date.",
    "worker": "Run one worker, on any machine that reaches the database, the broker and the storage.",
    "train": "Upload a file to a server, train on it, and describe the model. Ctrl-C cancels the job.",
    "predict": "Write a model's predictions for a file as CSV, the label first.",
    "evaluate": "Compare a model's answers with a file's labels.",
    "compare": "Say whether models are better than the first, on a file's rows that none was trained on.",
    "coefficients": "List a linear model's largest weights.",
    "effects": "Show what each column adds to a model's score. With a file, its partial dependence there.",
    "odds-ratios": "List a logistic regression's odds ratios, with their intervals and p-values.",
    "importances": "Rank a model's columns by how much shuffling each in a file harms it.",
    "levels": "List the levels of a model's categories.",
    "curves": "List what each threshold gave on a model's held-out rows.",
    "held-out": "List a model's held-out rows with their predictions, or the likeliest wrong labels.",
    "drift": "Show how far a file's columns have moved from a model's training data.",
    "report": "Save a page for a reviewer: a model's data, figures, effects and proof, in HTML.",
    "alias": "Point a name to a model, roll it back, show its history, or have it keep a log.",
    "log": "List the rows that an alias has logged, newest first, or erase them.",
    "outcomes": "Label an alias's logged rows, from a file of ids and labels.",
    "monitor": "Show an alias's volume, drift and error rate by period, from its log.",
    "retrain": "Train an alias's next model, and compare it with the live one. Exit status 3: look at it.",
    "export": "Save a model as a bundle, which needs no server, or as an ONNX graph.",
    "import": "Store a bundle on a server, as a new model.",
    "list": "List the server's models, jobs, datasets or aliases, newest first.",
    "delete": "Delete models, jobs, datasets or aliases.",
    "rows": "Show a stored dataset's first rows, as the server read them.",
    "labels": "List a stored dataset's labels, and how many rows have each.",
    "retype": "Store a table again, with other column types or missing values.",
    "dataset": "Join stored datasets into one, or make one from an alias's log.",
    "encoders": "List this machine's pretrained encoders, or install one.",
    "migrate": "Bring the database's tables up to date.",
    "compile": "Compile every solver kernel into the cache, so that no job waits for the compiler.",
}
_MODULES = {
    "server": ("serve", "worker", "migrate", "compile"),
    "encoders": ("encoders",),
    "train": ("train", "retrain"),
    "scoring": ("predict", "evaluate", "effects", "importances", "drift", "report"),
    "models": ("coefficients", "levels", "curves", "held-out", "alias", "export", "import"),
    "log": ("log", "outcomes"),
    "comparisons": ("compare",),
    "monitor": ("monitor",),
    "odds_ratios": ("odds-ratios",),
    "datasets": ("rows", "labels", "retype", "dataset"),
    "inventory": ("list", "delete"),
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None = None, **options: Any) -> None:
        # An abbreviation in somebody's script would stop working when a similar flag is added.
        super().__init__(prog=prog, description=description, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See --help.\n")


def app() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe's code page lacks ε and most scripts
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        parser, command = load(_chosen_command(sys.argv[1:2]))
        command.run(parser.parse_args(sys.argv[2:]))
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # the reader has gone, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too
        sys.exit(1)


def load(name: str) -> tuple[argparse.ArgumentParser, Command]:
    module = next(module for module, names in _MODULES.items() if name in names)
    with loading_libraries():
        command = getattr(import_module(f"riskmin.commands.{module}"), f"{name}_command".replace("-", "_"))
    parser = _Parser(f"riskmin {name}", COMMANDS[name])
    for add_flags in command.flags:
        add_flags(parser)
    return parser, command


def _chosen_command(words: list[str]) -> str:
    parser = _Parser(
        "riskmin", "Train classifiers by empirical risk minimisation, with a proof of optimality."
    )
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    if not (name := parser.parse_args(words).command):
        parser.print_help()
        parser.exit(2)
    return name
