"""Tool names that every vendor accepts."""

import hashlib
import re

LONGEST = 64


def likeness(name: str) -> str:
    return re.sub(r"^(?![A-Za-z_])|[^A-Za-z0-9_-]", "_", name)


def valid_name(name: str) -> str:
    """`name` if it will do. Else its likeness, with a digest that keeps it apart from any other."""
    if likeness(name) == name and len(name) <= LONGEST:
        return name
    return f"{likeness(name)[: LONGEST - 7]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"
