"""numba's cache on disk, made so that nothing wrong with it can fail a fit."""

import hashlib
import pickle
from contextlib import suppress
from typing import Any

from numba.core import caching, serialize


class _Sealed(caching.CompileResultCacheImpl):
    """Entries with a checksum. numba has none, and would run damaged machine code."""

    def reduce(self, cres: Any) -> tuple[bytes, bytes]:
        body = serialize.dumps(super().reduce(cres))
        return hashlib.sha256(body).digest(), body

    def rebuild(self, target_context: Any, payload: tuple[bytes, bytes]) -> Any:
        digest, body = payload
        if hashlib.sha256(body).digest() != digest:
            raise ValueError("The cached code is damaged.")
        return super().rebuild(target_context, pickle.loads(body))


class _Forgiving(caching.FunctionCache):
    """A cache in which what cannot be read is missing, and what cannot be written is not kept."""

    _impl_class = _Sealed

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()  # A sound index lets the next save mend the entry.
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # Saving reads the index too.
            super().save_overload(sig, data)


def attach_cache(unit: Any, function: Any) -> None:
    """Do what ``cache=True`` does, for a `unit` of `function` that is not yet compiled."""
    with suppress(RuntimeError, OSError):  # With no writable folder, each process compiles anew.
        unit._cache = _Forgiving(function)
