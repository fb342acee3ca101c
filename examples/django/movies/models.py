from django.db import models
from django.db.models.functions import Now
from django.db.models.query import RawQuerySet


class MovieManager(models.Manager):
    """Each list is one query. It returns Movie instances, best first, with a `score` attribute."""

    def find_similar(self, movie_id: int, count: int = 5) -> RawQuerySet:
        return self.raw(
            "SELECT movies.*, score FROM recommend(%s, %s) JOIN movies ON id = item_id ORDER BY score DESC, id",
            [movie_id, count],
        )

    def recommend_for_user(self, user_id: int, count: int = 5) -> RawQuerySet:
        return self.raw(
            """
            SELECT movies.*, list.score
            FROM recommend_for_user(%s, %s) WITH ORDINALITY list JOIN movies ON id = item_id
            ORDER BY list.ordinality
            """,
            [user_id, count],
        )


class Movie(models.Model):
    title = models.TextField()

    objects = MovieManager()

    class Meta:
        db_table = "movies"


class Rating(models.Model):
    user_id = models.BigIntegerField(db_index=True)
    movie = models.ForeignKey(Movie, on_delete=models.CASCADE)
    rating = models.IntegerField()
    rated_at = models.DateTimeField(db_default=Now())

    class Meta:
        db_table = "ratings"
