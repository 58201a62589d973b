"""The vendors, as data: where each one lives, what it speaks and how it bends the protocol."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from types import MappingProxyType
from typing import Literal

from .history import MAX_IMAGES

Protocol = Literal["anthropic", "responses", "chat_completions", "gemini", "ollama"]

MAX_CHAT_TOOLS = 128
"""OpenAI and Groq take no more in one request of Chat Completions."""


@dataclass(frozen=True, slots=True)
class Vendor:
    base_url: str | None
    """None where the operator has to say."""
    key_variables: tuple[str, ...] = ()
    """The environment variables that usually hold its key. Empty for a server that needs none."""
    default_model: str | None = None
    context_window: int | None = None
    """Tokens that its usual models are sure to take. None where that depends on the model."""
    protocol: Protocol = "chat_completions"
    regions: Mapping[str, str] = field(default_factory=dict)
    """Other addresses, by the value of `endpoint`."""
    vision: bool = True

    # The quirks below are those of Chat Completions.
    max_tokens_field: str = "max_tokens"
    """OpenAI's newer models refuse this name, and most imitators silently ignore the newer one."""
    usage_option: bool = True
    """Whether it accepts `stream_options.include_usage`."""
    reasoning: Literal["echo", "always", "never"] = "echo"
    """Past reasoning goes back under the name it came in, is demanded on every turn, or is refused."""
    named_results: bool = False
    """A tool message has to name its tool."""
    short_ids: bool = False
    """A call's id has to be nine letters or digits."""
    reply_after_results: bool = False
    """A user message may not follow a tool message directly."""
    cache_key: bool = False
    """It takes `prompt_cache_key`."""

    # These hold for any protocol.
    _: KW_ONLY
    other_hosts: tuple[str, ...] = ()
    """Hosts of its own that `uri` may name. `*` stands for any start."""
    protocols: Mapping[str, Protocol] = field(default_factory=dict)
    """For a gateway that serves some models on another protocol, that one by how their ids start."""
    max_images: int = MAX_IMAGES
    """The most that one request may hold."""
    max_tokens: int | None = None
    """Sent when the config names none, because the vendor's own default cuts replies short."""
    cached_on_request: tuple[str, ...] = ()
    """How the ids of models start whose prompts are cached only if the request has `cache_control`."""
    states_cost: bool = False
    """Every reply says what it has cost."""
    uses_openai_sdk: bool = False
    """The SDK is made for it. Servers that only imitate its protocols are spared the import."""


_DASHSCOPE = "https://dashscope{}.aliyuncs.com/compatible-mode/v1"

# With no config file, the first row whose key variable is set is the one that is used.
VENDORS: Mapping[str, Vendor] = MappingProxyType(
    {
        "anthropic": Vendor(
            "https://api.anthropic.com", ("ANTHROPIC_API_KEY",), "claude-sonnet-5-5", 200_000, "anthropic"
        ),
        "openai": Vendor(
            "https://api.openai.com/v1",
            ("OPENAI_API_KEY",),
            "gpt-6.1-sol",
            200_000,
            "responses",
            max_tokens_field="max_completion_tokens",
            cache_key=True,
            uses_openai_sdk=True,
        ),
        "gemini": Vendor(
            "https://generativelanguage.googleapis.com/v1beta",
            ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
            "gemini-flash-latest",
            1_000_000,
            "gemini",
        ),
        "openrouter": Vendor(
            "https://openrouter.ai/api/v1",
            ("OPENROUTER_API_KEY",),
            "openrouter/auto",
            cached_on_request=("anthropic/", "~anthropic/"),
            states_cost=True,
        ),
        "groq": Vendor(
            "https://api.groq.com/openai/v1",
            ("GROQ_API_KEY",),
            "openai/gpt-oss-120b",
            vision=False,
            max_images=5,
            max_tokens=8192,
            reasoning="never",
            named_results=True,
        ),
        "deepseek": Vendor(
            "https://api.deepseek.com",
            ("DEEPSEEK_API_KEY",),
            "deepseek-flash",
            128_000,
            reasoning="always",
        ),
        "mistral": Vendor(
            "https://api.mistral.ai/v1",
            ("MISTRAL_API_KEY",),
            "mistral-large-2512",  # `genai-prices` has an older model's price for `mistral-large-latest`
            128_000,
            max_images=8,
            usage_option=False,
            reasoning="never",
            named_results=True,
            short_ids=True,
            reply_after_results=True,
            cache_key=True,
        ),
        "xai": Vendor("https://api.x.ai/v1", ("XAI_API_KEY",), other_hosts=("*.api.x.ai",)),
        "together": Vendor(
            "https://api.together.ai/v1", ("TOGETHER_API_KEY",), other_hosts=("api.together.xyz",)
        ),
        "fireworks": Vendor("https://api.fireworks.ai/inference/v1", ("FIREWORKS_API_KEY",)),
        "perplexity": Vendor("https://api.perplexity.ai/v1", ("PERPLEXITY_API_KEY",), protocol="responses"),
        "cerebras": Vendor("https://api.cerebras.ai/v1", ("CEREBRAS_API_KEY",), vision=False),
        "nvidia": Vendor("https://integrate.api.nvidia.com/v1", ("NVIDIA_API_KEY",)),
        "huggingface": Vendor("https://router.huggingface.co/v1", ("HF_TOKEN",)),
        "deepinfra": Vendor("https://api.deepinfra.com/v1/openai", ("DEEPINFRA_API_KEY",)),
        "vercel": Vendor("https://ai-gateway.vercel.sh/v1", ("AI_GATEWAY_API_KEY",)),
        "opencode": Vendor(
            "https://opencode.ai/zen/v1",
            ("OPENCODE_API_KEY",),
            protocols={"claude-": "anthropic", "gpt-": "responses"},
        ),
        "moonshot": Vendor(
            "https://api.moonshot.ai/v1", ("MOONSHOT_API_KEY",), regions={"cn": "https://api.moonshot.cn/v1"}
        ),
        "minimax": Vendor(
            "https://api.minimax.io/v1", ("MINIMAX_API_KEY",), regions={"cn": "https://api.minimaxi.com/v1"}
        ),
        "qwen": Vendor(
            _DASHSCOPE.format("-intl"),
            ("DASHSCOPE_API_KEY",),
            regions={"cn": _DASHSCOPE.format(""), "us": _DASHSCOPE.format("-us")},
            other_hosts=("*.maas.aliyuncs.com", "*.dashscope.aliyuncs.com"),
        ),
        "glm": Vendor(
            "https://api.z.ai/api/paas/v4",
            ("GLM_API_KEY",),
            regions={"cn": "https://open.bigmodel.cn/api/paas/v4"},
        ),
        "zai": Vendor(
            "https://api.z.ai/api/coding/paas/v4",
            ("ZAI_API_KEY",),
            regions={"cn": "https://open.bigmodel.cn/api/coding/paas/v4"},
        ),
        # Its address is made of `resource` and `deployment`.
        "azure": Vendor(
            None,
            ("AZURE_OPENAI_API_KEY",),
            max_tokens_field="max_completion_tokens",
            cache_key=True,
            uses_openai_sdk=True,
        ),
        # Left to itself Ollama takes 4,096 tokens, which a system prompt and a few tools half fill.
        "ollama": Vendor("http://localhost:11434", context_window=16_384, protocol="ollama"),
        "llamacpp": Vendor("http://localhost:8080/v1"),
        "lmstudio": Vendor("http://localhost:1234/v1"),
        "vllm": Vendor("http://localhost:8000/v1"),
        "sglang": Vendor("http://localhost:30000/v1"),
        "litellm": Vendor("http://localhost:4000/v1"),
        "custom": Vendor(None),
        "openai-compatible": Vendor(None),
    }
)
