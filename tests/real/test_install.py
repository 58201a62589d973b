"""zeroclaw as a user installs it, run from outside the checkout.

The new environment borrows this one's dependencies, so that nothing is downloaded.
"""

import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.sims.model import Answer
from tests.sims.stage import staged

pytestmark = pytest.mark.real

ROOT = Path(__file__).parents[2]
PACKAGES = ("zeroclaw", "zeroclaw_config", "zeroclaw_providers", "zeroclaw_channels")


def run(*command, cwd):
    return subprocess.check_output(command, cwd=cwd, text=True)


def wheel(folder):
    """By way of the source archive, so that it is checked too."""
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder / "dist", ROOT, cwd=folder)
    return next((folder / "dist").glob("*.whl"))


def git_url(folder):
    """A repository that holds the checkout as it is now."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / "repo" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / "repo" / name)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for step in (("init",), ("add", "."), (*author, "commit", "--message", "Snapshot")):
        run("git", *step, cwd=folder / "repo")
    return f"git+{(folder / 'repo').as_uri()}"


def files_of(package):
    return {
        path.relative_to(package) for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc"
    }


@pytest.mark.parametrize("source", [wheel, git_url])
async def test_an_installed_daemon_answers(source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(tmp_path / "venv", symlinks=True)
    python, zeroclaw = tmp_path / "venv/bin/python", tmp_path / "venv/bin/zeroclaw"
    (site,) = tmp_path.glob("venv/lib/python*/site-packages")
    # A folder named in a .pth file has its own .pth files ignored, the editable install among them.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    only_ours = ("--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed")
    run(sys.executable, "-m", "pip", "--python", python, "install", *only_ours, source(tmp_path), cwd="/")

    for name in PACKAGES:
        assert run(python, "-c", f"import {name}; print(*{name}.__path__)", cwd="/") == f"{site / name}\n"
        checkout = ROOT / name.partition("_")[2] / name
        assert files_of(site / name) == files_of(checkout)

    async with staged(tmp_path / "home", "telegram") as stage:
        stage.model.will(Answer("Installed."))
        await stage.spawn((zeroclaw, "daemon"), cwd="/")
        await stage.say("hello")
        await stage.sees("Installed.")
        assert "receiving" in run(zeroclaw, "status", "--config-dir", stage.home, cwd="/")
        assert await stage.kill(signal.SIGTERM) == 0
    assert "telegram.main" in run(zeroclaw, "history", "list", "--config-dir", stage.home, cwd="/")
