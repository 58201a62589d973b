"""An LLM agent in Telegram, Discord and Slack. Use it through the `zeroclaw` command and `zeroclaw.hooks`."""
