"""Records in a model how its training file was written, so that later tables are read alike."""

from dataclasses import replace

from splitwood.data.schema import Schema
from splitwood.evaluation.training_table import TrainingTable
from splitwood.model.fitted import Model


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
    """Return the model with its table's text formats, encoding, and names of target and weight."""
    target = replace(model.targets[0], name=data.target.name, text_format=data.target.text_format)
    # Unicode is recognised without being named.
    encoding = None if data.encoding in ("utf-8", "utf-8-sig", "utf-16") else data.encoding
    schema = with_text_formats(model.schema, data)
    return replace(model, schema=schema, targets=(target,), weight_name=data.weight, encoding=encoding)
