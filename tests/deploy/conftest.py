import pytest
from deploy.commands import MOVIES, run_query


@pytest.fixture
def app_url(empty_db_url):
    """The MovieLens tables, without pgrec."""
    run_query(empty_db_url, MOVIES)
    return empty_db_url


@pytest.fixture
def model_url(db_url):
    """The MovieLens tables, with their model attached."""
    run_query(db_url, MOVIES)
    run_query(db_url, "SELECT pgrec.attach('ratings', 'user_id', 'movie_id', 'rating', item_table => 'movies')")
    return db_url


@pytest.fixture
def superuser_url(server, empty_db_url):
    return server.url_for(empty_db_url.rpartition("/")[2])
