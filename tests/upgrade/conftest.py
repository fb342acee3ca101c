import pytest
from upgrade.release_0_1 import install_release_0_1


@pytest.fixture
def old_url(empty_db_url):
    """A database in which release 0.1 is installed."""
    install_release_0_1(empty_db_url)
    return empty_db_url
