import json
import tomllib

import pytest
from aiohttp import web

from tests.sims.model import API_KEY, Answer, ModelSim
from tests.sims.stage import PLATFORMS, simulator
from tests.zeroclaw.shell import invoke
from zeroclaw.cli.settings import load_settings
from zeroclaw.onboarding.sandbox import sandbox_section
from zeroclaw_channels.slack.setup import manifest

NOTHING = ("quickstart", "--provider", "none", "--platform", "none")


@pytest.fixture
async def model():
    @web.middleware
    async def check_key(request, handler):
        key = request.headers.get("x-goog-api-key") or request.headers.get("Authorization", "")
        if not key.endswith(API_KEY):
            return web.json_response({"error": {"message": f"Incorrect key {key}"}}, status=401)
        return await handler(request)

    sim = ModelSim()
    sim.models = ["small", "large"]
    sim.app.middlewares.append(check_key)
    async with sim:
        yield sim


def flags(table):
    return [word for key, value in table.items() for word in (f"--{key.replace('_', '-')}", value)]


@pytest.mark.parametrize("platform", PLATFORMS)
async def test_flags_write_a_config_that_the_doctor_passes(tmp_path, model, platform):
    home, provider = tmp_path / "new", model.provider("ollama")[1]
    async with simulator(platform) as sim:
        choices = {"provider": "ollama", "platform": platform}
        result = await invoke(home, "quickstart", *flags(choices | provider | sim.table()))
        assert result.exit_code == 0, result.output
        assert (await invoke(home, "doctor")).exit_code == 0
    assert tomllib.loads((home / "config.toml").read_text()) == sandbox_section() | {
        "providers": {"models": {"ollama": {"default": provider}}},
        "channels": {platform: {"default": sim.table() | {"enabled": True}}},
    }
    assert (home / "config.toml").stat().st_mode & 0o777 == 0o600
    assert f"`zeroclaw run --config-dir {home}`" in result.output
    assert ("!bind CODE" if platform == "slack" else "/bind CODE") in result.output
    assert ("oauth2/authorize?client_id=" in result.output) == (platform == "discord")
    assert not any(secret in result.output for secret in load_settings(home).secrets)


async def test_each_answer_is_tried_and_asked_for_again(tmp_path, model):
    model.will(Answer(status=404, error="no such model"))
    async with simulator("slack") as slack:
        bot, app, address = (slack.table()[key] for key in ("bot_token", "app_token", "api_base_url"))
        uri = f"{model.url}/v1"
        lines = ["nonsense", "custom", "no address", "", "", "", uri, "sk-wrong-key-123", f" {API_KEY} "]
        lines += ["mistyped", "2", "slack", app, bot, "", "", "xoxb-revoked-token", app, bot, app]
        typed = "\n".join(lines) + "\n"
        result = await invoke(
            tmp_path, "quickstart", "--api-base-url", address, "--allow", "U11", typed=typed
        )
    assert result.exit_code == 0, result.output
    assert result.output.count("That did not work") == 5
    assert "   2  large" in result.output and "large answered" in result.output
    assert json.dumps(manifest("zeroclaw"), indent=2) in result.output
    assert not any(secret in result.output for secret in ("sk-wrong-key-123", API_KEY, bot, app))
    settings = load_settings(tmp_path)
    assert settings.config.providers.models["custom"]["default"].model == "large"
    assert settings.bots["slack.default"].admitted == {"u11"} and "bind" not in result.output


async def test_a_flagged_address_holds_when_the_key_is_typed_again(tmp_path, model):
    arguments = ("--provider", "gemini", "--uri", f"{model.url}/v1beta")
    result = await invoke(tmp_path, "quickstart", *arguments, typed=f"wrong\n{API_KEY}\n1\nnone\n")
    assert result.exit_code == 0, result.output
    assert load_settings(tmp_path).config.providers.models["gemini"]["default"].uri == arguments[-1]


async def test_secrets_in_the_environment_are_tried_and_stay_there(tmp_path, model, monkeypatch):
    async with simulator("discord") as discord:
        monkeypatch.setenv("GEMINI_API_KEY", API_KEY)
        (tmp_path / "service.env").write_text(f"DISCORD_BOT_TOKEN={discord.table()['bot_token']}\n")
        discord.application["flags"] = 0
        given = {"provider": "gemini", "uri": f"{model.url}/v1beta", "platform": "discord"}
        result = await invoke(
            tmp_path, "quickstart", *flags(given | {"api_base_url": f"{discord.url}/api/v10"})
        )
    assert "relies on GEMINI_API_KEY and DISCORD_BOT_TOKEN" in result.output
    assert "Still to do, message content intent" in result.output and len(model.requests) == 1
    assert not any(key in (tmp_path / "config.toml").read_text() for key in ("api_key", "bot_token"))


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"provider": "custom", "api_key": "sk-wrong-key-123"}, "Incorrect key Bearer [secret]"),
        ({"provider": "gemini"}, "Give --api-key, or set GEMINI_API_KEY"),
        ({"provider": "none", "platform": "telegram", "bot_token": "nonsense"}, "@BotFather"),
    ],
)
async def test_without_a_person_a_failure_writes_nothing(tmp_path, model, given, said):
    given = {"platform": "none", "uri": f"{model.url}/v1", "api_base_url": model.url} | given
    result = await invoke(tmp_path, "quickstart", *flags(given))
    assert result.exit_code == 1 and said in result.stderr
    assert not list(tmp_path.iterdir())


async def test_a_config_is_replaced_only_on_request_and_is_kept(tmp_path):
    path = tmp_path / "config.toml"
    path.write_text("# mine\n")
    path.chmod(0o644)
    assert "--force" in (await invoke(tmp_path, *NOTHING)).stderr
    assert (await invoke(tmp_path, "quickstart", typed="\n")).exit_code == 1
    assert path.read_text() == "# mine\n"
    assert (await invoke(tmp_path, *NOTHING, "--force")).exit_code == 0
    assert (tmp_path / "config.toml.bak").read_text() == "# mine\n"
    assert path.stat().st_mode & 0o777 == 0o600
