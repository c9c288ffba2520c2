"""The options that several subcommands share."""

from collections.abc import Callable
from enum import StrEnum
from typing import Any, TypeAlias

import click

from splitwood.methods import METHODS

Decorator: TypeAlias = Callable[[Callable[..., None]], Callable[..., None]]


class Format(StrEnum):
    sql = "sql"
    python = "python"
    onnx = "onnx"
    svg = "svg"
    png = "png"
    pdf = "pdf"
    dot = "dot"


def value(names: str, metavar: str, help_text: str, **settings: Any) -> Decorator:
    """Declare an option. `names` holds its flags, then its parameter's name if that differs."""
    return click.option(*names.split(), metavar=metavar, help=help_text, show_default=True, **settings)


def repeated(names: str, metavar: str, help_text: str) -> Decorator:
    return value(names, metavar, f"{help_text} Repeatable.", multiple=True)


def flag(names: str, help_text: str) -> Decorator:
    return click.option(*names.split(), is_flag=True, help=help_text)


def choice(names: str, choices: Any, help_text: str) -> Decorator:
    return click.option(*names.split(), type=click.Choice(choices, case_sensitive=False), help=help_text)


def output(metavar: str, help_text: str, required: bool = False) -> Decorator:
    return value("--output -o", metavar, help_text, required=required)


def interval(help_text: str) -> Decorator:
    return value("--interval", "COVERAGE", help_text, type=float)


def together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


METHOD_NAMES = f"[{'|'.join(METHODS)}]"
data = click.argument(
    "data",
    help="CSV, TSV, Parquet, xlsx, JSON Lines or ARFF; a folder or 'parts/*.csv' for several; "
    "- for standard input.",
)
model_file = click.argument("model", help="A file that `fit -o` saved.")
predicted = value("--target", "COLUMN", "The column to predict.", required=True)
true_values = value("--target", "COLUMN", "The true values, if named otherwise.")
as_json = flag("--json as_json", "Print the results as JSON.")
weight = value("--weight", "COLUMN", "Each row's sampling weight.")
frequency = value("--frequency", "COLUMN", "How many cases each row stands for.")
exposure = value("--exposure", "COLUMN", "Each row's exposure, if not named as in training.")
offset = value("--offset", "COLUMN", "Each row's offset, if not named as in training.")
settings = repeated("--set settings", "NAME=VALUE", "A parameter, such as max_depth=3.")
tree_number = value("--tree", "N", "This tree of an ensemble, from 0.", type=int)
training = together(
    choice("--task", ["classification", "regression"], "Inferred from the target by default."),
    repeated("--drop", "COLUMN", "Don't learn from this column."),
    repeated("--keep", "COLUMN", "Learn from it even if it looks like an id."),
    repeated("--categorical", "COLUMN", "Take its values as categories."),
    repeated("--numeric", "COLUMN", "Take it as numbers, even if written like 007."),
    repeated("--keep-case", "COLUMN", "Its categories differ by letter case."),
    weight,
    frequency,
    value("--exposure", "COLUMN", "The time or size at risk. The target is a total over it."),
    value("--offset", "COLUMN", "A known part of each row's raw score, for boosting."),
    value("--group", "COLUMN", "Hold out rows that share its value together."),
    flag("--no-group", "Don't group by an id that repeats."),
    value("--time", "COLUMN", "Score on later rows than those trained on."),
    value("--test", "FILE", "Score on this table instead of on folds."),
)
decision = together(
    value("--positive", "CLASS", "The event; by default yes, or the rarer class."),
    value("--threshold", "P", "Predict the event from this probability up."),
    repeated("--cost", "ACTUAL[:PREDICTED]=COST", "A mistake's cost; others cost 1."),
    value("--costs", "FILE", "A table of costs, actual by predicted."),
)
naming = together(
    value("--title", "TEXT", "A title to put at the top."),
    repeated("--feature-name feature_names", "COLUMN=NAME", "Show a column by this name."),
    repeated("--class-name class_names", "CLASS=NAME", "Show a class by this name."),
)
