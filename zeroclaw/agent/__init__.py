"""The agent: a loop of model replies and tool calls, and the session that keeps it going."""
