"""The options that several subcommands share."""

from dataclasses import fields
from enum import StrEnum
from typing import Annotated, Any

from typer import Argument, Option


class Method(StrEnum):
    cart = "cart"
    id3 = "id3"
    c45 = "c45"
    chaid = "chaid"
    lookahead = "lookahead"
    forest = "forest"
    extra_trees = "extra-trees"
    bagging = "bagging"
    adaboost = "adaboost"
    boosting = "boosting"
    stacking = "stacking"


class Format(StrEnum):
    sql = "sql"
    python = "python"
    onnx = "onnx"
    svg = "svg"
    png = "png"
    pdf = "pdf"
    dot = "dot"


class Task(StrEnum):
    classification = "classification"
    regression = "regression"


def repeated(name: str, metavar: str, help_text: str) -> Any:
    return Option(name, metavar=metavar, help=f"{help_text} Repeatable.", show_default=False)


Texts = list[str] | None
Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="CSV, TSV, Parquet, xlsx, JSON Lines or ARFF; a folder or 'parts/*.csv' for several; "
        "- for standard input.",
    ),
]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A file that `fit -o` saved.")]
TrueValues = Annotated[str | None, Option(metavar="COLUMN", help="The true values, if named otherwise.")]
AsJson = Annotated[bool, Option("--json", help="Print the results as JSON.")]
Predicted = Annotated[str, Option(metavar="COLUMN", help="The column to predict.")]
ChosenTask = Annotated[Task | None, Option(case_sensitive=False, help="Inferred from the target by default.")]
Dropped = Annotated[Texts, repeated("--drop", "COLUMN", "Don't learn from this column.")]
Kept = Annotated[Texts, repeated("--keep", "COLUMN", "Learn from it even if it looks like an id.")]
Categorical = Annotated[Texts, repeated("--categorical", "COLUMN", "Take its values as levels.")]
Numeric = Annotated[Texts, repeated("--numeric", "COLUMN", "Take it as numbers, even if written like 007.")]
KeptCase = Annotated[Texts, repeated("--keep-case", "COLUMN", "Its levels differ by letter case.")]
Weight = Annotated[str | None, Option(metavar="COLUMN", help="Each row's sampling weight.")]
Frequency = Annotated[str | None, Option(metavar="COLUMN", help="How many cases each row stands for.")]
Group = Annotated[str | None, Option(metavar="COLUMN", help="Hold out rows that share its value together.")]
NoGroup = Annotated[bool, Option("--no-group", help="Don't group by an id that repeats.")]
Time = Annotated[str | None, Option(metavar="COLUMN", help="Score on later rows than those trained on.")]
TreeNumber = Annotated[int | None, Option(metavar="N", help="This tree of an ensemble, from 0.")]
TestFile = Annotated[str | None, Option(metavar="FILE", help="Score on this table instead of on folds.")]
Positive = Annotated[
    str | None, Option(metavar="CLASS", help="The event; by default yes, or the rarer class.")
]
Threshold = Annotated[str | None, Option(metavar="P", help="Predict the event from this probability up.")]
Cost = Annotated[Texts, repeated("--cost", "ACTUAL[:PREDICTED]=COST", "A mistake's cost; others cost 1.")]
CostTable = Annotated[str | None, Option(metavar="FILE", help="A table of costs, actual by predicted.")]

# A command's arguments by name, from which the next two take their own.
Given = dict[str, Any]


def roles_in(given: Given) -> Any:
    from splitwood.cli.roles import Roles

    chosen = {field.name: given[field.name] for field in fields(Roles)}
    return Roles(**{name: value for name, value in chosen.items() if value is not None})


def deciding_in(given: Given) -> Any:
    from splitwood.cli.decisions import read_deciding
    from splitwood.cli.paths import check_output

    if given["costs"] and given["output"] != "-":
        check_output(given["output"], given["costs"])
    return read_deciding(
        given["positive"], given["threshold"], given["cost"] or (), given["costs"], given["reading"]
    )
