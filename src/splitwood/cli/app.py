"""The subcommands and their options."""

import codecs
from enum import StrEnum
from typing import Annotated, Any

import typer
from typer import Argument, Option

from splitwood import __version__
from splitwood.files.reading import Reading

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Method(StrEnum):
    cart = "cart"
    id3 = "id3"
    c45 = "c45"
    chaid = "chaid"
    forest = "forest"
    extra_trees = "extra-trees"
    bagging = "bagging"
    adaboost = "adaboost"
    boosting = "boosting"
    stacking = "stacking"


class Task(StrEnum):
    classification = "classification"
    regression = "regression"


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"
    ymd = "ymd"


def _repeated(name: str, metavar: str, help_text: str) -> Any:
    return Option(name, metavar=metavar, help=f"{help_text} Repeatable.", show_default=False)


Texts = list[str] | None
Data = Annotated[
    str, Argument(metavar="DATA", help="CSV, TSV, Parquet, xlsx or JSON Lines; - for standard input.")
]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A file that `fit -o` saved.")]
TrueValues = Annotated[str | None, Option(metavar="COLUMN", help="The true values, if named otherwise.")]
AsJson = Annotated[bool, Option("--json", help="Print the results as JSON.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet, by name or number.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252.")]
Separator = Annotated[str | None, Option(metavar="CHARACTER", help="If it isn't detected; 'tab' for a tab.")]
Decimal = Annotated[str | None, Option(metavar=".|,", help="Settles numbers such as 1.234.")]
Order = Annotated[DateOrder | None, Option(case_sensitive=False, help="Settles dates such as 01/02/2024.")]
Gaps = Annotated[Texts, _repeated("--gap", "TEXT", "A word that means a gap among numbers or dates.")]
Predicted = Annotated[str, Option(metavar="COLUMN", help="The column to predict.")]
ChosenTask = Annotated[Task | None, Option(case_sensitive=False, help="Inferred from the target by default.")]
Dropped = Annotated[Texts, _repeated("--drop", "COLUMN", "Don't learn from this column.")]
Kept = Annotated[Texts, _repeated("--keep", "COLUMN", "Learn from it even if it looks like an id.")]
Categorical = Annotated[Texts, _repeated("--categorical", "COLUMN", "Take its values as levels.")]
Numeric = Annotated[Texts, _repeated("--numeric", "COLUMN", "Take it as numbers, even if written like 007.")]
KeptCase = Annotated[Texts, _repeated("--keep-case", "COLUMN", "Its levels differ by letter case.")]
Weight = Annotated[str | None, Option(metavar="COLUMN", help="Each row's weight.")]


def _roles(target: str, task: Task | None, weight: str | None, *columns: Texts) -> Any:
    from splitwood.cli.dataset import Roles

    return Roles(target, task and task.value, weight, *(names or [] for names in columns))


def _reading(
    sheet: str | None,
    encoding: str | None,
    separator: str | None,
    decimal: str | None,
    date_order: DateOrder | None,
    gaps: Texts,
) -> Reading:
    from splitwood.cli.terminal import remark

    separator = {"tab": "\t", "\\t": "\t"}.get(separator or "", separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise ValueError(f"--separator takes one character other than a quote, or 'tab', not {separator!r}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"--decimal takes . or , and not {decimal!r}.")
    if numeric := [gap for gap in gaps or () if gap.strip().lstrip("-+").replace(".", "", 1).isdigit()]:
        raise ValueError(
            f"--gap takes a word, and {numeric[0]} is a number. Empty those cells in the file instead."
        )
    try:
        encoding = encoding and codecs.lookup(encoding).name
    except LookupError:
        raise ValueError(
            f"--encoding doesn't know {encoding!r}. Examples: cp1251, shift_jis, utf-16-le."
        ) from None
    return Reading(
        (), encoding, separator, sheet, decimal, date_order and date_order.value, tuple(gaps or ()), remark
    )


def _show_version(asked: bool) -> None:
    if asked:
        print(f"splitwood {__version__}")
        raise typer.Exit


@app.callback()
def splitwood(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Decision trees for real tables. Start with: splitwood fit DATA --target COLUMN"""


@app.command()
def fit(
    data: Data,
    target: Predicted,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="MODEL", help="Save the model here.")
    ] = None,
    model: Annotated[Method, Option(case_sensitive=False, help="The method.")] = Method.cart,
    settings: Annotated[Texts, _repeated("--set", "NAME=VALUE", "A parameter, such as max_depth=3.")] = None,
    task: ChosenTask = None,
    drop: Dropped = None,
    keep: Kept = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    keep_case: KeptCase = None,
    weight: Weight = None,
    as_json: AsJson = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
    separator: Separator = None,
    decimal: Decimal = None,
    date_order: Order = None,
    gap: Gaps = None,
) -> None:
    """Grow a tree or an ensemble, describe it, and score it on rows that it didn't see."""
    from splitwood.cli.fit import run

    roles = _roles(target, task, weight, drop, keep, categorical, numeric, keep_case)
    reading = _reading(sheet, encoding, separator, decimal, date_order, gap)
    run(data, reading, roles, model.value, settings or [], output, as_json)


@app.command()
def compare(
    data: Data,
    target: Predicted,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="MODEL", help="Save the winner here.")
    ] = None,
    models: Annotated[
        list[Method] | None, Option("--model", case_sensitive=False, help="Try only this method. Repeatable.")
    ] = None,
    task: ChosenTask = None,
    drop: Dropped = None,
    keep: Kept = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    keep_case: KeptCase = None,
    weight: Weight = None,
    as_json: AsJson = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
    separator: Separator = None,
    decimal: Decimal = None,
    date_order: Order = None,
    gap: Gaps = None,
) -> None:
    """Score every method on the same folds, beside a constant guess and a linear model."""
    from splitwood.cli.compare import run

    roles = _roles(target, task, weight, drop, keep, categorical, numeric, keep_case)
    reading = _reading(sheet, encoding, separator, decimal, date_order, gap)
    run(data, reading, roles, [method.value for method in models or ()], output, as_json)


@app.command()
def predict(
    model: ModelFile,
    data: Data,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="OUT", help="A .csv or .parquet file.")
    ] = None,
    carried: Annotated[
        Texts, _repeated("--with", "COLUMN", "Copy this column, such as an id, to the output.")
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    separator: Separator = None,
    decimal: Decimal = None,
    date_order: Order = None,
    gap: Gaps = None,
) -> None:
    """Write one prediction per row, as CSV on standard output."""
    from splitwood.cli.predict import run

    run(model, data, _reading(sheet, encoding, separator, decimal, date_order, gap), carried or [], output)


@app.command()
def evaluate(
    model: ModelFile,
    data: Data,
    target: TrueValues = None,
    weight: Annotated[str | None, Option(metavar="COLUMN", help="Each row's weight in the scores.")] = None,
    as_json: AsJson = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
    separator: Separator = None,
    decimal: Decimal = None,
    date_order: Order = None,
    gap: Gaps = None,
) -> None:
    """Score a model on a table that holds the true values."""
    from splitwood.cli.evaluate import run

    run(model, data, _reading(sheet, encoding, separator, decimal, date_order, gap), target, weight, as_json)


@app.command()
def splits(
    model: ModelFile,
    data: Data,
    node: Annotated[int, Option(metavar="N", help="As `show --nodes` numbers them; 0 is the root.")] = 0,
    criterion: Annotated[
        str | None, Option(metavar="NAME", help="gini, entropy, gain_ratio, chi_square, variance or std.")
    ] = None,
    target: TrueValues = None,
    weight: Weight = None,
    as_json: AsJson = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
    separator: Separator = None,
    decimal: Decimal = None,
    date_order: Order = None,
    gap: Gaps = None,
) -> None:
    """Show every column's best split of a node, and its score."""
    from splitwood.cli.splits import run

    reading = _reading(sheet, encoding, separator, decimal, date_order, gap)
    run(
        model, data, reading, target, weight, node, criterion and criterion.lower().replace("-", "_"), as_json
    )


@app.command()
def show(
    model: ModelFile,
    leaves: Annotated[int, Option(min=1, metavar="N", help="Show at most this many leaves.")] = 100,
    whole: Annotated[bool, Option("--all", help="Show every node and every level.")] = False,
    nodes: Annotated[bool, Option("--nodes", help="Number the nodes, for `splits --node`.")] = False,
    tree: Annotated[int | None, Option(metavar="N", help="Show this tree of an ensemble, from 0.")] = None,
) -> None:
    """Print a model's tree and its columns' importances."""
    from splitwood.cli.show import run

    run(model, None if whole else leaves, nodes, tree)
