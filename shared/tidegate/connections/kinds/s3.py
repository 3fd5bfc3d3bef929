"""A prefix in an S3 bucket. A dataset is an object below it.

A write is one conditional PUT, which carries its stamp as metadata. If another writer came first, the
write is made again on top of that one's.
"""

import io
import random
import re
import tempfile
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, BinaryIO
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from tidegate.connections.base import (
    Connection,
    NoDataset,
    Read,
    Source,
    SourceChanged,
    Stamp,
    Write,
    already_written,
)
from tidegate.connections.files import formats
from tidegate.connections.files.request import MIB
from tidegate.connections.files.s3_object import Ranges, Stamps
from tidegate.schema.errors import BadData, Failed, Invalid
from tidegate.schema.names import quoted, unknown
from tidegate.spec.dataset import Properties

LARGEST_PUT = 5 * 1024 * MIB
_ATTEMPTS = 20
_OPTIONS = ("endpoint", "region")
_KEPT = ("ContentType", "CacheControl", "StorageClass", "ServerSideEncryption", "SSEKMSKeyId")

Head = dict[str, Any]


class _Changed(SourceChanged):
    """The object is no longer the version that the work began with."""


class _Spool(io.BufferedRandom):
    """Stops as soon as the content is more than one PUT can carry."""

    def __init__(self, file: io.RawIOBase, dataset: str) -> None:
        super().__init__(file, MIB)
        self._dataset = dataset

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > LARGEST_PUT:
            raise BadData(
                f"{quoted(self._dataset)} would be larger than the {LARGEST_PUT // MIB:,} MiB that one write "
                "to S3 can carry; write to .parquet or .csv.gz, or split the output"
            )
        return super().write(data)


class S3(Connection):
    def __init__(self, url: str) -> None:
        super().__init__(url)
        try:
            parts = urlsplit(url)
            self._bucket = parts.netloc.rpartition("@")[2]
            if not re.fullmatch(r"[\w.-]+", self._bucket) or parts.fragment:
                raise ValueError
        except ValueError:
            raise Invalid(
                "an S3 connection is s3://BUCKET/PREFIX or s3://KEY:SECRET@BUCKET/PREFIX, "
                "with a / in the secret written as %2F"
            ) from None
        self._options = dict(parse_qsl(parts.query))
        for option in self._options.keys() - _OPTIONS:
            raise Invalid(unknown("option of an S3 connection", option, _OPTIONS))
        self._access_key, self._secret = (
            unquote(each or "") or None for each in (parts.username, parts.password)
        )
        self._prefix = (unquote(parts.path).strip("/") + "/").lstrip("/")

    def check(self) -> None:
        with self._explained(f"the bucket {quoted(self._bucket)}"):
            self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1)

    def datasets(self) -> list[str]:
        with self._explained(f"the bucket {quoted(self._bucket)}"):
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix
            )
            names = (each["Key"][len(self._prefix) :] for page in pages for each in page.get("Contents", ()))
            return sorted(filter(formats.is_listed, names))

    @contextmanager
    def read(self, request: Read) -> Iterator[Source]:
        dataset = request.dataset
        file = self._open(dataset, self._head(dataset))
        if file is None:
            raise NoDataset(unknown("dataset", dataset, ()))
        with file:
            yield formats.read(file, request)

    def fingerprint(self, dataset: str) -> Hashable | None:
        return self._head(dataset).get("ETag")

    def identity(self, dataset: str) -> Hashable:
        return self._options.get("endpoint", "").rstrip("/"), self._bucket, self._prefix + dataset

    def has_rows(self, dataset: str, properties: Properties) -> bool:
        file = self._open(dataset, self._head(dataset))
        return file is not None and formats.has_rows(file, dataset, properties)

    def last_write(self, dataset: str, configuration: str, output: str) -> Stamp | None:
        return _stamps(dataset, self._head(dataset)).last(configuration, output)

    def check_write(self, dataset: str, write: Write) -> None:
        head = self._head(dataset)
        if not _is_written(dataset, head, write.stamp):
            _stamps(dataset, head).with_stamp(write.stamp)
            formats.prepare(self._open(dataset, head), dataset, write)

    def write(self, dataset: str, write: Write) -> None:
        for attempt in range(_ATTEMPTS):
            head = self._head(dataset)
            if _is_written(dataset, head, write.stamp):
                return None
            try:
                return self._replace(dataset, head, write)
            except _Changed:
                time.sleep(random.uniform(0, 0.05 * attempt))
        raise Failed(f"{quoted(dataset)} was changed by another writer during each of {_ATTEMPTS} attempts")

    def close(self) -> None:
        if "_client" in vars(self):
            vars(self).pop("_client").close()

    def _replace(self, dataset: str, head: Head, write: Write) -> None:
        metadata = _stamps(dataset, head).with_stamp(write.stamp)
        if write.require_unchanged:
            write.require_unchanged()
        compose = formats.prepare(self._open(dataset, head), dataset, write)
        with (
            formats.explained("stage", dataset),
            tempfile.TemporaryFile(buffering=0, dir=write.rows.parent) as file,
            _Spool(file, dataset) as content,
        ):
            compose(content)
            content.seek(0)
            # An ETag does not cover metadata: a write of the same bytes shows only in its stamp.
            if _stamps(dataset, self._head(dataset)) != _stamps(dataset, head):
                raise _Changed
            write.before_commit()
            condition = {"IfMatch": head["ETag"]} if head else {"IfNoneMatch": "*"}
            kept = {key: head[key] for key in _KEPT if key in head}
            if head and (tags := self._tags(dataset)):
                kept["Tagging"] = tags
            with self._explained(quoted(dataset)):
                self._client.put_object(
                    **self._address(dataset), Body=content, Metadata=metadata, **condition, **kept
                )

    def _tags(self, dataset: str) -> str:
        """A bucket's policy may protect an object by its tags. Empty if the server does not show them."""
        with self._explained(quoted(dataset)):
            try:
                tags = self._client.get_object_tagging(**self._address(dataset))["TagSet"]
            except ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] not in (403, 405, 501):
                    raise
                return ""
        return urlencode([(each["Key"], each["Value"]) for each in tags], quote_via=quote)

    @cached_property
    def _client(self) -> Any:
        endpoint = self._options.get("endpoint")
        config = Config(
            connect_timeout=10,
            read_timeout=60,
            retries={"mode": "standard", "total_max_attempts": 3},
            s3={"addressing_style": "path" if endpoint else "auto"},
        )
        try:
            session = boto3.Session(self._access_key, self._secret, region_name=self._options.get("region"))
            return session.client("s3", endpoint_url=endpoint, config=config)
        except ValueError:
            raise Invalid(
                "an S3 connection's endpoint is a URL such as https://host:9000, and its region a name"
            ) from None

    def _address(self, dataset: str) -> dict[str, str]:
        formats.require_name(dataset)
        return {"Bucket": self._bucket, "Key": self._prefix + dataset}

    def _head(self, dataset: str) -> Head:
        """Empty if there is no such object."""
        address = self._address(dataset)
        with self._explained(quoted(dataset)):
            try:
                return dict(self._client.head_object(**address))
            except ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] != 404:
                    raise
        # A missing bucket gives the same answer.
        self.check()
        return {}

    def _open(self, dataset: str, head: Head) -> BinaryIO | None:
        def fetch(start: int, end: int) -> bytes:
            with self._explained(quoted(dataset)):
                span = f"bytes={start}-{end - 1}"
                answer = self._client.get_object(**self._address(dataset), Range=span, IfMatch=head["ETag"])
                return bytes(answer["Body"].read())

        return io.BufferedReader(Ranges(head["ContentLength"], fetch), 2 * MIB) if head else None

    @contextmanager
    def _explained(self, what: str) -> Iterator[None]:
        """The driver's own messages may hold a URL or a key."""
        try:
            yield
        except ClientError as error:
            code = str(error.response.get("Error", {}).get("Code"))
            if code in ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"):
                raise _Changed(f"{what} was changed while it was read") from None
            raise Failed(f"S3 refused the request for {what}: {code}") from None
        except NoCredentialsError:
            raise Failed(
                "S3 needs credentials: put KEY:SECRET@ in the URL, or set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY at the site"
            ) from None
        except BotoCoreError as error:
            raise Failed(f"cannot reach {what} in S3: {type(error).__name__}") from None


def _stamps(dataset: str, head: Head) -> Stamps:
    return Stamps(dataset, {key.lower(): value for key, value in head.get("Metadata", {}).items()})


def _is_written(dataset: str, head: Head, stamp: Stamp) -> bool:
    return already_written(_stamps(dataset, head).last(stamp.configuration, stamp.output), stamp, dataset)
