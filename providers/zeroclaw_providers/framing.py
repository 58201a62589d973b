"""Cuts a response body into payloads, wherever the network happened to split it.

This works on bytes: text splitters also break at U+2028, which JSON may hold unescaped.
"""

from codecs import BOM_UTF8

from .errors import ProviderError

MAX_EVENT_BYTES = 16 << 20
_NAMES_WITH_DATA = (b"", b"message", b"error", b"done")


def check_size(size: int) -> None:
    if size > MAX_EVENT_BYTES:
        raise ProviderError("fatal", f"the server sent more than {MAX_EVENT_BYTES >> 20} MiB in one piece")


class Lines:
    """Lines that end in LF, CRLF or CR. An empty chunk is the end of the body."""

    def __init__(self) -> None:
        self._rest = bytearray()
        self._after_cr = False
        self._first = True

    def feed(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            chunk = b"\r\r"
        elif self._after_cr and chunk[0] == 10:
            chunk = chunk[1:]
        self._after_cr = chunk.endswith(b"\r")
        lines = chunk.splitlines()
        unfinished = lines.pop() if chunk and chunk[-1] not in b"\r\n" else b""
        if lines and (self._rest or self._first):
            lines[0] = (bytes(self._rest) + lines[0]).removeprefix(BOM_UTF8)
            self._rest.clear()
            self._first = False
        if unfinished:
            self._rest += unfinished
            check_size(len(self._rest))
        return lines


class JsonLines(Lines):
    def feed(self, chunk: bytes) -> list[bytes]:
        return [line for line in super().feed(chunk) if line.strip()]


class ServerSentEvents(Lines):
    """The data of each event. Every protocol repeats an event's name inside its data."""

    def __init__(self) -> None:
        super().__init__()
        self._data: list[bytes] = []
        self._size = 0
        self._name = b""

    def feed(self, chunk: bytes) -> list[bytes]:
        payloads = []
        for line in super().feed(chunk):
            if not line:
                payload = b"\n".join(self._data).strip()
                # A gateway's own events, such as `ping`, need not be JSON.
                if payload and (self._name in _NAMES_WITH_DATA or payload.startswith(b"{")):
                    payloads.append(payload)
                self._data = []
                self._size = 0
                self._name = b""
            elif line[:5] == b"data:":
                self._data.append(line[5:])
                self._size += len(line)
                check_size(self._size)
            elif line[:6] == b"event:":
                self._name = line[6:].strip()
        return payloads
