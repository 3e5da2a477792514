import pytest

from tests.support.clouds import CLOUD_TOKEN, TEAM_POLICY, Clouds, lending_environment
from tests.support.proxy import RunningProxy


@pytest.fixture(scope="package")
def _lending(_shared_upstream, tmp_path_factory):
    url = _shared_upstream.url
    env = {**lending_environment(tmp_path_factory.mktemp("keys"), url), "TOOLMEND_UPSTREAM_KEY": CLOUD_TOKEN}
    flags = ["--bedrock-upstream", url, "--vertex-upstream", url, "--no-audit", "--audit", ""]
    with RunningProxy(f"{url}/anthropic", *flags, policy=TEAM_POLICY, env=env) as proxy:
        yield proxy


@pytest.fixture
def clouds(upstream):
    upstream.script = Clouds()
    return upstream.script


@pytest.fixture
def lending(_lending, clouds):
    """One proxy in front of all three stand-ins, with credentials of its own and a team to lend them to."""
    return _lending
