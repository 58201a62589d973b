"""Every command's help, for readers. `python -m zeroclaw.cli.reference` prints `docs/reference/cli.md`."""

import inspect
import re
from collections.abc import Iterator

import click

from . import main

_INTRODUCTION = """\
# Command-line reference

Generated from `--help`. A command exits with 1 on a failure, and 2 on a mistake in its arguments.

For completion, add `eval "$(_ZEROCLAW_COMPLETE=bash_source zeroclaw)"` to `~/.bashrc`. zsh takes
`zsh_source`, and fish `fish_source`.
"""


def markdown() -> str:
    return "\n".join([_INTRODUCTION, *_sections(click.Context(main, info_name="zeroclaw"), set())])


def _sections(context: click.Context, explained: set[str]) -> Iterator[str]:
    """`explained` gathers the required options, which many commands share and each heading shows."""
    command = context.command
    paragraphs = inspect.cleandoc(command.help or "").split("\n\n")
    if isinstance(command, click.Group):
        del paragraphs[0]  # it only sums up the commands that follow
    level = "###" if context.parent and context.parent.parent else "##"
    yield f"{level} `{' '.join([context.command_path, *_usage(context)])}`\n"
    yield from (f"{_prose(paragraph)}\n" for paragraph in paragraphs)
    if options := "".join(_options(context, explained)):
        yield options
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            if inner := command.get_command(context, name):
                yield from _sections(click.Context(inner, context, info_name=name), explained)


def _usage(context: click.Context) -> Iterator[str]:
    for parameter in context.command.params:
        if isinstance(parameter, click.Argument):
            yield parameter.make_metavar(context)
        elif parameter.required:
            yield f"{parameter.opts[0]} {parameter.make_metavar(context)}"


def _options(context: click.Context, explained: set[str]) -> Iterator[str]:
    for option in context.command.params:
        is_repeated = option.name == "config_dir" and context.parent is not None
        if isinstance(option, click.Option) and not is_repeated:
            flags, _ = option.get_help_record(context) or ("", "")
            line = f"- `{flags}`: {_prose(option.help or '')}\n"
            if line not in explained:
                yield line
            if option.required:
                explained.add(line)


def _prose(text: str) -> str:
    """Help is plain text, in which Markdown would take `<alias>` for a tag and `*` for emphasis."""
    return re.sub(r"[<*]", r"\\\g<0>", text)


if __name__ == "__main__":
    print(markdown(), end="")
