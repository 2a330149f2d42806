"""Writing a file whole or not at all."""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import threading
import weakref
from collections.abc import Iterator
from typing import BinaryIO, TypeAlias

StrPath: TypeAlias = str | os.PathLike[str]


class _Writers:
    """The blocks of this process that are writing to one path."""

    latest = -1
    """The serial number of the one that began last, among those whose file is in place."""


_ACCESS_LIST = "system.posix_acl_access"
_SERIALS = itertools.count()
_WRITERS: weakref.WeakValueDictionary[str, _Writers] = weakref.WeakValueDictionary()
_LOCK = threading.RLock()  # A signal handler may save too.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
    )


@contextlib.contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Open a hidden file beside `path`, which takes its place once the block has ended well.

    Readers, and whoever starts after a crash, see the old file or the new one. Of blocks that
    overlap, the one that began last prevails. A link is followed, and the old file's owner and
    permissions are kept.
    """
    target = os.path.realpath(path)
    exists = os.path.exists(target)
    if exists and not os.path.isfile(target):
        raise OSError(f"{os.fspath(path)!r} must be an ordinary file, if it exists")
    if exists and not os.access(target, os.W_OK, effective_ids=os.name == "posix"):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    with _LOCK:
        writers, serial = _WRITERS.setdefault(target, _Writers()), next(_SERIALS)
    folder, name = os.path.split(target)
    temporary = os.path.join(folder, f".{name[:50]}.{os.urandom(6).hex()}.tmp")
    mode = 0o600 if exists else 0o666
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if exists and os.name == "posix":
                _copy_access(target, file.fileno())
            yield file
            file.flush()
            os.fsync(file.fileno())
        with _LOCK:
            if serial > writers.latest:
                os.replace(temporary, target)
                writers.latest = serial
    except OSError as error:
        if error.filename in (temporary, None) and error.errno:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with contextlib.suppress(OSError):
            os.remove(temporary)
    # This makes the new name survive a power cut. Some systems cannot sync a folder.
    with contextlib.suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _copy_access(source: str, temporary: int) -> None:
    """Give an open file the owner, group, mode and access list of another, as far as is allowed."""
    old = os.stat(source)
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with contextlib.suppress(OSError):  # Only root may give a file away.
            os.fchown(temporary, owner, group)
    is_same_group = os.fstat(temporary).st_gid == old.st_gid
    os.fchmod(temporary, old.st_mode & (0o777 if is_same_group else 0o707))
    if is_same_group and hasattr(os, "getxattr"):
        with contextlib.suppress(OSError):  # Most files have none.
            os.setxattr(temporary, _ACCESS_LIST, os.getxattr(source, _ACCESS_LIST))
