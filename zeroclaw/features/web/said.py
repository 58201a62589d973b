"""What a person or a program sends, whichever route it came by."""

from dataclasses import dataclass

from zeroclaw_channels.web.channel import MAX_FILE_MIB

from .wire import Refused

MAX_FILES = 10
TOO_MANY_FILES = f"A message has at most {MAX_FILES} files, of {MAX_FILE_MIB} MiB together."


@dataclass(frozen=True, slots=True)
class File:
    name: str
    media_type: str
    content: bytes


@dataclass(frozen=True, slots=True)
class Said:
    """One message."""

    text: str
    files: tuple[File, ...] = ()
    role: str = "user"

    @property
    def file_bytes(self) -> int:
        return sum(len(file.content) for file in self.files)

    @property
    def text_bytes(self) -> int:
        return len(self.text.encode(errors="replace"))

    @property
    def size(self) -> int:
        return self.text_bytes + self.file_bytes

    def check_files(self) -> None:
        if len(self.files) > MAX_FILES or self.file_bytes > MAX_FILE_MIB << 20:
            raise Refused(413, TOO_MANY_FILES)
