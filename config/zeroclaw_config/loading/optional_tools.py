"""Web search and skill bundles. A value that cannot be used switches its feature off, with a warning.

Files of the Rust ZeroClaw have these tables too, with values that only it knows, and must still start.
"""

from importlib.util import find_spec

from pydantic import ValidationError

from ..extras import install_command
from ..schema.base import Table
from ..schema.search import WebSearchConfig
from ..schema.skills import SkillBundle
from .draft import Draft, Key

_SEARCH = ("web_search",)
_NEEDED_KEYS = {"searxng": "searxng_instance_url", "brave": "brave_api_key", "tavily": "tavily_api_key"}


def adapt_web_search(draft: Draft) -> None:
    draft.move((*_SEARCH, "provider"), (*_SEARCH, "search_provider"))
    if draft.get(*_SEARCH, "enabled") is False:
        draft.dormant.append(_SEARCH)


def switch_off_unusable_tools(draft: Draft) -> None:
    _settle_web_search(draft)
    for name in list(draft.table("skill_bundles")):
        _validate(draft, ("skill_bundles", name), SkillBundle)
        _switch_off_if_faulty(draft, ("skill_bundles", name), "The bundle is left out")
    for agent in draft.tables("agents"):
        key = (*agent, "skill_bundles")
        for name in set(draft.texts(*key)) - set(draft.table("skill_bundles")):
            draft.warn(key, f'names "{name}", which is left out. Add a [skill_bundles.{name}] table')


def _settle_web_search(draft: Draft) -> None:
    if draft.get(*_SEARCH) is None:
        return
    choice = (*_SEARCH, "search_provider")
    if provider := draft.text(*choice).strip().lower():
        draft.put(choice, provider)
    if not draft.is_dormant(_SEARCH):
        needed = _NEEDED_KEYS.get(provider)
        if needed and not draft.get(*_SEARCH, needed):
            draft.fail(choice, f"is {provider}, which needs {needed}")
        elif provider in ("", "duckduckgo") and not find_spec("ddgs"):
            draft.fail(_SEARCH, f"uses DuckDuckGo, which needs an extra: `{install_command('duckduckgo')}`")
    _validate(draft, _SEARCH, WebSearchConfig)
    _switch_off_if_faulty(draft, _SEARCH, "Web search is off")


def _validate(draft: Draft, key: Key, kind: type[Table]) -> None:
    try:
        kind.model_validate(draft.get(*key))
    except ValidationError as error:
        for fault in error.errors():
            reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
            draft.fail((*key, *fault["loc"][:1]), reason.replace("'", '"'))


def _switch_off_if_faulty(draft: Draft, key: Key, consequence: str) -> None:
    if draft.downgrade(key, consequence):
        draft.pop(*key)
