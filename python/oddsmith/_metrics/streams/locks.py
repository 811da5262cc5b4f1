"""Locks that a fork waits for. A child would otherwise inherit one that no thread can release."""

from __future__ import annotations

import logging  # noqa: F401 - so that a fork takes its lock after ours, whose holder may need it
import os
import threading
from typing import Any
from weakref import WeakValueDictionary

_LOCKS: WeakValueDictionary[int, Any] = WeakValueDictionary()
_forking = threading.local()


def create_lock() -> threading.RLock:
    lock = threading.RLock()
    _LOCKS[id(lock)] = lock
    return lock


def _acquire_all() -> None:
    _forking.acquired = []
    for lock in filter(None, [ref() for ref in _LOCKS.valuerefs()]):
        lock.acquire()
        _forking.acquired.append(lock)


def _release_all() -> None:
    while _forking.acquired:
        _forking.acquired.pop().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_acquire_all, after_in_parent=_release_all, after_in_child=_release_all
    )
