import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from jsonschema_specifications import REGISTRY

from tests.sims.model import Answer
from tests.sims.model_client import QUESTION, WEATHER, ask
from zeroclaw_providers import Request, ToolSpec
from zeroclaw_providers.schemas import with_portable_tools


def portable(tool):
    return with_portable_tools(Request((), tools=(tool,))).tools[0]


TEXT, NUMBER = {"type": "string"}, {"type": "number"}
BY_PAGE = {"properties": {"site": TEXT, "page": TEXT}, "required": ["site", "page"]}
BY_URL = {"properties": {"site": NUMBER, "url": TEXT}, "required": ["site", "url"]}


def flat(schema):
    return portable(ToolSpec("open", "Opens it.", schema))


def test_a_plain_schema_stays_as_it_is():
    assert json.dumps(portable(WEATHER).parameters) == json.dumps(WEATHER.parameters)


@pytest.mark.parametrize("keyword", ["oneOf", "anyOf"])
def test_alternatives_are_merged_and_told_in_words(keyword):
    tool = flat({keyword: [BY_PAGE, BY_URL]})
    properties = {"site": {"anyOf": [TEXT, NUMBER]}, "page": TEXT, "url": TEXT}
    assert tool.parameters == {"type": "object", "properties": properties, "required": ["site"]}
    assert tool.description == "Opens it. Give page, or url."


def test_references_are_followed_even_in_a_circle():
    schema = {"allOf": [{"$ref": "#/$defs/page"}, {"$ref": "#"}], "$defs": {"page": BY_PAGE}}
    assert flat(schema).parameters["required"] == ["site", "page"]


def test_flaws_further_down_are_mended_but_not_in_names():
    properties = {"required": {"type": "array", "required": True}, "items": {"$ref": "#/nowhere"}}
    mended = {"required": {"type": "array", "items": {}}, "items": {}}
    assert flat({"properties": properties}).parameters["properties"] == mended


keywords = st.sampled_from(
    ["oneOf", "anyOf", "allOf", "$ref", "properties", "required", "items", "type", "a"]
)
values = st.recursive(
    st.sampled_from([None, True, 1, "a", "#", "#/a", "#/oneOf/0", "array"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keywords, inner, max_size=3),
    max_leaves=12,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(keywords, values, max_size=3))
def test_any_schema_becomes_a_plain_object_and_is_left_untouched(schema):
    before = json.dumps(schema)
    parameters = flat(schema).parameters
    assert parameters["type"] == "object"
    assert not parameters.keys() & {"oneOf", "anyOf", "allOf", "$ref"}
    assert json.dumps(schema) == before


async def test_every_protocol_sends_the_flat_one(model, protocol):
    await ask(model, protocol, replace(QUESTION, tools=(ToolSpec("open", "", {"oneOf": [BY_PAGE, BY_URL]}),)))
    assert "oneOf" not in model.requests[0].text
    assert '"url"' in model.requests[0].text


def test_older_drafts_are_respelled_and_references_follow():
    pair = {"type": "array", "items": [NUMBER, {"$ref": "#/properties/$at/items/0"}]}
    properties = {"$at": pair, "size": {"minimum": 0, "exclusiveMinimum": True, "exclusiveMaximum": False}}
    schema = flat({"$schema": "http://json-schema.org/draft-07/schema#", "properties": properties}).parameters
    at = {"type": "array", "items": {}, "prefixItems": [NUMBER, {"$ref": "#/properties/at/prefixItems/0"}]}
    assert schema == {"type": "object", "properties": {"at": at, "size": {"exclusiveMinimum": 0}}}


def keywords_of_2020_12():
    parts = (REGISTRY.contents(uri) for uri in REGISTRY if "2020-12" in uri)
    return sorted({keyword for part in parts for keyword in part.get("properties", ())})


any_keyword = st.sampled_from(keywords_of_2020_12())
anything = st.recursive(
    st.sampled_from([None, True, -1, 0, 1.5, "a", "(", "#", "array", ["a", "a"], ["null"], {"(": 1}]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(any_keyword, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.dictionaries(any_keyword, anything, max_size=8))
def test_any_schema_becomes_valid(schema):
    Draft202012Validator.check_schema(flat(schema | {"properties": {"inner": schema}}).parameters)


async def test_odd_names_are_changed_for_the_vendor_and_back_for_the_call(model, protocol):
    own = {"filter[name]": "a", "filter_name": "b", "$top": "c", "城市": "d", "x" * 70: "e"}
    tool = ToolSpec("find", "", {"properties": dict.fromkeys(own, TEXT), "required": ["$top"]})
    plain = {"filter_name_2": "a", "filter_name": "b", "top": "c", "argument": "d", "x" * 56: "e"}
    assert list(portable(tool).parameters["properties"]) == list(plain)
    assert portable(tool).parameters["required"] == ["top"]
    assert "`argument` stands for `城市`" in portable(tool).description
    model.will(Answer(calls=[("find", plain)]))
    request = replace(QUESTION, tools=(tool,))
    message = await ask(model, protocol, request)
    assert message.calls[0].parse() == own
    await ask(model, protocol, replace(request, messages=(*request.messages, message)))
    assert model.requests[1].text.count("filter[name]") == 1  # in the description, and not in the past call
