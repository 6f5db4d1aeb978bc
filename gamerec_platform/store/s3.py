"""Objects and prefixes in an S3 bucket."""

import errno
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError

from gamerec_platform.store.location import A, B, Entry, Location

BODY_ATTEMPTS = 4
REQUESTS_AT_ONCE = 8
DELETES_A_REQUEST = 1000
ERRNOS = {"404": errno.ENOENT, "NoSuchKey": errno.ENOENT, "403": errno.EACCES, "AccessDenied": errno.EACCES}


@dataclass(frozen=True)
class S3Location(Location):
    client: Any = field(compare=False, repr=False)
    bucket: str
    key: str

    @property
    def uri(self) -> str:
        return f"s3://{self.bucket}/{self.key}".rstrip("/")

    @property
    def parent(self) -> "S3Location":
        return replace(self, key=self.key.rpartition("/")[0])

    def __truediv__(self, relative: str) -> "S3Location":
        return replace(self, key=f"{self.key}/{relative}".strip("/"))

    def stat(self) -> Entry | None:
        if not self.key:
            return None
        try:
            with self._absent_if_unlisted(), self._as_os_error():
                head = self.client.head_object(Bucket=self.bucket, Key=self.key)
        except FileNotFoundError:
            return None
        return Entry(self.name, head["ContentLength"], head["ETag"].strip('"'))

    def walk(self) -> Iterator[Entry]:
        prefix = f"{self.key}/" if self.key else ""
        with self._as_os_error():
            for page in self.client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=prefix):
                for item in page.get("Contents", ()):
                    if not item["Key"].endswith("/"):
                        yield Entry(item["Key"].removeprefix(prefix), item["Size"], item["ETag"].strip('"'))

    def read_bytes(self) -> bytes:
        return self._get()

    def read_range(self, offset: int, size: int) -> bytes:
        return self._get(Range=f"bytes={offset}-{offset + size - 1}")

    def write_bytes(self, data: bytes) -> None:
        with self._as_os_error():
            self.client.put_object(Bucket=self.bucket, Key=self.key, Body=data)

    def upload(self, file: Path) -> None:
        with self._as_os_error():
            self.client.upload_file(str(file), self.bucket, self.key)

    def delete(self) -> None:
        keys = iter([*((self / entry.path).key for entry in self.walk()), *([self.key] if self.stat() else [])])
        while batch := [{"Key": key} for key in islice(keys, DELETES_A_REQUEST)]:
            with self._as_os_error():
                answer = self.client.delete_objects(Bucket=self.bucket, Delete={"Objects": batch})
            if refused := answer.get("Errors"):
                raise OSError(errno.EIO, refused[0]["Message"], f"s3://{self.bucket}/{refused[0]['Key']}")

    def map(self, work: Callable[[A], B], items: Iterable[A]) -> list[B]:
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            return list(pool.map(work, items))

    def _get(self, attempt: int = 1, **options: str) -> bytes:
        """The client retries a failed request, but not a body that breaks off halfway."""
        with self._absent_if_unlisted(), self._as_os_error():
            read: Callable[[], bytes] = self.client.get_object(Bucket=self.bucket, Key=self.key, **options)["Body"].read
            try:
                return read()
            except BotoCoreError:
                if attempt == BODY_ATTEMPTS:
                    raise
        time.sleep(0.1 * 2**attempt)
        return self._get(attempt + 1, **options)

    @contextmanager
    def _absent_if_unlisted(self) -> Iterator[None]:
        """Under a grant for one prefix, S3 answers 403 for a key that is absent, and for the prefix's own name."""
        try:
            yield
        except PermissionError as refusal:
            for prefix in (self.key, f"{self.key}/"):
                with suppress(PermissionError), self._as_os_error():
                    listed = self.client.list_objects_v2(Bucket=self.bucket, Prefix=prefix, MaxKeys=1)
                    break
            else:
                raise
            if any(item["Key"] == self.key for item in listed.get("Contents", ())):
                raise
            raise OSError(errno.ENOENT, "there is no such key", self.uri) from refusal

    @contextmanager
    def _as_os_error(self) -> Iterator[None]:
        try:
            yield
        except ClientError as error:
            raise OSError(ERRNOS.get(error.response["Error"].get("Code"), errno.EIO), str(error), self.uri) from error
        except (BotoCoreError, Boto3Error) as error:
            raise OSError(errno.EIO, str(error), self.uri) from error
