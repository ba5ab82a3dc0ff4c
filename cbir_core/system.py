"""What differs between Linux, macOS and Windows."""

import contextlib
import ctypes
import errno
import functools
import glob
import mmap
import os
import signal
import stat
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

NO_LOCKS = (errno.ENOTSUP, errno.EOPNOTSUPP)
"""How a volume says that it has no such locks, as an SMB share does on macOS."""
_TAG_ATTRIBUTES = (
    *(b"com.apple.metadata:_kMDItemUserTags", b"com.apple.metadata:kMDItemFinderComment"),
    *(b"user.xdg.tags", b"user.xdg.comment", b"user.baloo.rating"),
)

if sys.platform == "win32":
    import msvcrt
    import weakref
    from ctypes import wintypes

    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
    REPLACES_OPEN_FILES = False
    CHARGES_UNTOUCHED_MEMORY = True

    class _Overlapped(ctypes.Structure):
        _fields_ = (("internal", ctypes.c_size_t * 2), ("offset", ctypes.c_uint64), ("event", wintypes.HANDLE))

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _FAIL_IMMEDIATELY, _EXCLUSIVE, _LOCK_VIOLATION = 1, 2, 33

    def try_lock(fd: int, byte: int | None, exclusive: bool) -> bool:
        """Lock one byte for this open file, unless another has it. portalocker cannot choose the byte."""
        handle, flags = wintypes.HANDLE(msvcrt.get_osfhandle(fd)), _FAIL_IMMEDIATELY | _EXCLUSIVE * exclusive
        if _kernel.LockFileEx(handle, flags, 0, 1, 0, ctypes.byref(_Overlapped(offset=byte))):
            return True
        if ctypes.get_last_error() != _LOCK_VIOLATION:
            raise ctypes.WinError(ctypes.get_last_error())
        return False

    def unlock(fd: int, byte: int | None) -> None:
        handle = wintypes.HANDLE(msvcrt.get_osfhandle(fd))
        if not _kernel.UnlockFileEx(handle, 0, 1, 0, ctypes.byref(_Overlapped(offset=byte))):
            raise ctypes.WinError(ctypes.get_last_error())

    def has_separate_flock(fd: int) -> bool:
        return False

    def read_at(fd: int, length: int, offset: int) -> bytes:
        os.lseek(fd, offset, os.SEEK_SET)
        return os.read(fd, length)

    def write_at(fd: int, data: bytes | memoryview, offset: int) -> int:
        os.lseek(fd, offset, os.SEEK_SET)
        return os.write(fd, data)

    def sync_name(path: Path) -> None:
        """A folder cannot be flushed here, but flushing a file takes its name along."""
        with open(path, "r+b") as file:
            sync(file.fileno())

    def open_private(path: str, flags: int) -> int:
        return os.open(path, flags)

    def open_unfollowed(path: str, flags: int) -> int:
        return os.open(path, flags)

    def copy_access(model: os.stat_result, fd: int) -> None:
        """A new file takes its access from its folder."""

    _kernel.VirtualAlloc.restype = ctypes.c_void_p
    _kernel.VirtualAlloc.argtypes = ctypes.c_void_p, ctypes.c_size_t, wintypes.DWORD, wintypes.DWORD
    _kernel.VirtualFree.argtypes = ctypes.c_void_p, ctypes.c_size_t, wintypes.DWORD
    _COMMIT, _RESERVE, _RELEASE, _READ_WRITE = 0x1000, 0x2000, 0x8000, 4

    def lazy_memory(size: int) -> memoryview:
        """Reserve only addresses, which must not be touched before `commit_memory`. An mmap is charged in full."""
        if not (address := _kernel.VirtualAlloc(None, size, _RESERVE, _READ_WRITE)):
            raise MemoryError
        memory = (ctypes.c_char * size).from_address(address)
        weakref.finalize(memory, _kernel.VirtualFree, address, 0, _RELEASE).atexit = False  # a thread may still read it
        return memoryview(memory)

    def commit_memory(address: int, size: int) -> None:
        """Make these bytes usable. Any that already are keep their values."""
        if size and not _kernel.VirtualAlloc(address, size, _COMMIT, _READ_WRITE):
            raise MemoryError

    _kernel.CreateFileW.restype = ctypes.c_ssize_t
    _READ_ATTRIBUTES, _SHARE_ALL, _OPEN_EXISTING, _TICKS_BEFORE_1970 = 0x80, 7, 3, 116_444_736 * 10**9

    def is_being_written(path: str) -> bool:
        """Whether a program keeps readers out of the file, as Explorer does while it copies."""
        try:
            open(path, "rb").close()
        except OSError as error:
            return isinstance(error, PermissionError)
        return False

    def change_time(path: str | os.PathLike[str], status: os.stat_result) -> int:
        """In ns. NTFS keeps one, but Python's st_ctime is the creation time here."""
        facts = (ctypes.c_int64 * 5)()  # a FILE_BASIC_INFO
        handle = _kernel.CreateFileW(os.fspath(path), _READ_ATTRIBUTES, _SHARE_ALL, None, _OPEN_EXISTING, 0, None)
        if handle != -1:
            _kernel.GetFileInformationByHandleEx(wintypes.HANDLE(handle), 0, facts, ctypes.sizeof(facts))
            _kernel.CloseHandle(wintypes.HANDLE(handle))
        return (facts[3] - _TICKS_BEFORE_1970) * 100 if facts[3] else status.st_ctime_ns

else:
    import fcntl

    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
    REPLACES_OPEN_FILES = True
    CHARGES_UNTOUCHED_MEMORY = False

    _NETWORK_FILE_SYSTEMS = (0x6969, 0x517B, 0xFF534D42, 0xFE534D42)  # NFS and three of SMB, from statfs(2)
    _NO_RESERVE = 0x4000 if sys.platform == "linux" else 0  # or it refuses to map more than the machine has
    _libc = ctypes.CDLL(None, use_errno=True)

    def try_lock(fd: int, byte: int | None, exclusive: bool) -> bool:
        """Lock one byte for this open file, or with None take its flock. To be exclusive it must be writable.

        Returns:
            Whether it was granted. On a volume without locks, a shared one always is.

        Raises:
            OSError: The system failed, or an exclusive lock was asked of a volume without locks, which so has no
                writer.
        """
        try:
            if byte is None:
                fcntl.flock(fd, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
            else:
                _set_lock(fd, byte, fcntl.F_WRLCK if exclusive else fcntl.F_RDLCK)
        except (BlockingIOError, PermissionError):  # POSIX allows either
            return False
        except OSError as error:
            if exclusive or error.errno not in NO_LOCKS:
                raise
        return True

    def unlock(fd: int, byte: int | None) -> None:
        try:
            if byte is None:
                fcntl.flock(fd, fcntl.LOCK_UN)
            else:
                _set_lock(fd, byte, fcntl.F_UNLCK)
        except OSError as error:
            if error.errno not in NO_LOCKS:
                raise

    def _set_lock(fd: int, byte: int, kind: int) -> None:
        # Not lockf: its locks belong to the process, so threads share them and closing any descriptor drops them.
        if sys.platform == "darwin":
            fcntl.fcntl(fd, 90, struct.pack("qqihh", byte, 1, 0, kind, os.SEEK_SET))  # F_OFD_SETLK
        else:
            fcntl.fcntl(fd, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", kind, os.SEEK_SET, byte, 1, 0))

    def has_separate_flock(fd: int) -> bool:
        """Whether flock and byte locks ignore each other. Elsewhere a flock is a lock on every byte."""
        if sys.platform != "linux":
            return False
        facts = (ctypes.c_ulong * 32)()  # a struct statfs, which begins with the type
        return _libc.fstatfs(fd, facts) != 0 or facts[0] not in _NETWORK_FILE_SYSTEMS

    read_at, write_at = os.pread, os.pwrite

    def sync_name(path: Path) -> None:
        """Make a rename to this path durable."""
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            sync(folder)
        except OSError as error:
            if error.errno != errno.EINVAL:  # some shares cannot flush a folder
                raise
        finally:
            os.close(folder)

    def open_private(path: str, flags: int) -> int:
        return os.open(path, flags, 0o600)

    def open_unfollowed(path: str, flags: int) -> int:
        return os.open(path, flags | os.O_NOFOLLOW, 0o666)

    def copy_access(model: os.stat_result, fd: int) -> None:
        """As far as allowed: a rootless container cannot name every owner, and FAT has none."""
        for owner in ((-1, model.st_gid), (model.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.fchown(fd, *owner)
        with contextlib.suppress(OSError):
            os.fchmod(fd, stat.S_IMODE(model.st_mode) | stat.S_IWUSR)

    def lazy_memory(size: int) -> memoryview:
        """`size` bytes that take memory only as they are touched, 4 KB at a time."""
        return memoryview(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | _NO_RESERVE))

    def commit_memory(address: int, size: int) -> None:
        """Touching it is enough here."""

    def is_being_written(path: str) -> bool:
        """Whether a program has the file open to write it, as far as that can be told. Only Linux's own disks tell."""
        if sys.platform == "linux":
            with contextlib.suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as file:
                # A lease is refused while there is a writer. One who comes while we hold it would send SIGIO, and kill.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                try:
                    fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                    fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
                except BlockingIOError:
                    return has_separate_flock(file.fileno())  # shares refuse leases for other reasons
        return False

    def change_time(path: str | os.PathLike[str], status: os.stat_result) -> int:
        return status.st_ctime_ns


def write_all(fd: int, data: bytes | memoryview, offset: int) -> None:
    rest = memoryview(data).cast("B")
    while rest:
        written = write_at(fd, rest, offset)
        rest, offset = rest[written:], offset + written


def sync(fd: int) -> None:
    """Return once everything written is on the medium."""
    if sys.platform == "darwin":  # its fsync leaves the data in the drive's cache, to land in any order
        try:
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(fd)


def file_manager_tags(path: str) -> set[tuple[bytes, bytes]]:
    """Return the name and value of each extended attribute in which the Finder or Dolphin keeps what people entered."""
    found: set[tuple[bytes, bytes]] = set()
    if sys.platform != "win32":  # Explorer keeps its tags inside the file
        value, absent = ctypes.create_string_buffer(1 << 16), getattr(errno, "ENOATTR", errno.ENODATA)
        for name in _TAG_ATTRIBUTES:
            # Python has no getxattr on macOS. The last two arguments are macOS's alone, and Linux ignores them.
            if (size := _libc.getxattr(os.fsencode(path), name, value, ctypes.c_size_t(len(value)), 0, 0)) > 0:
                found.add((name, value.raw[:size]))
            elif size < 0 and (code := ctypes.get_errno()) not in (absent, errno.ENOTSUP, errno.EOPNOTSUPP):
                raise OSError(code, os.strerror(code), path)
    return found


def has_trash(path: str) -> bool:
    """Return whether it is safe to try sending this file to the trash.

    Windows deletes for good, without a word, what is sent to the Recycle Bin from a share, a card or a stick.
    Elsewhere the attempt itself fails.
    """
    if sys.platform == "win32":
        volume, fixed_disk = ctypes.create_unicode_buffer(1024), 3
        found = _kernel.GetVolumePathNameW(os.path.realpath(path), volume, len(volume))
        return bool(found) and _kernel.GetDriveTypeW(volume) == fixed_disk
    return True


# Processes, and the shell that starts this one.
if sys.platform == "win32":
    STREAM_ENCODING: str | None = "utf-8"  # a pipe or a file would get a code page, which lacks most names
    _EXTENDED_LIMITS, _NO_CRASH_DIALOG, _KILL_ON_CLOSE = 9, 0x400, 0x2000

    def worker_options(pipe: int) -> dict[str, Any]:
        """For `Popen`: a child that inherits this pipe, and that Ctrl-C does not reach."""
        import subprocess

        os.set_handle_inheritable(pipe, True)
        inherited = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [pipe]})
        return {
            "stdin": subprocess.DEVNULL,
            "startupinfo": inherited,
            "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP,
        }

    @functools.cache
    def _job() -> wintypes.HANDLE:
        """Never closed, so Windows closes it when this process ends, however that happens."""
        job = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
        limits = struct.pack("16xI124x", _KILL_ON_CLOSE | _NO_CRASH_DIALOG)  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
        if not _kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, len(limits)):
            raise ctypes.WinError(ctypes.get_last_error())
        return job

    def adopt(child: Any) -> None:
        """Have this `Popen` end when we do. One that is refused still ends when it next finds its pipe closed."""
        _kernel.AssignProcessToJobObject(_job(), wintypes.HANDLE(child._handle))

    def end_in(seconds: int) -> None:
        """`adopt` sees to it."""

    def become_worker(pipe: int) -> Any:
        """In a child of `worker_options`: its end of the pipe."""
        from multiprocessing.connection import PipeConnection

        return PipeConnection(pipe)

    def interrupt_self() -> None:
        signal.raise_signal(signal.SIGINT)  # os.kill would end the process

    def is_closed_pipe(error: Exception) -> bool:
        """The C runtime has no better word for it than "invalid argument"."""
        unexplained = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
        return unexplained or isinstance(error, BrokenPipeError)

    def expand_home(word: str) -> str:
        return os.path.expanduser(word) if word[:2] in ("~", "~/", "~\\") else word

    def expand_wildcards(word: str) -> list[str]:
        """The shells here leave `*` and `?` to the program. No name can hold those, but many hold brackets."""
        matches = glob.glob(word.replace("[", "[[]")) if {"*", "?"} & set(word) else []
        return sorted(matches) or [word]

else:
    STREAM_ENCODING: str | None = None

    def worker_options(pipe: int) -> dict[str, Any]:
        import subprocess

        return {"stdin": subprocess.PIPE, "pass_fds": [pipe], "process_group": 0}

    def adopt(child: Any) -> None:
        """On Linux `become_worker` sees to it, and elsewhere `end_in` does."""

    def end_in(seconds: int) -> None:
        """End this process then, even inside C code. 0 calls it off."""
        signal.alarm(seconds)

    def become_worker(pipe: int) -> Any:
        from multiprocessing.connection import Connection

        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # it may write to the terminal from the background
        lifeline = os.dup(0)  # the parent never writes to it
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        if sys.platform == "linux":  # its closing sends SIGIO, which ends this process even inside C code
            signal.signal(signal.SIGIO, signal.SIG_DFL)
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        return Connection(pipe)

    def interrupt_self() -> None:
        os.kill(os.getpid(), signal.SIGINT)

    def is_closed_pipe(error: Exception) -> bool:
        return isinstance(error, BrokenPipeError)

    def expand_home(word: str) -> str:
        return word

    def expand_wildcards(word: str) -> list[str]:
        return [word]


def has_aborted(code: int) -> bool:
    """Whether a child with this return code ended itself, as Rust and PDFium do when they are refused memory."""
    if sys.platform == "win32":
        return False
    return -code in (signal.SIGABRT, signal.SIGTRAP, signal.SIGILL)


@contextlib.contextmanager
def memory_limit(more: int) -> Iterator[bool]:
    """Meanwhile this whole process can allocate only so many more bytes. Only Linux holds it to that.

    Yields:
        Whether this is the limit that would be met first, before the user's own or the machine's.
    """
    is_tightest = False
    with contextlib.ExitStack() as restoring:
        if sys.platform == "linux":
            import resource

            before = resource.getrlimit(resource.RLIMIT_DATA)
            with contextlib.suppress(OSError, ValueError):  # without /proc, or under a lower limit
                pages = Path("/proc/self/statm").read_bytes().split()
                mapped, used = int(pages[0]) * mmap.PAGESIZE, int(pages[5]) * mmap.PAGESIZE
                if not 0 <= before[0] < used + more:
                    resource.setrlimit(resource.RLIMIT_DATA, (used + more, before[1]))
                    restoring.callback(resource.setrlimit, resource.RLIMIT_DATA, before)
                    has_room = not 0 <= resource.getrlimit(resource.RLIMIT_AS)[0] < mapped + more
                    is_tightest = has_room and more < os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
        yield is_tightest


@contextlib.contextmanager
def dying_quietly() -> Iterator[None]:
    """Meanwhile this whole process writes nothing to stderr, and on Linux leaves no core file."""
    with contextlib.ExitStack() as restoring, open(os.devnull, "wb") as nothing:
        if sys.platform == "linux":
            import resource

            before = resource.getrlimit(resource.RLIMIT_CORE)
            resource.setrlimit(resource.RLIMIT_CORE, (0, before[1]))
            restoring.callback(resource.setrlimit, resource.RLIMIT_CORE, before)
        restoring.callback(os.close, stderr := os.dup(2))
        restoring.callback(os.dup2, stderr, 2)
        os.dup2(nothing.fileno(), 2)
        yield
