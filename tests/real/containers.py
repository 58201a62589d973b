"""The image, built and run by Docker, Podman or buildah. Containers are on this machine's network."""

import json
import os
import subprocess
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
NAME = "zeroclaw-test"
BUILD = ("build", "--file", ROOT / "docker/Dockerfile", "--tag", NAME, "--network=host")
CONFINED = ("--read-only", "--tmpfs=/tmp", "--cap-drop=ALL", "--security-opt=no-new-privileges")
CHROOT = "--isolation=chroot"  # works where no container runtime does


def output(*command):
    return subprocess.check_output(command, text=True).strip()


def build(program, base):
    """An empty `base` means the Dockerfile's own."""
    options = [f"--build-arg=BASE={base}"] if base else []
    if program != "docker":
        options.append("--format=docker")  # the other format has no health check
    if program == "buildah":
        options.append(CHROOT)
    subprocess.run([program, *BUILD, *options, ROOT], check=True)


class Engine:
    """Docker or Podman. Each start is a new container on the same volume, confined as in compose.yaml."""

    def __init__(self, program, config):
        self._program = program
        self._mounts = (f"--volume={NAME}:/data", f"--volume={config}:/data/config.toml:ro,z")
        [image] = json.loads(output(program, "image", "inspect", NAME))
        # Podman has it beside the config.
        self._health_check = (image | image["Config"])["Healthcheck"]["Test"][1:]

    def start_command(self):
        options = ("--rm", f"--name={NAME}", "--network=host", *CONFINED, *self._mounts)
        return (self._program, "run", *options, NAME)

    def health_command(self):
        return (self._program, "exec", NAME, *self._health_check)

    def terminate(self, starter):
        starter.terminate()  # it passes the signal on

    def close(self):
        subprocess.run([self._program, "rm", "--force", NAME], capture_output=True)
        output(self._program, "volume", "rm", "--force", NAME)


class Buildah:
    """It only runs commands, so what an engine would do with the image's settings is done here."""

    def __init__(self, config):
        self._image = json.loads(output("buildah", "inspect", "--type=image", NAME))["Docker"]["config"]
        self._containers = []
        data = config.with_name("data")
        data.mkdir(mode=0o700)
        os.chown(data, *map(int, self._image["User"].split(":")))
        self._mounts = (f"--volume={data}:/data", f"--volume={config}:/data/config.toml:ro")

    def start_command(self):
        self._containers.append(output("buildah", "from", "--pull-never", NAME))
        output("buildah", "config", "--volume=/data-", self._containers[-1])  # it would hide our own
        return self._inside(*self._image["Entrypoint"], *self._image["Cmd"])

    def health_command(self):
        return self._inside(*self._image["Healthcheck"]["Test"][1:])

    def terminate(self, starter):
        """buildah answers a SIGTERM with a SIGKILL, so the entry point is signalled directly."""
        processes = psutil.Process(starter.pid).children(recursive=True)
        next(process for process in processes if process.name() == self._image["Entrypoint"][0]).terminate()

    def close(self):
        for container in self._containers:
            output("buildah", "rm", container)

    def _inside(self, *command):
        return ("buildah", "run", CHROOT, *self._mounts, self._containers[-1], "--", *command)
