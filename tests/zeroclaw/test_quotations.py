"""The index of answers finds what comparing with each would."""

from hypothesis import given, settings
from hypothesis import strategies as st

from zeroclaw.core.erasure import is_quotation_of
from zeroclaw.store.quotations import AnswerIndex

texts = st.sets(st.sampled_from("abcdefghijklmnop"))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(texts, st.lists(texts, max_size=4))
def test_it_misses_no_quotation_and_adds_none(quoted, answers):
    expected = any(is_quotation_of(quoted, answer) for answer in answers)
    assert AnswerIndex(map(" ".join, answers)).is_quoted_by(" ".join(quoted)) == expected
