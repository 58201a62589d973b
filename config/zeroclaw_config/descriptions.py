"""The docstrings under the schema's fields.

pydantic's `use_attribute_docstrings` would parse the source of each table at every start, which takes 70 ms.
"""

import ast
import inspect
from copy import copy
from functools import cache
from itertools import pairwise

from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelSchema

from .schema.base import Table


def described_fields(table: type[Table]) -> dict[str, FieldInfo]:
    """Its `model_fields`, each with the docstring from the class that defines it."""
    docstrings: dict[str, str | None] = {}
    for owner in reversed(table.__mro__[: table.__mro__.index(Table)]):
        docstrings |= _docstrings(owner)
    fields = {name: copy(field) for name, field in table.model_fields.items()}
    for name, field in fields.items():
        field.description = docstrings.get(name)
    return fields


@cache
def _docstrings(owner: type) -> dict[str, str | None]:
    [definition] = ast.parse(inspect.getsource(owner)).body
    assert isinstance(definition, ast.ClassDef)
    docstrings: dict[str, str | None] = {}
    for statement, following in pairwise([*definition.body, None]):
        match statement, following:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                docstrings[name] = inspect.cleandoc(text)
            case ast.AnnAssign(target=ast.Name(name)), _:
                docstrings[name] = None
    return docstrings


class DescribingSchema(GenerateJsonSchema):
    """Writes a JSON Schema in which each key has its description."""

    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        written = super().model_schema(schema)
        for name, field in described_fields(schema["cls"]).items():
            if field.description:
                written["properties"][field.alias or name]["description"] = field.description
        return written
