"""What barca knows about botocore, which boto3, aiobotocore and s3fs are built on."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("botocore", "barca_botocore", ("botocore",), priority=0)]
