"""Tool names that every vendor accepts."""

import hashlib
import re

LONGEST = 64


def sanitized(name: str) -> str:
    return re.sub(r"^(?![A-Za-z_])|[^A-Za-z0-9_-]", "_", name)


def valid_name(name: str) -> str:
    """`name` if it will do. Else its sanitized form, with a digest that keeps it apart from any other."""
    if sanitized(name) == name and len(name) <= LONGEST:
        return name
    return f"{sanitized(name)[: LONGEST - 7]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"
