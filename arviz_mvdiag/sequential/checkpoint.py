"""The folder that a run is saved in: one writer, and one file that is replaced whole."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from arviz_mvdiag.errors import CheckpointError
from arviz_mvdiag.sequential.identity import Identity, mismatch
from arviz_mvdiag.sequential.record import record_text
from arviz_mvdiag.sequential.sampler import Sampler
from arviz_mvdiag.sequential.saved import DIGEST_BYTES, Saved, decode, encode

FILE, PARTIAL, LOCK = "checkpoint.nc", "checkpoint.nc.partial", "checkpoint.lock"
# Sampling goes on for this many times the cost of a save, which leaves saves 2% of the run.
WORK_PER_SAVE = 50
# Until a save of draws has been timed. The cost of an empty one is that of importing libraries.
FIRST_SAVE_SECONDS = 2


class Checkpoint:
    """A folder, and what was `saved` in it before this call. Making one writes nothing."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder).expanduser().absolute()
        self._file = self._folder / FILE
        with self._explained():
            self.saved = self._read()

    @contextmanager
    def claimed(self, sampler: Sampler, identity: Identity) -> Iterator[None]:
        """Be the folder's only writer, and hand `sampler` the chains in it."""
        self._identity = identity if self.saved is None else self.saved.identity
        with self._explained():
            if reason := mismatch(self._identity, identity):
                raise CheckpointError(f"{reason}. Its draws still open from {FILE}")
            lock = self._lock()
        try:
            if self.saved is not None:
                sampler.resume(self.saved.rows, self.saved.chain_states)
                sampler.seconds, sampler.retuned = self.saved.seconds, self.saved.retuned
                self.saved.rows.clear()  # the sampler has its own copy
            else:  # what cannot be saved fails now, rather than after tuning
                self.save(sampler, record_text("running", 0, [], []), judged=False)
            self._note(sampler, time.monotonic() + FIRST_SAVE_SECONDS)
            yield
        finally:
            lock.release()

    def is_due(self, sampler: Sampler) -> bool:
        """Whether there are draws to save, and the time for it has been earned."""
        return time.monotonic() >= self._due and sampler.table.lengths != self._lengths

    def save(self, sampler: Sampler, record: str, judged: bool) -> None:
        """Replace the file. Whatever happens, it is either the old one or the new one."""
        began = time.monotonic()
        with self._explained():
            contents = encode(sampler, self._identity, record, judged)
        partial = self._folder / PARTIAL
        try:
            with partial.open("wb") as file:
                file.write(contents)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._file)
        finally:
            partial.unlink(missing_ok=True)
        self._note(sampler, began + (1 + WORK_PER_SAVE) * (time.monotonic() - began))

    def _note(self, sampler: Sampler, due: float) -> None:
        self._lengths: list[int] = list(sampler.table.lengths)
        self._due: float = due

    def _read(self) -> Saved | None:
        if self._file.is_file():
            return decode(self._file.read_bytes())
        if not self._folder.exists():
            return None
        if not self._folder.is_dir() or set(os.listdir(self._folder)) - {FILE, PARTIAL, LOCK}:
            raise CheckpointError("it holds something else. Name a new or an empty folder")
        return None

    def _lock(self) -> FileLock:
        self._folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._folder / LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise CheckpointError("another run is writing to it") from None
        if self._checksum() != (self.saved and self.saved.checksum):
            lock.release()
            raise CheckpointError("another run wrote to it while this one was compiling")
        return lock

    def _checksum(self) -> bytes | None:
        if not self._file.exists():
            return None
        with self._file.open("rb") as file:
            file.seek(-DIGEST_BYTES, os.SEEK_END)
            return file.read()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except CheckpointError as error:
            raise CheckpointError(f"Cannot use the checkpoint {self._folder}: {error}.") from None
