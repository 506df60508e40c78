"""A folder of results, and the journal there that tells our files from the user's."""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gwd_ssc.errors import UserError
from gwd_ssc.io.files import atomic_write

JOURNAL_NAME = ".gwd-ssc-journal"

_CHUNK_BYTES = 1 << 20


def digest_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()[:32]


def key_of(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


class OutputFolder:
    """Writes files atomically, and replaces only those that are still as it wrote them.

    The journal has a line of JSON for each file, with its digest and the job that made it, and a
    line for each note. A line goes in before its file does, so a run may be killed at any moment.
    """

    def __init__(self, root: Path) -> None:
        for folder in root, *root.parents:
            if os.path.lexists(folder) and not folder.is_dir():
                raise UserError(f"{folder} is a file, but --out names a folder")
        self.root = root
        self._journal = root / JOURNAL_NAME
        self._jobs: dict[str, dict[str, str]] = {}  # By file, then by digest, oldest first.
        self._note_offsets: dict[str, int] = {}
        for offset, entry in self._entries():
            self._index(entry, offset)

    def has_written(self, path: Path) -> bool:
        """Whether it ever wrote this path, whatever is there now."""
        return self._name(path) in self._jobs

    def last_job(self, path: Path) -> str | None:
        jobs = self._jobs.get(self._name(path), {})
        return next(reversed(jobs.values()), None)

    def job_of(self, path: Path) -> str | None:
        """The job that made the file, or None if the file is the user's or they have changed it."""
        if not self.has_written(path) or path.is_symlink() or not path.is_file():
            return None
        return self._jobs[self._name(path)].get(digest_of(path))

    def survey(self, paths: Collection[Path], inputs: Collection[Path]) -> dict[Path, str]:
        """The job that made each of `paths` that exists. Refuses any that is not ours."""
        existing = [path for path in paths if os.path.lexists(path)]
        real_inputs = {path.resolve() for path in inputs} if existing else set()
        for path in existing:
            if path.resolve() in real_inputs:
                raise UserError(f"{path} is an input: choose another --out")
        return {path: self._require_ours(path) for path in existing}

    def refuse_leftovers(self, index: Path, replaced: Collection[Path]) -> None:
        """Before `index` numbers the classes anew, refuse if earlier labels would stay below it."""
        written = {self.root / name for name in self._jobs}
        for path in sorted(written.difference(replaced)):
            if path.suffix == ".txt" and path.is_relative_to(index.parent) and path.exists():
                raise UserError(f"{path} may number its classes otherwise: choose another --out")

    @contextmanager
    def writing(self, path: Path, job: str) -> Iterator[Path]:
        """`atomic_write`, entered in the journal."""
        with atomic_write(path) as temporary:
            yield temporary
            if os.path.lexists(path):  # They may have begun to correct it since the run started.
                self._require_ours(path)
            self._append({"file": self._name(path), "digest": digest_of(temporary), "job": job})

    def write(self, path: Path, data: bytes, job: str) -> None:
        with self.writing(path, job) as temporary:
            temporary.write_bytes(data)

    def copy(self, source: Path, path: Path, job: str) -> None:
        with self.writing(path, job) as temporary:
            shutil.copyfile(source, temporary)

    def has_note(self, key: str) -> bool:
        return key in self._note_offsets

    def note(self, key: str, content: Any) -> None:
        self._append({"note": key, "content": content})

    def read_note(self, key: str) -> Any:
        with self._journal.open("rb") as stream:
            stream.seek(self._note_offsets[key])
            return json.loads(stream.readline())["content"]

    def forget_notes(self) -> None:
        """Also forgets each file's older versions, so that the journal does not grow for ever."""
        if not self._jobs:
            return
        # The last but one is still on disk if a run was killed between a line and its file.
        self._jobs = {name: dict([*jobs.items()][-2:]) for name, jobs in self._jobs.items()}
        self._note_offsets.clear()
        with atomic_write(self._journal) as temporary, temporary.open("wb") as stream:
            for name, jobs in self._jobs.items():
                for digest, job in jobs.items():
                    stream.write(_line({"file": name, "digest": digest, "job": job}))

    def _require_ours(self, path: Path) -> str:
        job = self.job_of(path)
        if job is not None:
            return job
        is_edited = self.has_written(path)
        cause = "has changed since gwd-ssc wrote it" if is_edited else "is not gwd-ssc's to replace"
        raise UserError(f"{path} {cause}: choose another --out")

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _append(self, entry: Mapping[str, Any]) -> None:
        line = _line(entry)
        self.root.mkdir(parents=True, exist_ok=True)
        with self._journal.open("ab") as stream:
            stream.write(line)
            stream.flush()
            self._index(entry, stream.tell() - len(line) + 1)

    def _index(self, entry: Mapping[str, Any], offset: int) -> None:
        match entry:
            case {"file": str(name), "digest": str(digest), "job": str(job)}:
                jobs = self._jobs.setdefault(name, {})
                jobs.pop(digest, None)
                jobs[digest] = job
            case {"note": str(key), "content": _}:
                self._note_offsets[key] = offset

    def _entries(self) -> Iterator[tuple[int, Any]]:
        if not self._journal.exists():
            return
        offset = 0
        with self._journal.open("rb") as stream:
            for line in stream:
                # A line may be cut short by a kill. Its file was then not moved into place.
                with suppress(ValueError, RecursionError):
                    yield offset, json.loads(line)
                offset += len(line)


def _line(entry: Mapping[str, Any]) -> bytes:
    """The break comes first, so that a line that was cut short does not spoil the next."""
    return b"\n" + json.dumps(entry).encode()
