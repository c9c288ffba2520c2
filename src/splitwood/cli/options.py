"""The options that several subcommands share."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Argument, Option

from splitwood.methods import METHODS


class Format(StrEnum):
    sql = "sql"
    python = "python"
    onnx = "onnx"
    svg = "svg"
    png = "png"
    pdf = "pdf"
    dot = "dot"


class Size(StrEnum):
    readable = "readable"
    best = "best"


class Task(StrEnum):
    classification = "classification"
    regression = "regression"


def repeated(name: str, metavar: str, help_text: str) -> Any:
    return Option(name, metavar=metavar, help=f"{help_text} Repeatable.", show_default=False)


METHOD_NAMES = f"[{'|'.join(METHODS)}]"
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
Categorical = Annotated[Texts, repeated("--categorical", "COLUMN", "Take its values as categories.")]
Numeric = Annotated[Texts, repeated("--numeric", "COLUMN", "Take it as numbers, even if written like 007.")]
KeptCase = Annotated[Texts, repeated("--keep-case", "COLUMN", "Its categories differ by letter case.")]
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
Title = Annotated[str | None, Option(metavar="TEXT", help="A title to put at the top.")]
FeatureNames = Annotated[Texts, repeated("--feature-name", "COLUMN=NAME", "Show a column by this name.")]
ClassNames = Annotated[Texts, repeated("--class-name", "CLASS=NAME", "Show a class by this name.")]
Against = Annotated[str | None, Option(metavar="CLASS", help="Give only the reasons that count against it.")]
Cost = Annotated[Texts, repeated("--cost", "ACTUAL[:PREDICTED]=COST", "A mistake's cost; others cost 1.")]
CostTable = Annotated[str | None, Option(metavar="FILE", help="A table of costs, actual by predicted.")]
