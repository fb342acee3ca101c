import pytest
from harness import create_model
from samples import generate_visits


@pytest.fixture
def timed(db):
    """A model with times and no ratings, on which the learned lists beat the item matrix."""
    return create_model(db, generate_visits(), rating_column=None, time_column="rated_at")
