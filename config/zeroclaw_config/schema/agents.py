"""Agents, what they may do, and the tools that they are given."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr

from .base import HttpUrl, LocalPath, Table
from .jobs import ZoneName

ThinkingLevel = Literal["off", "minimal", "low", "medium", "high", "max"]
BUILTIN_TOOLS = (
    *("file_read", "file_write", "file_edit", "send_file"),
    *("glob_search", "content_search", "shell", "web_fetch"),
    *("chat_list", "chat_read", "chat_send", "ask_user"),
    *("tool_search", "mcp_resources"),
    *("cron_add", "cron_list", "cron_remove"),
    *("memory_store", "memory_recall", "memory_forget", "history_search"),
    *("read_skill", "web_search_tool", "knowledge_search", "spawn_subagent"),
)


class WorkspaceConfig(Table):
    """`[agents.<alias>.workspace]`."""

    path: LocalPath | None = None
    """One folder for all chats, in place of one for each person and group."""
    unrestricted_filesystem: bool = False
    """Lifts `workspace_only`."""


class AgentConfig(Table):
    """`[agents.<alias>]`."""

    enabled: bool = True
    """Whether it and its bots run."""
    model_provider: str | None = None
    """Unset, the file's first."""
    risk_profile: str | None = None
    """Unset, the one named `default`."""
    runtime_profile: str | None = None
    """Unset, the one named `default`."""
    channels: tuple[str, ...] = ()
    """Its bots. If no agent lists any, the default agent has them all. Otherwise an unlisted bot is off."""
    system_prompt: str | None = None
    """Goes before the persona files."""
    mcp_bundles: tuple[str, ...] = ()
    """Its MCP servers."""
    skill_bundles: tuple[str, ...] = ()
    """Skills besides the workspace's."""
    knowledge_bundles: tuple[str, ...] = ()
    """Documents besides `shared/`."""
    transcription_provider: str | None = None
    """Unset, `[transcription]`."""
    timezone: ZoneName | None = None
    """An IANA name, for people who have no zone of their own. Unset, the machine's."""
    cron_jobs: tuple[str, ...] = ()
    """The names of its jobs."""
    delegates: tuple[str, ...] = ()
    """Agents that it may give a task to."""
    hooks: tuple[LocalPath, ...] = ()
    """Its hook files."""
    workspace: WorkspaceConfig = Field(default_factory=WorkspaceConfig)
    """Where its files are."""


class RiskProfile(Table):
    """`[risk_profiles.<name>]`: what tools may do. A list of tools takes patterns, such as `github__*`."""

    level: Literal["readonly", "supervised", "full"] = "supervised"
    """`readonly` refuses changes, `supervised` asks, and `full` does not."""
    auto_approve: tuple[str, ...] = ("file_read", "glob_search", "content_search")
    """Tools that run unasked. Your list adds to the default in the profile named `default`, and replaces it
    in others."""
    always_ask: tuple[str, ...] = ()
    """Tools that ask every time under `supervised`, whatever else allows them."""
    approvers: Literal["named", "owners"] = "named"
    """Who approves: any member in that chat, or only an owner, in private."""
    allowed_tools: tuple[str, ...] = ()
    """If set, the only tools offered. An MCP server keeps all of its own unless some are named."""
    guest_tools: tuple[str, ...] | None = None
    """Replaces `allowed_tools` for guests. One that changes things must also be in `auto_approve`."""
    excluded_tools: tuple[str, ...] = ()
    """Tools that are never offered."""
    workspace_only: bool = True
    """Confine paths to the chat's folder and `allowed_roots`. False by default under `full`."""
    allowed_roots: tuple[LocalPath, ...] = ()
    """More folders that every chat's tools may reach."""
    forbidden_paths: tuple[LocalPath, ...] = tuple(
        Path(path)
        for path in (
            *("/etc", "/root", "/home", "/usr", "/bin", "/sbin", "/lib", "/opt", "/boot", "/dev", "/proc"),
            *("/sys", "/var", "/tmp", "~/.ssh", "~/.gnupg", "~/.aws", "~/.config"),
        )
    )
    """Closed folders and globs, such as `*.pem`."""
    allowed_commands: tuple[str, ...] = (
        *("git", "ls", "cat", "grep", "find", "echo", "pwd", "wc", "head", "tail", "date", "df", "du"),
        *("uname", "uptime", "hostname", "free"),
    )
    """Programs that `shell` may start. In the sandbox, it applies only if you set it."""
    block_high_risk_commands: bool = True
    """Refuse `rm`, `sudo`, `curl` and the like unless `allowed_commands` names them."""
    require_approval_for_medium_risk: bool = True
    """Commands that change files ask even if `shell` is in `auto_approve`."""
    shell_env_passthrough: tuple[str, ...] = ()
    """Variables that commands get besides `PATH HOME TERM LANG LC_ALL LC_CTYPE USER SHELL TMPDIR`."""
    sandbox_enabled: bool = False
    """Run `shell` under bubblewrap."""
    sandbox_network: bool = False
    """Give the sandbox the machine's network."""
    sandbox_memory_mb: int = Field(2048, ge=64)
    """For all of one command's processes."""


class ThinkingConfig(Table):
    """`[runtime_profiles.<name>.thinking]`."""

    default_level: ThinkingLevel | None = None
    """Unset, the model decides."""


class RuntimeProfile(Table):
    """`[runtime_profiles.<name>]`: the bounds of a turn."""

    max_tool_iterations: NonNegativeInt = 25
    """Rounds of tool calls in a turn."""
    max_task_iterations: PositiveInt = 50
    """Rounds of tool calls in a task."""
    task_timeout_secs: PositiveFloat = 1800
    """For one task, across restarts."""
    max_tasks_per_user: PositiveInt = 5
    """Running at once, across a person's bots and linked accounts."""
    max_history_messages: PositiveInt | None = None
    """Summarise the history at this length."""
    max_context_tokens: PositiveInt | None = None
    """Summarise the history before this size, or before `context_window` if that is less."""
    max_tool_result_chars: PositiveInt = 50_000
    """Longer results are cut."""
    parallel_tools: bool = False
    """Run one message's calls side by side."""
    shell_timeout_secs: NonNegativeFloat = 60
    """For one command."""
    max_actions_per_hour: NonNegativeInt | None = None
    """Tool calls for each person."""
    max_tokens_per_day: PositiveInt | None = None
    """For the agent, in a UTC day."""
    max_tokens_per_user_per_day: PositiveInt | None = None
    """For each person with this agent."""
    max_usd_per_day: float | None = Field(None, gt=0)
    """For the agent, in a UTC day. Its models must have prices."""
    max_usd_per_user_per_day: float | None = Field(None, gt=0)
    """For each person with this agent."""
    thinking: ThinkingConfig = Field(default_factory=ThinkingConfig)
    """How hard the model thinks."""


class StreamRule(Table):
    """`[[stream_rules]]`: output that makes the model start again."""

    name: str = ""
    """For the log."""
    pattern: str
    """A regular expression."""
    reminder: str
    """What the model is told on a match."""


class McpServer(Table):
    """`[[mcp.servers]]`."""

    name: str
    """Begins its tools' names."""
    transport: Literal["stdio", "http", "sse"] = "stdio"
    """How it is reached."""
    command: str | None = None
    """stdio: the program."""
    args: tuple[str, ...] = ()
    """stdio: its arguments."""
    env: dict[str, SecretStr] = Field(default_factory=dict)
    """stdio: variables besides `HOME LOGNAME PATH SHELL TERM USER`."""
    url: HttpUrl | None = None
    """http and sse: its address."""
    headers: dict[str, SecretStr] = Field(default_factory=dict)
    """http and sse: sent with every request."""
    tool_timeout_secs: float = Field(180, gt=0, le=600)
    """For one call."""
    oauth: Literal["per_person", "shared", "off"] | None = None
    """Who signs in: each person, one owner for everybody, or nobody. Unset, `per_person` unless there are
    `headers`."""
    client_id: str | None = None
    """Of an OAuth app that you registered. Unset, zeroclaw registers one."""
    client_secret: SecretStr | None = None
    """That app's secret."""

    @property
    def uses_oauth(self) -> bool:
        is_wanted = self.oauth != "off" if self.oauth else not self.headers
        return is_wanted and self.transport != "stdio"


class McpConfig(Table):
    """`[mcp]`."""

    enabled: bool = True
    """Whether any server is used."""
    servers: tuple[McpServer, ...] = ()
    """The servers."""
    deferred_loading: bool | None = None
    """Send a server's tools only once the model finds them with `tool_search`. Unset, on above 30 tools."""


class McpBundle(Table):
    """`[mcp_bundles.<name>]`: MCP servers that are given to agents together."""

    servers: tuple[str, ...] = ()
    """Names of servers."""
    exclude: tuple[str, ...] = ()
    """Servers that its agents never get."""


class WebFetchConfig(Table):
    """`[web_fetch]`."""

    enabled: bool = True
    """Whether it is offered."""
    allowed_domains: tuple[str, ...] = ("*",)
    """Public hosts that it may reach, with their subdomains."""
    blocked_domains: tuple[str, ...] = ()
    """Hosts that it never reaches."""
    allowed_private_hosts: tuple[str, ...] = ()
    """Private hosts or ranges that it may reach, such as `10.1.0.0/16`."""
    max_response_size: PositiveInt = 500_000
    """In bytes. Unless you set it, documents and pictures may have 20 MiB."""
    timeout_secs: PositiveFloat = 30
    """For one fetch."""
