"""From what the model wrote to arguments that fit the tool's schema."""

import logging
import re

from zeroclaw_providers.messages import ToolCall

from .contract import Arguments, Tool, ToolError

log = logging.getLogger(__name__)


def read_arguments(call: ToolCall, tool: Tool, *, builtin: bool) -> Arguments:
    try:
        arguments = call.parse()
    except (ValueError, TypeError) as error:  # TypeError: text with a lone surrogate
        raise ToolError(f"The arguments are not one JSON object ({error}). Nothing was run.") from error
    if builtin:
        arguments = _known_only(arguments, tool)
    if fault := _fault(arguments, tool):
        raise ToolError(f"Bad arguments for {tool.name}: {fault}")
    return arguments


def _known_only(arguments: Arguments, tool: Tool) -> Arguments:
    # Models write null for "not given". `approved` is the Rust ZeroClaw's, and never the model's to say.
    given = {key: value for key, value in arguments.items() if value is not None and key != "approved"}
    known = tool.parameters["properties"]
    if unknown := given.keys() - known:
        raise ToolError(f"{tool.name} has no argument {min(unknown)!r}. It takes: {', '.join(known)}.")
    return given


def _fault(arguments: Arguments, tool: Tool) -> str | None:
    # Imported on first use: it is slow to load, and many bots never call a tool.
    from jsonschema import Draft202012Validator, exceptions, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    kind = validators.validator_for(tool.parameters, Draft202012Validator)
    try:
        # With a registry of its own, the validator does not fetch the addresses that a schema refers to.
        error = exceptions.best_match(kind(tool.parameters, registry=Registry()).iter_errors(arguments))
    except (Unresolvable, exceptions.UnknownType, re.error, TypeError, AttributeError) as flaw:
        log.warning(
            "The schema of %s cannot be applied, so the tool must check for itself: %s", tool.name, flaw
        )
        return None
    if error is None:
        return None
    place = ".".join(map(str, error.absolute_path))
    message = error.message.replace(repr(error.instance), "the value") if error.instance else error.message
    return f"{place}: {message}" if place else message
