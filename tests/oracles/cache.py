"""Folders that are slow to make, kept between runs."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ingot"


def cached_folder(name: str, identity: object, make: Callable[[Path], None]) -> Path:
    """A folder that `make` has filled. It is made again when the repr of `identity` changes."""
    folder = CACHE / "oracles" / f"{name}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:12]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests run in several processes
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                draft = Path(scratch, name)
                draft.mkdir()
                make(draft)
                draft.rename(folder)
    return folder
