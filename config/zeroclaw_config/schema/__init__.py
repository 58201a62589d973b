"""The shape of `config.toml`, version 3."""

from typing import Literal

from pydantic import Field

from .agents import AgentConfig, McpBundle, McpConfig, RiskProfile, RuntimeProfile, StreamRule, WebFetchConfig
from .base import Table
from .channels import ChannelsConfig, PeerGroup
from .cost import CostConfig
from .jobs import CronJobConfig, HeartbeatConfig, SchedulerConfig, WebhookConfig
from .knowledge import KnowledgeBundle
from .memory import MemoryConfig
from .operations import GatewayConfig, LoggingConfig, ReliabilityConfig, StorageConfig
from .providers import ProvidersConfig, TranscriptionConfig
from .search import WebSearchConfig
from .skills import SkillBundle


class Config(Table):
    """The whole file."""

    schema_version: Literal[3] = 3
    """Optional."""
    providers: ProvidersConfig = Field(default_factory=ProvidersConfig)
    channels: ChannelsConfig = Field(default_factory=ChannelsConfig)
    peer_groups: dict[str, PeerGroup] = Field(default_factory=dict)
    agents: dict[str, AgentConfig] = Field(default_factory=dict)
    risk_profiles: dict[str, RiskProfile] = Field(default_factory=dict)
    runtime_profiles: dict[str, RuntimeProfile] = Field(default_factory=dict)
    stream_rules: tuple[StreamRule, ...] = ()
    mcp: McpConfig = Field(default_factory=McpConfig)
    mcp_bundles: dict[str, McpBundle] = Field(default_factory=dict)
    web_fetch: WebFetchConfig = Field(default_factory=WebFetchConfig)
    memory: MemoryConfig = Field(default_factory=MemoryConfig)
    web_search: WebSearchConfig | None = None
    skill_bundles: dict[str, SkillBundle] = Field(default_factory=dict)
    knowledge_bundles: dict[str, KnowledgeBundle] = Field(default_factory=dict)
    transcription: TranscriptionConfig = Field(default_factory=TranscriptionConfig)
    cron: dict[str, CronJobConfig] = Field(default_factory=dict)
    scheduler: SchedulerConfig = Field(default_factory=SchedulerConfig)
    heartbeat: HeartbeatConfig = Field(default_factory=HeartbeatConfig)
    webhooks: dict[str, WebhookConfig] = Field(default_factory=dict)
    reliability: ReliabilityConfig = Field(default_factory=ReliabilityConfig)
    cost: CostConfig = Field(default_factory=CostConfig)
    gateway: GatewayConfig = Field(default_factory=GatewayConfig)
    storage: StorageConfig = Field(default_factory=StorageConfig)
    logging: LoggingConfig = Field(default_factory=LoggingConfig)
