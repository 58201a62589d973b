"""Files from the Rust ZeroClaw mean what their operators meant."""

import pytest

from zeroclaw_config.plan import provider_entries

V1_ENVIRON = {"LLM_KEY": "made-up-key", "DISCORD_BOT_TOKEN": "made.up.discord", "GROQ_API_KEY": "groq-key"}
MODEL = '[providers.models.ollama.main]\nmodel = "m"\n'
BOT = '[channels.telegram.main]\nbot_token = "1:a"\nallowed_users = [1]\n'


@pytest.fixture
def v1(home):
    home.copy("v1.toml")
    return home.load(**V1_ENVIRON)


def test_version_1_providers(v1):
    providers = provider_entries(v1.config)
    main = providers["moonshot.default"]
    assert v1.agents["default"].providers == ("moonshot.default", "custom.office", "groq.default")
    assert (main.model, main.endpoint, main.temperature, main.max_tokens) == ("kimi-k2", "cn", 0, None)
    assert (main.api_key.get_secret_value(), main.fallback_models) == ("made-up-key", ("kimi-small",))
    assert providers["custom.office"].uri == "https://llm.example.org/v2/chat/completions"
    assert providers["custom.office"].api_key is None


def test_version_1_bots(v1):
    telegram, discord = v1.bots.values()
    assert (telegram.admitted, telegram.settings.mention_only) == ({"1001", "sister"}, True)
    assert (discord.admitted, discord.settings.guild_ids) == ({"*"}, ("700000000000000007",))


def test_version_1_agent(v1, home):
    [agent] = v1.agents.values()
    assert agent.workspace == home.directory / "workspace"
    assert (agent.risk.level, agent.risk.excluded_tools) == ("readonly", ("file_edit",))
    assert agent.risk.allowed_tools == ("file_read", "notes__find")
    assert agent.risk.allowed_roots == (home.directory / "shared",)
    assert agent.workspace / "private" in agent.risk.forbidden_paths
    assert {"file_read", "memory_recall"} <= set(agent.risk.auto_approve)
    assert (agent.runtime.max_actions_per_hour, agent.runtime.max_tool_iterations) == (40, 25)
    assert [server.name for server in agent.mcp_servers] == ["notes"]


def test_everything_foreign_is_in_one_warning(v1):
    [warning] = [warning for warning in v1.warnings if "ignored" in warning]
    for written in (
        "channels_config.irc",
        "agents.researcher",
        "agent.tool_dispatcher",
        "bedrock",
        "money",
    ):
        assert written in warning


def test_version_2(home):
    home.copy("v2.toml")
    settings = home.load(ANTHROPIC_API_KEY="the-vendors-key")
    providers = provider_entries(settings.config)
    chosen = providers[settings.agents["default"].providers[0]]
    assert (chosen.model, chosen.uri, list(chosen.extra_headers)) == (
        "second",
        "https://second.example.org/v1",
        ["X-Org"],
    )
    assert providers["anthropic.custom"].api_key is None
    assert (providers["gemini.default"].max_tokens, providers["qwen.default"].endpoint) == (2048, "intl")
    assert [bot.settings.channel_ids for bot in settings.bots.values()] == [("C1",)]
    assert settings.warnings == ()


def test_a_bom_and_crlf_change_nothing_and_loading_writes_nothing(home, v1):
    text = "\ufeff" + home.file.read_text().replace("\n", "\r\n")
    assert home.load(text, **V1_ENVIRON) == v1
    assert home.file.read_bytes() == text.encode()
    assert list(home.directory.iterdir()) == [home.file]


def test_a_flat_bot_beside_named_ones_in_version_3(home):
    flat = '[channels.discord]\nenabled = true\nbot_token = "d"\n[channels.discord.two]\nbot_token = "e"\n'
    settings = home.load(f"schema_version = 3\n{MODEL}{flat}")
    assert list(settings.bots) == ["discord.default"]
    assert "channels.discord.two is off: under schema_version = 3" in settings.warnings[0]
    assert "line 4: channels.discord admits nobody" in settings.admission_warnings["discord.default"]


def test_an_entry_beats_the_top_level(home):
    settings = home.load(f'default_model = "old"\ndefault_temperature = 1\n{MODEL}')
    [provider] = provider_entries(settings.config).values()
    assert (provider.model, provider.temperature) == ("m", 1)
    assert "default_model has no effect" in settings.warnings[0]


def test_a_bot_stays_off_when_agents_list_only_others(home):
    settings = home.load(
        f'{MODEL}[channels.telegram.main]\nmention_only = true\n[agents.a]\nchannels = ["matrix.x"]'
    )
    assert settings.bots == {}
    assert "no agent lists it" in settings.warnings[0]
    assert settings.warnings[1] == "Not supported, so ignored: matrix.x."


def test_references_may_leave_out_a_sole_alias(home):
    settings = home.load(f'{MODEL}{BOT}[agents.a]\nmodel_provider = "ollama"\nchannels = ["telegram"]')
    assert (settings.agents["a"].providers, list(settings.bots)) == (("ollama.main",), ["telegram.main"])


def test_providers_that_nothing_uses_need_not_work(home):
    others = '[providers.models.bedrock.a]\nmodel = "x"\n[providers.models.custom.empty]\n'
    assert list(provider_entries(home.load(MODEL + others).config)) == ["ollama.main"]


def test_an_unlisted_family_can_borrow_a_protocol_but_no_key(home):
    text = '[providers.models.acme.a]\nkind = "openai"\nuri = "https://acme.example"\nmodel = "m"'
    assert provider_entries(home.load(text, OPENAI_API_KEY="k").config)["acme.a"].api_key is None


@pytest.mark.parametrize(
    ("section", "excluded"),
    [
        ('[risk_profiles.default]\nsandbox_backend = "firejail"', ("shell",)),
        ('[risk_profiles.default]\nsandbox_backend = "firejail"\nsandbox_enabled = false', ()),
        ('[security.sandbox]\nbackend = "auto"', ()),
        ('[security.sandbox]\nenabled = true\nbackend = "docker"', ("shell",)),
        ('[runtime]\nkind = "docker"', ("shell",)),
        ('[security.otp]\nenabled = true\ngated_actions = ["file_write"]', ("file_write", "file_edit")),
        ('[autonomy]\nforbidden_commands = ["ls"]', ("shell",)),
        ('[autonomy]\napproval_route = { to = "x" }\nauto_approve = ["shell"]', ("file_write", "file_edit")),
    ],
)
def test_a_restriction_that_cannot_be_enforced_switches_off_its_tools(home, section, excluded):
    settings = home.load(MODEL + section)
    assert settings.agents["default"].risk.excluded_tools == excluded
    assert ("switches off" in settings.warnings[0]) == bool(excluded)


@pytest.mark.parametrize(
    ("section", "enabled"),
    [
        ("[risk_profiles.default]\nsandbox_enabled = true", True),
        ('[risk_profiles.default]\nsandbox_backend = "bubblewrap"', True),
        ("[security.sandbox]\nenabled = true", True),
        ('[risk_profiles.default]\nsandbox_backend = "auto"', False),
        ('[risk_profiles.default]\nsandbox_enabled = true\nsandbox_backend = "none"', False),
    ],
)
def test_a_demand_for_a_sandbox_gets_ours(home, section, enabled):
    risk = home.load(MODEL + section).agents["default"].risk
    assert (risk.sandbox_enabled, risk.excluded_tools) == (enabled, ())


@pytest.mark.parametrize(
    ("more", "is_proxied"),
    [
        ("", True),
        ('no_proxy = ["localhost,.telegram.org"]', False),
        ('scope = "services"\nservices = ["channel.telegram"]', True),
        ('scope = "services"\nservices = ["provider.*"]', False),
    ],
)
def test_the_proxy_section_reaches_bots(home, more, is_proxied):
    url = "socks5://me:hunter2%21@proxy.example:1080"
    settings = home.load(f'{BOT}[proxy]\nenabled = true\nall_proxy = "{url}"\n{more}')
    assert settings.bots["telegram.main"].settings.proxy_url == (url if is_proxied else None)
    assert ("hunter2!" in settings.secrets) == is_proxied


@pytest.mark.parametrize(
    ("more", "proxied"),
    [
        ("", ["ollama.main", "groq.a"]),
        ('no_proxy = "localhost, 127.0.0.1"', ["groq.a"]),
        ('scope = "services"\nservices = ["provider.ollama"]', ["ollama.main"]),
        ('scope = "services"\nservices = ["model_provider.compatible"]', ["groq.a"]),
        ('scope = "services"\nservices = ["channel.*"]', []),
    ],
)
def test_the_proxy_section_reaches_providers(home, more, proxied):
    section = f'[proxy]\nenabled = true\nall_proxy = "http://proxy.example"\n{more}'
    providers = provider_entries(home.load(f"{MODEL}[providers.models.groq.a]\n{section}").config)
    assert [name for name, entry in providers.items() if entry.proxy_url] == proxied


def test_upstreams_keys_that_look_like_ours_do_not_stop_the_start(home):
    settings = home.load(
        '[providers.models.glm.a]\nmodel = "m"\napi_key = "k"\nendpoint = "global"\nnum_ctx = 9000\n'
        '[providers.models.anthropic.a]\nwire_api = "chat_completions"\n'
        "[gateway]\nsession_persistence = true\nsession_ttl_hours = 0\n"
        "[agents.a]\nmax_tool_iterations = 10\n[risk_profiles.default]\nshell_timeout_secs = 5\n"
    )
    glm, anthropic = provider_entries(settings.config).values()
    assert (glm.context_window, anthropic.wire_api) == (9000, None)
    assert settings.agents["a"].runtime.shell_timeout_secs == 5
    assert "wire_api has no effect" in settings.warnings[0]
    assert "agents.a.max_tool_iterations, gateway.session_persistence" in settings.warnings[1]


def test_an_unknown_family_with_an_address_is_taken_to_imitate_openai(home):
    settings = home.load(
        'default_provider = "acme"\ndefault_model = "m"\napi_url = "https://acme.example/v1"'
    )
    assert provider_entries(settings.config)["acme.default"].kind == "openai-compatible"
    assert "unknown family" in settings.warnings[0]


def test_empty_tables_mean_nothing(home):
    empty = '[peer_groups.a]\n[peer_groups.b]\nchannel = ""\nignore = []\n[channels.slack]\n[agents]\n[mcp]'
    assert home.load(f"{MODEL}{BOT}{empty}").bots == home.load(MODEL + BOT).bots


def test_a_fallback_without_a_key_is_passed_over(home):
    settings = home.load(f'{MODEL}fallback = ["groq.a"]\n[providers.models.groq.a]')
    assert settings.agents["default"].providers == ("ollama.main",)
    assert "nothing falls back to it" in settings.warnings[0]


@pytest.mark.parametrize(("written", "is_confined"), [("", False), ("workspace_only = true", True)])
def test_full_never_asks_and_is_confined_only_on_request(home, written, is_confined):
    settings = home.load(f'[risk_profiles.default]\nlevel = "full"\nalways_ask = ["shell"]\n{written}')
    risk = settings.agents["default"].risk
    assert (risk.always_ask, risk.workspace_only) == ((), is_confined)
    assert "always_ask has no effect: full never asks" in settings.warnings[0]


@pytest.mark.parametrize(
    ("family", "keys", "url", "secret"),
    [
        ("groq", 'api_key = "own"', "https://api.groq.com/openai/v1/audio/transcriptions", "own"),
        ("openai", "", "https://api.openai.com/v1/audio/transcriptions", "vendor"),
        ("local_whisper", 'uri = "http://box/t"\nbearer_token = "own"', "http://box/t", "own"),
        ("openai", 'uri = "http://box/t"', "http://box/t", None),
    ],
)
def test_transcribers(home, family, keys, url, secret):
    text = f'[providers.transcription.{family}.a]\n{keys}\n[agents.a]\ntranscription_provider = "{family}.a"'
    found = home.load(text, OPENAI_API_KEY="vendor").agents["a"].transcription
    assert (found.enabled, found.api_url, found.api_key and found.api_key.get_secret_value()) == (
        True,
        url,
        secret,
    )


@pytest.mark.parametrize(
    ("keys", "host"),
    [
        ('host = "0.0.0.0"', "127.0.0.1"),
        ('host = "[::1]"', "::1"),
        ('host = "[::]"\nallow_public_bind = true', "::"),
    ],
)
def test_the_gateway_is_public_only_on_request(home, keys, host):
    assert home.load(f"[gateway]\n{keys}").config.gateway.host == host


def test_a_relative_database_lies_beside_the_config(home):
    url = home.load('[storage]\nurl = "sqlite:///state/bot.db"').config.storage.url
    assert url.get_secret_value() == f"sqlite:///{home.directory}/state/bot.db"
