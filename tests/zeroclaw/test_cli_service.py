import os
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from zeroclaw.cli import main, service

TOKEN, KEY = "4242:a-bot-token-0123456789-0123456789", "sk-a-model-key-0123456789"


@pytest.fixture
def units(tmp_path, monkeypatch):
    """The folder of an ordinary user's units."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg"))
    monkeypatch.setattr(service, "SYSTEM_UNITS", tmp_path / "system")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    return tmp_path / "xdg/systemd/user"


def install(directory, *flags):
    return CliRunner().invoke(main, ["service", "install", "--config-dir", str(directory), *flags])


def settings_of(unit):
    return dict(line.split("=", 1) for line in unit.splitlines() if "=" in line)


def test_a_user_gets_a_user_unit_that_outwaits_the_grace_period(tmp_path, units):
    (tmp_path / "config.toml").write_text("[reliability]\nshutdown_grace_secs = 120.5\n")

    result = install(tmp_path)

    unit = settings_of((units / service.NAME).read_text())
    assert unit["ExecStart"].endswith(f"-m zeroclaw daemon --config-dir {tmp_path}")
    assert "-HUP" in unit["ExecReload"]
    assert int(unit["TimeoutStopSec"]) > 121
    assert unit["WantedBy"] == "default.target"
    assert f"systemctl --user enable --now {service.NAME}" in result.output


def test_root_gets_a_system_unit(tmp_path, units, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)

    result = install(tmp_path)

    assert settings_of((tmp_path / "system" / service.NAME).read_text())["WantedBy"] == "multi-user.target"
    assert "--user" not in result.output
    assert not units.exists()


def test_variables_are_named_and_their_values_written_nowhere(tmp_path, units, monkeypatch):
    (tmp_path / "config.toml").write_text('[providers.models.anthropic.main]\nmodel = "${MY_MODEL}"\n')
    variables = {"TELEGRAM_BOT_TOKEN": TOKEN, "ANTHROPIC_API_KEY": KEY, "MY_MODEL": "m", "OTHER": "x"}
    for name, value in (variables | {"ZEROCLAW_ALLOWED_USERS": "11"}).items():
        monkeypatch.setenv(name, value)

    result = install(tmp_path)

    assert ": ANTHROPIC_API_KEY, MY_MODEL, TELEGRAM_BOT_TOKEN, ZEROCLAW_ALLOWED_USERS\n" in result.output
    written = result.output + "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert TOKEN not in written
    assert KEY not in written


def test_a_path_stays_one_literal_word(tmp_path, units, monkeypatch):
    monkeypatch.chdir(tmp_path)

    unit = settings_of(install('my "bots" 100%h ${HOME} \\ [é]', "--print").output)

    assert unit["ExecStart"].endswith(rf'--config-dir "{tmp_path}/my \"bots\" 100%%h $${{HOME}} \\ [é]"')
    assert unit["EnvironmentFile"] == rf'-{tmp_path}/my "bots" 100%%h ${{HOME}} \\ \[é]/service.env'
    assert not units.exists()


def test_paths_that_a_unit_cannot_hold_are_refused(tmp_path, units, monkeypatch):
    assert "control character" in install(tmp_path / "a\nUser=root").output
    monkeypatch.setattr(sys, "executable", "/it's/python")
    assert "plainer path" in install(tmp_path).output
    assert not units.exists()


def test_a_unit_that_differs_is_replaced_only_by_force(tmp_path, units):
    assert [install(tmp_path / name).exit_code for name in ("one", "one", "two")] == [0, 0, 1]
    assert "/one\n" in (units / service.NAME).read_text()

    install(tmp_path / "two", "--force")

    assert "/two\n" in (units / service.NAME).read_text()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_reads_the_unit_without_complaint(tmp_path, units):
    install(tmp_path / 'my "bots" 100%z $HOME')

    verdict = subprocess.run(["systemd-analyze", "verify", units / service.NAME], capture_output=True)

    assert verdict.returncode == 0, verdict.stderr
    assert service.NAME.encode() not in verdict.stderr
