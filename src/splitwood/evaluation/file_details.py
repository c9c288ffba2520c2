"""Records in a model how its training file was written, so that later tables are read alike."""

from dataclasses import replace

from splitwood.data.schema import Schema
from splitwood.evaluation.training_table import TrainingTable
from splitwood.model.fitted import Model
from splitwood.model.intervals import Intervals


def with_text_formats(schema: Schema, data: TrainingTable) -> Schema:
    """Return the schema with how the file wrote each column, so that later tables are read alike."""
    columns = []
    for column in schema.given:
        text_format = data.features[column.name].column.text_format
        text_format = replace(text_format, unit=text_format.unit or column.text_format.unit)
        # Another spelling of a category that the model has forgotten would give it away.
        aliases = tuple(
            pair
            for pair in text_format.aliases
            if pair[1] in column.codes or (column.categories and not pair[1])
        )
        columns.append(replace(column, text_format=replace(text_format, aliases=aliases)))
    return schema.with_given(columns)


def with_file_details(model: Model, data: TrainingTable) -> Model:
    """Return the model with its table's text formats, encoding, and the names of the columns in roles."""
    target = replace(
        model.targets[0],
        name=data.target.name,
        text_format=data.target.text_format,
        exposure=data.exposure,
        offset=data.offset,
    )
    # Unicode is recognised without being named.
    encoding = None if data.encoding in ("utf-8", "utf-8-sig", "utf-16") else data.encoding
    schema = with_text_formats(model.schema, data)
    model = replace(model, schema=schema, targets=(target,), weight_name=data.weight, encoding=encoding)
    intervals = tuple(_with_formats(one, data) for one in model.intervals)
    return replace(model, intervals=intervals, glm=model.glm and model.glm.reading_like(schema))


def _with_formats(intervals: Intervals, data: TrainingTable) -> Intervals:
    if (spread := intervals.spread) is None:
        return intervals
    return replace(intervals, spread=replace(spread, schema=with_text_formats(spread.schema, data)))
