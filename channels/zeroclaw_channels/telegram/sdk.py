"""aiogram, whose types decode what comes in. It takes seconds to import, so only receiving may need it.

It builds hundreds of models that all live on, and the garbage collector would search them again and again.
"""

import gc

_was_collecting = gc.isenabled()
gc.disable()
try:
    from aiogram import types
finally:
    if _was_collecting:
        gc.enable()

__all__ = ["types"]
