from hypothesis import given
from hypothesis import strategies as st

from zeroclaw.core.redact import MIN_SECRET_CHARS, Redactor

KEY = "sk-0123456789abcdef"


def test_only_known_values_are_masked():
    redact = Redactor([f"Bearer {KEY}", "a long passphrase", "ollama"])
    assert redact(f"{KEY}, a long passphrase") == "[secret], [secret]"
    assert redact("ollama wants a passphrase, 3f9c2ab7d41e") == "ollama wants a passphrase, 3f9c2ab7d41e"


@given(st.text("sk-01 x", max_size=20), st.integers(0, len(KEY)))
def test_text_that_is_growing_never_shows_the_start_of_a_secret(before, length):
    assert KEY[:MIN_SECRET_CHARS] not in Redactor([KEY]).growing(before + KEY[:length])


def test_a_secret_is_found_only_in_the_encodings_that_can_spell_it():
    secret = "秘密の合言葉は山と川"
    redact = Redactor([secret])
    assert redact.occurs_in(f"key = {secret}".encode("utf-16"))
    assert not redact.occurs_in(b"?" * 20)
