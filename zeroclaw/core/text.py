"""Text of unknown encoding, length or manners, made fit to use."""

import hashlib


def encoding_of(data: bytes) -> str:
    import chardet

    found = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) or 1)
    return found["encoding"] or "utf-8"


def decode(data: bytes) -> str:
    """It takes a few milliseconds a megabyte, and more the first time, so call it in a thread."""
    return data.decode(encoding_of(data), errors="replace")


def printable(text: str) -> str:
    """One line that can neither steer a terminal nor upset a database."""
    return " ".join("".join(map(_shown, text)).split())


def _shown(character: str) -> str:
    return character if character.isprintable() else " "


def digest(text: str) -> str:
    """Its SHA-256, in hex. These are stored, so the recipe must not change."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def clipped(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return f"{text[:most]}\n[Cut here: {len(text) - most:,} more characters are left out.]"
