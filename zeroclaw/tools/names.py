"""Tool names that every vendor accepts."""

import hashlib
import re

LONGEST = 64


def valid_name(name: str) -> str:
    """`name` if it will do. Else a likeness, with a digest that keeps it apart from any other."""
    likeness = re.sub(r"^(?![A-Za-z_])|[^A-Za-z0-9_-]", "_", name)
    if likeness == name and len(name) <= LONGEST:
        return name
    return f"{likeness[: LONGEST - 7]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"
