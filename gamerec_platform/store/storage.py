"""Turn a path or an s3:// address into a location."""

import errno
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Any

from gamerec_platform.model.settings import StorageSettings
from gamerec_platform.store.location import LocalLocation, Location

S3_ATTEMPTS = 5
REQUESTER_PAYS = {"x-amz-request-payer": "requester"}
S3Client = Callable[[StorageSettings], Any]
Signer = Callable[[Location, float], str]  # It gives a link to the file that lasts so many days.


def once_a_process(make_client: S3Client) -> S3Client:
    """A forked worker that kept its parent's connections would read answers that are meant for its siblings."""
    cached = cache(make_client)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=cached.cache_clear)
    return cached


@once_a_process
def plain_s3_client(settings: StorageSettings) -> Any:
    """For `gamerec audit` and the Python API, which do without Dagster."""
    import boto3
    from botocore.config import Config

    config = Config(retries={"max_attempts": S3_ATTEMPTS, "mode": "standard"}, signature_version="s3v4")
    client = boto3.Session().client(
        "s3", endpoint_url=settings.endpoint_url, region_name=settings.region, config=config
    )
    return with_access(client, settings)


def with_access(client: Any, settings: StorageSettings) -> Any:
    """Without credentials, requests go unsigned, which a public bucket accepts."""
    import boto3
    from botocore import UNSIGNED

    if boto3.Session().get_credentials() is None:
        client.meta.events.register_first("choose-signer.s3", lambda **_: UNSIGNED)
        client.meta.events.register("after-call.s3", _explain("no AWS credentials were found"))
    elif settings.requester_pays:
        client.meta.events.register("before-call.s3", lambda params, **_: params["headers"].update(REQUESTER_PAYS))
    else:
        client.meta.events.register("after-call.s3", _explain("a requester-pays bucket needs storage.requester_pays"))
    return client


def _explain(hint: str) -> Callable[..., None]:
    """S3 does not say why it refuses."""

    def add_hint(http_response: Any, parsed: dict[str, Any], **_: Any) -> None:
        if http_response.status_code == HTTPStatus.FORBIDDEN:
            parsed["Error"]["Message"] = f"{parsed['Error'].get('Message')} ({hint})"

    return add_hint


@dataclass(frozen=True)
class Storage:
    """It holds no connection, so it can be handed to a child process."""

    settings: StorageSettings = field(default_factory=StorageSettings)
    s3_client: S3Client = plain_s3_client

    def signers(self, file: Location) -> list[Signer]:
        """Return the ways to presign links into this file's bucket, the likeliest first.

        The client follows a bucket to its region by itself, but a link cannot. Some other stores name a region
        that they take no signature for, so the client's own comes second.
        """
        from botocore.exceptions import BotoCoreError, ClientError

        client = self.s3_client(self.settings)
        try:
            answer = client.head_bucket(Bucket=_bucket_and_key(file.uri)[0])
        except ClientError as refusal:  # Under a grant for one prefix, the refusal still names the region.
            answer = refusal.response
        except BotoCoreError as error:
            raise OSError(errno.EIO, str(error), file.uri) from error
        named = answer["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region")
        regions = dict.fromkeys(filter(None, (named, client.meta.region_name)))
        return [_signer(self.settings, region, ".amazonaws.com" in client.meta.endpoint_url) for region in regions]

    def at(self, uri: str) -> Location:
        """For a `Location.uri` that was stored, which is resolved already."""
        return self.locate(uri) if uri.startswith("s3://") else LocalLocation(uri)

    def locate(self, uri: str | Path) -> Location:
        if not str(uri).startswith("s3://"):
            return LocalLocation(local_path(uri))
        from gamerec_platform.store.s3 import S3Location

        return S3Location(self.s3_client(self.settings), *_bucket_and_key(str(uri)))


def _bucket_and_key(uri: str) -> tuple[str, str]:
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    return bucket, key.strip("/")


def _signer(settings: StorageSettings, region: str, is_aws: bool) -> Signer:
    """Only with virtual addressing does a link name its region's host, and AWS's newer regions answer at no other."""
    import boto3
    from botocore.config import Config

    config = Config(signature_version="s3v4", s3={"addressing_style": "virtual"} if is_aws else None)
    client = boto3.Session().client("s3", endpoint_url=settings.endpoint_url, region_name=region, config=config)

    def link(file: Location, days: float) -> str:
        bucket, key = _bucket_and_key(file.uri)
        return client.generate_presigned_url("get_object", {"Bucket": bucket, "Key": key}, math.ceil(days * 86_400))

    return link


def local_path(given: str | Path) -> Path:
    """Folders are resolved. A file that is a link keeps its own name and neighbours."""
    path = Path(os.path.normpath(Path(given).expanduser().absolute()))
    return path.parent.resolve() / path.name if path.is_file() else path.resolve()
