import os
import subprocess
import sys
from importlib.metadata import version

import pytest
from click.testing import CliRunner

from tests.zeroclaw.shell import write_config
from zeroclaw.cli import main

SDKS = {"aiogram", "discord", "slack_sdk", "slack_bolt", "openai", "anthropic", "mcp", "aiohttp", "httpx2"}
SDKS |= {"xllamacpp", "huggingface_hub", "numpy"}


def imported_by(*command_lines):
    script = f"""if True:
        import sys
        from zeroclaw.cli import main
        for line in {command_lines!r}:
            assert not main(line.split(), standalone_mode=False), line
        print(*sys.modules, file=sys.stderr)"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return set(result.stderr.split())


def test_help_and_version_import_next_to_nothing():
    assert not imported_by("--help", "--version") & {"pydantic", "asyncio", "zeroclaw_config", *SDKS}


def test_commands_that_need_no_sdk_import_none(tmp_path, monkeypatch):
    monkeypatch.setenv("ZEROCLAW_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-never-used")
    write_config(tmp_path, channels={"telegram": {"main": {"bot_token": "1:abc"}}})
    helps = [f"{name} --help" for name in main.list_commands(None)]
    offline = ["config check", "config list", "channel bind-telegram 7", "channel list", "channel unbind 7"]
    assert not imported_by(*helps, *offline) & SDKS


def test_version():
    assert CliRunner().invoke(main, ["--version"]).output == f"zeroclaw, version {version('zeroclaw-py')}\n"


@pytest.mark.parametrize(
    ("flags", "level"), [([], "info"), (["-v"], "debug"), (["--log-level", "WARN"], "warning")]
)
def test_log_flags_override_the_config(tmp_path, monkeypatch, flags, level):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    line = [*flags, "config", "get", "logging.level", "--config-dir", str(tmp_path)]
    assert CliRunner().invoke(main, line).output == f"{level}\n"


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_gets_a_completion_script(shell):
    result = CliRunner().invoke(main, env={"_ZEROCLAW_COMPLETE": f"{shell}_source"})
    assert f"_ZEROCLAW_COMPLETE={shell}_complete" in result.output


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("d", ["daemon", "doctor"]), ("channel b", ["bind-telegram"]), ("quickstart --platform s", ["slack"])],
)
def test_completion(typed, offered):
    words = {"COMP_WORDS": f"zeroclaw {typed}", "COMP_CWORD": str(len(typed.split()))}
    result = CliRunner().invoke(main, env={"_ZEROCLAW_COMPLETE": "bash_complete", **words})
    assert result.output.split() == [f"plain,{word}" for word in offered]
