"""Reaching S3. Two clients do so, s3fs for files and polars for tables, and both must be the same user in one region.

botocore alone reads the environment and the profiles, and polars is told what it found.
"""

import os
import re
import time
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

from upath import UPath

from detslice.model.errors import InputError

CREDENTIAL_SECONDS = 300  # after which polars asks for them again, so that temporary ones are renewed
_AMAZONS_OWN = re.compile(r"https://s3(\.[a-z0-9-]+)?\.amazonaws\.com(\.cn)?")


def locate(address: str) -> UPath:
    scheme, _, rest = address.partition("://")
    bucket = rest.partition("/")[0]
    # Paths are stored in tables and shown in logs, so none may hold a secret.
    if scheme != "s3" or {"@", ":"} & set(bucket):
        raise InputError("A path is local, or s3://BUCKET/KEY with its credentials in the environment.")
    try:
        _region_of(bucket)  # so that a wrong address or key is named here
        return _path(address)
    except ImportError:
        raise InputError("Paths on S3 need detslice's `s3` extra. Install it with pip.") from None
    except Exception as error:  # the client's errors share no base class
        raise InputError(f"Cannot reach {address}: {error}. Check the AWS_ variables in the environment.") from None


def _path(address: str) -> UPath:
    """botocore knows only AWS_DEFAULT_REGION, where every other client prefers AWS_REGION."""
    region = {"region_name": os.environ["AWS_REGION"]} if os.environ.get("AWS_REGION") else {}
    return UPath(address, use_listings_cache=False, client_kwargs=region)  # no cache, as other machines write there too


@cache
def _region_of(bucket: str) -> str:
    """The bucket's own, if the server tells it. botocore would follow a redirect there, but polars does not."""
    files, headers = _path(f"s3://{bucket}").fs, {}
    with suppress(PermissionError):  # the credentials may be for a part of the bucket only
        headers = files.call_s3("head_bucket", Bucket=bucket)["ResponseMetadata"]["HTTPHeaders"]
    return str(headers.get("x-amz-bucket-region") or files.s3.meta.region_name).replace("aws-global", "us-east-1")


def polars_options(path: UPath) -> dict[str, Any]:
    """The keywords with which polars reads that path."""
    options = {"aws_region": _region_of(path.drive)}
    endpoint = path.fs.s3.meta.endpoint_url
    if not _AMAZONS_OWN.fullmatch(endpoint):
        options["aws_endpoint_url"] = endpoint
    return {"storage_options": options, "credential_provider": _credentials}


def _credentials() -> tuple[dict[str, str], int]:
    found = _session().get_credentials().get_frozen_credentials()
    keys = {"aws_access_key_id": found.access_key, "aws_secret_access_key": found.secret_key}
    token = {"aws_session_token": found.token} if found.token else {}
    return keys | token, int(time.time()) + CREDENTIAL_SECONDS


@cache
def _session() -> Any:
    return import_module("botocore.session").Session()
