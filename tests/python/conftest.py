import pytest
from wheels import install_wheel


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Variables under which Python imports the package from a wheel that was built here."""
    return install_wheel(tmp_path_factory.mktemp("site"))
