"""A group of options in a spec, made from the dataclass that declares it."""

from dataclasses import MISSING, fields
from typing import Any, get_type_hints

from pydantic import Field, create_model

from riskmin.service.schemas.common import Body


def body_of(options: type[Any], name: str) -> type[Body]:
    annotations, declared = get_type_hints(options, include_extras=True), dict[str, Any]()
    for each in fields(options):
        default = each.default if each.default_factory is MISSING else each.default_factory()
        field = Field(... if default is MISSING else default, description=each.metadata.get("description"))
        declared[each.name] = annotations[each.name], field
    return create_model(name, __base__=Body, __doc__=options.__doc__, **declared)
