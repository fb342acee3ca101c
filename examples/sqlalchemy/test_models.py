"""Migrates the empty database in DATABASE_URL, and runs each test in a transaction that is rolled back."""

import pytest
from alembic import command
from alembic.config import Config
from models import Movie, Rating, create_database_engine, select_movies_for_user, select_similar_movies
from sqlalchemy import func, select
from sqlalchemy.orm import Session

TITLES = {1: "Alien", 2: "Aliens", 3: "Blade Runner", 4: "Amelie"}
RATINGS_BY_USER = {1: {1: 5, 2: 5, 4: 1}, 2: {1: 5, 2: 4, 4: 1}, 3: {1: 5, 3: 5, 4: 2}}


@pytest.fixture(scope="session")
def engine():
    config = Config(toml_file="pyproject.toml")
    command.upgrade(config, "head")
    yield create_database_engine()
    command.downgrade(config, "base")


@pytest.fixture
def session(engine):
    with engine.connect() as connection, connection.begin() as transaction:
        with Session(connection, join_transaction_mode="create_savepoint") as session:
            session.add_all(Movie(id=movie_id, title=title) for movie_id, title in TITLES.items())
            session.flush()
            session.add_all(
                Rating(user_id=user_id, movie_id=movie_id, rating=rating)
                for user_id, ratings in RATINGS_BY_USER.items()
                for movie_id, rating in ratings.items()
            )
            session.commit()
            session.execute(select(func.rebuild_matrix()))
            yield session
        transaction.rollback()


def test_similar_movies_have_scores(session):
    movies = [(movie.title, score) for movie, score in session.execute(select_similar_movies(1))]
    assert movies == [("Aliens", 2 / 3), ("Blade Runner", 1 / 3)]


def test_new_rating_changes_personal_list(session):
    assert session.scalar(select_movies_for_user(4)).title == "Alien"
    session.add(Rating(user_id=4, movie_id=1, rating=5))
    assert [movie.title for movie in session.scalars(select_movies_for_user(4, count=2))] == ["Aliens", "Blade Runner"]


def test_autogenerate_ignores_pgrec(engine):
    command.check(Config(toml_file="pyproject.toml"))
