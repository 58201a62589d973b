import contextlib

import pytest

from zeroclaw_channels import create_channel
from zeroclaw_config import DiscordConfig, SlackConfig


@pytest.mark.parametrize(
    ("name", "settings", "drafts", "paragraphs"),
    [
        ("discord.a", DiscordConfig(bot_token="t"), True, False),
        ("discord.a", DiscordConfig(bot_token="t", stream_mode="multi_message"), False, True),
        ("discord.a", DiscordConfig(bot_token="t", stream_mode="off"), False, False),
        ("slack.a", SlackConfig(bot_token="t", app_token="t"), True, False),
        ("slack.a", SlackConfig(bot_token="t", app_token="t", stream_drafts=False), False, False),
    ],
)
async def test_a_channels_capabilities_follow_its_settings(name, settings, drafts, paragraphs):
    async with contextlib.aclosing(create_channel(name, settings)) as channel:
        assert (channel.supports_draft_updates, channel.supports_multi_message_streaming) == (
            drafts,
            paragraphs,
        )
