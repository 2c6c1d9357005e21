"""The container: an uncompressed zip of one JSON document and NumPy arrays, sealed by a digest."""

import hashlib
import io
import json
import math
import os
import uuid
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from skbayes.storage.schema import VERSION, Content, require_known
from skbayes.support.types import Array

FORMAT = "skbayes-model"
_DOCUMENT = "model.json"
_DIGEST_LENGTH = 64


def write_archive(path: Path, content: Content) -> None:
    """Write beside `path` and then rename, so that a failure leaves any old file whole."""
    arrays: list[Array] = []
    buffer, packed = io.BytesIO(), _pack(content, arrays)
    with zipfile.ZipFile(buffer, "w") as archive:
        document = {"format": FORMAT, "version": packed.pop("version"), "content": packed}
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
        archive.comment = b"0" * _DIGEST_LENGTH
    body = buffer.getbuffer()[:-_DIGEST_LENGTH]
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    old = path.stat() if path.exists() else None
    try:
        # Permissions are checked on opening, so a replacement must be private from the start.
        with open(temporary, "xb", opener=partial(os.open, mode=0o600 if old else 0o666)) as file:
            if old and os.name == "posix":
                _copy_permissions(old, file.fileno())
            file.write(body)
            file.write(_digest(body))
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def read_archive(data: bytes) -> Content:
    """Check the version and the digest, and return the content in the version that it has."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        if any(m.compress_type for m in members) or sum(m.file_size for m in members) > len(data):
            raise ValueError("it has been repacked")
        document = json.loads(archive.read(_DOCUMENT))
        if document["format"] != FORMAT:
            raise ValueError("it is another kind of file")
        require_known(document["version"], range(1, VERSION + 1), "format version")
        if _digest(memoryview(data)[:-_DIGEST_LENGTH]) != data[-_DIGEST_LENGTH:]:
            raise ValueError("its checksum does not match, so it was altered after it was saved")
        files = (archive.open(f"{number}.npy") for number in range(len(members) - 1))
        arrays = [np.lib.format.read_array(file, allow_pickle=False) for file in files]
        return {**_unpack(document["content"], arrays), "version": document["version"]}


def _pack(value: Any, arrays: list[Array]) -> Any:
    """Replace what JSON cannot hold, appending any arrays to `arrays`."""
    if isinstance(value, dict):
        return {key: _pack(part, arrays) for key, part in value.items()}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    return [_pack(item, arrays) for item in value] if isinstance(value, list) else value


def _unpack(value: Any, arrays: list[Array]) -> Any:
    if not isinstance(value, dict):
        return [_unpack(item, arrays) for item in value] if isinstance(value, list) else value
    if value.keys() in ({"array"}, {"float"}):
        return arrays[value["array"]] if "array" in value else float(value["float"])
    return {key: _unpack(part, arrays) for key, part in value.items()}


def _copy_permissions(old: os.stat_result, descriptor: int) -> None:
    """Give a file the mode of `old` and, as far as this user may, its group and owner."""
    with suppress(OSError):
        os.fchown(descriptor, -1, old.st_gid)
        os.fchown(descriptor, old.st_uid, -1)
    same_group = os.fstat(descriptor).st_gid == old.st_gid
    with suppress(OSError):  # Some file systems have no modes.
        os.fchmod(descriptor, old.st_mode & (0o777 if same_group else 0o707))


def _digest(body: Any) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()
