import os
from datetime import datetime

from sqlalchemy import DateTime, Engine, ForeignKey, Select, Text, create_engine, func, make_url, select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    pass


class Movie(Base):
    __tablename__ = "movies"

    id: Mapped[int] = mapped_column(primary_key=True)
    title: Mapped[str] = mapped_column(Text)


class Rating(Base):
    __tablename__ = "ratings"

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(index=True)
    movie_id: Mapped[int] = mapped_column(ForeignKey("movies.id"))
    rating: Mapped[int]
    rated_at: Mapped[datetime] = mapped_column(DateTime(timezone=True), server_default=func.now())


def create_database_engine() -> Engine:
    return create_engine(make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+psycopg"))


def select_similar_movies(movie_id: int, count: int = 5) -> Select[Movie, float]:
    similar = func.recommend(movie_id, count).table_valued("item_id", "score")
    return (
        select(Movie, similar.c.score)
        .join(similar, similar.c.item_id == Movie.id)
        .order_by(similar.c.score.desc(), Movie.id)
    )


def select_movies_for_user(user_id: int, count: int = 5) -> Select[Movie]:
    personal = func.recommend_for_user(user_id, count).table_valued("item_id", with_ordinality="ordinality")
    return select(Movie).join(personal, personal.c.item_id == Movie.id).order_by(personal.c.ordinality)
