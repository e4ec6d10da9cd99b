import pytest

from barca_core.host.plugins import Host
from barca_core.remote.address import RemoteAddress

AZURE = "DefaultEndpointsProtocol=https;AccountName={};AccountKey={};EndpointSuffix=core.example"


def identity(uri="s3://team/shop", plugins=None, environ=None, **options):
    return RemoteAddress(uri, "default", options).identity(Host((), plugins or {}).registry, environ or {})


def test_whatever_says_where_a_remote_is_tells_it_from_others():
    identities = [
        identity(),
        identity("s3://team/other"),
        identity(endpoint_url="http://127.0.0.1:1"),
        identity(client_kwargs={"endpoint_url": "http://127.0.0.1:2"}),
        identity(environ={"AWS_ENDPOINT_URL_S3": "http://127.0.0.1:3"}),
        identity(environ={"FSSPEC_S3": '{"endpoint_url": "http://127.0.0.1:4"}'}),
        identity(plugins={"fsspec": {"endpoint_url": "http://127.0.0.1:5"}}),
        identity("s3://team/shop?endpoint_override=127.0.0.1:6"),
        *(identity(f"abfs://{container}@account.example/shop") for container in "ab"),
        *(identity("az://team/shop", account_name=account) for account in "ab"),
        *(identity("az://team/shop", connection_string=AZURE.format(account, "k")) for account in "ab"),
        *(identity("az://team/shop", environ={"AZURE_STORAGE_ACCOUNT_NAME": account}) for account in "cd"),
        *(identity("sftp:///shop", host="127.0.0.1", port=port) for port in (1, 2)),
    ]
    assert len(set(identities)) == len(identities)


@pytest.mark.parametrize(
    "given",
    [
        lambda secret: identity(key=secret, secret=secret, config_kwargs={"retries": len(secret)}),
        lambda secret: identity(environ={"AWS_SECRET_ACCESS_KEY": secret, "HOSTNAME": secret}),
        lambda secret: identity(environ={"AZURE_STORAGE_ACCOUNT_NAME": secret}),
        lambda secret: identity(endpoint_url=f"http://me:{secret}@127.0.0.1:1"),
        lambda secret: identity(f"ftp://me:{secret}@127.0.0.1/shop"),
        lambda secret: identity(f"az://team/shop?sig={secret}"),
        lambda secret: identity("az://team/shop", connection_string=AZURE.format("a", secret)),
    ],
)
def test_credentials_and_other_settings_do_not(given):
    assert given("one") == given("an/other==")
