"""A file that has been found fit to send. Its path alone would not do, since a link can take its place."""

import hashlib
from pathlib import Path, PosixPath
from typing import Self


class CheckedPath(PosixPath):
    """An upload of it fails unless it reads exactly the content that was checked."""

    sha256: str

    @classmethod
    def with_digest(cls, path: Path | str, sha256: str) -> Self:
        checked = cls(path)
        checked.sha256 = sha256
        return checked

    @classmethod
    def with_content(cls, path: Path, content: bytes) -> Self:
        return cls.with_digest(path, hashlib.sha256(content).hexdigest())

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256
