"""The index of quotations finds what comparing with each would."""

from hypothesis import given, settings
from hypothesis import strategies as st

from zeroclaw.core.erasure import is_quotation_of
from zeroclaw.store.quotations import QuotationIndex

texts = st.sets(st.sampled_from("abcdefghijklmnop"))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(texts, max_size=8), texts)
def test_it_misses_no_quotation_and_adds_none(quotations, answer):
    expected = {number for number, quoted in enumerate(quotations) if is_quotation_of(quoted, answer)}
    assert QuotationIndex(quotations).of(answer) == expected
