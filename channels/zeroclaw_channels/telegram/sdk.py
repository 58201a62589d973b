"""aiogram, imported here and nowhere else, so that its import is paid for well.

It builds hundreds of models that all live on, and the garbage collector would search them again and again.
"""

import gc

_was_collecting = gc.isenabled()
gc.disable()
try:
    from aiogram import Bot, enums, exceptions, methods, types
    from aiogram.client.session.base import BaseSession
    from aiogram.client.telegram import TelegramAPIServer
    from aiogram.utils.token import TokenValidationError
finally:
    if _was_collecting:
        gc.enable()

__all__ = [
    "BaseSession",
    "Bot",
    "TelegramAPIServer",
    "TokenValidationError",
    "enums",
    "exceptions",
    "methods",
    "types",
]
