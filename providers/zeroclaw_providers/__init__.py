"""Language models behind one stream contract."""

from .errors import Failure, ProviderError
from .events import Final, StreamChunk, StreamEvent, TextDelta, ToolCallDelta
from .factory import create_provider
from .messages import (
    AssistantMessage,
    Image,
    Message,
    PreExecutedToolCall,
    PreExecutedToolResult,
    Request,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    ToolSpec,
    Usage,
    UserMessage,
)
from .provider import Provider
from .stream import MessageEvent, MessageStream
from .vendors import VENDORS, Vendor

__all__ = [
    "VENDORS",
    "AssistantMessage",
    "Failure",
    "Final",
    "Image",
    "Message",
    "MessageEvent",
    "MessageStream",
    "PreExecutedToolCall",
    "PreExecutedToolResult",
    "Provider",
    "ProviderError",
    "Request",
    "StreamChunk",
    "StreamEvent",
    "Text",
    "TextDelta",
    "Thinking",
    "ToolCall",
    "ToolCallDelta",
    "ToolResult",
    "ToolSpec",
    "Usage",
    "UserMessage",
    "Vendor",
    "create_provider",
]
