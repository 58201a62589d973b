"""A file that is never on a disk, for text that may hold secrets."""

import os

_MFD_CLOEXEC = 1


def memory_file(name: str) -> int:
    """Calls the C library, because a Python built for old systems, as conda's is, lacks `os.memfd_create`."""
    import ctypes

    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _MFD_CLOEXEC)
    if descriptor < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return descriptor
