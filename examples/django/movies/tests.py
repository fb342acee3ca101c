from django.db import connection
from django.test import TestCase, TransactionTestCase

from movies.models import Movie, Rating

RATINGS_BY_USER = {
    1: {"Alien": 5, "Aliens": 5, "Amelie": 1},
    2: {"Alien": 5, "Aliens": 4, "Amelie": 1},
    3: {"Alien": 5, "Blade Runner": 5, "Amelie": 2},
}


class RecommendationTests:
    def setUp(self):
        for user_id, ratings in RATINGS_BY_USER.items():
            for title, rating in ratings.items():
                movie, _ = Movie.objects.get_or_create(title=title)
                Rating.objects.create(user_id=user_id, movie=movie, rating=rating)
        with connection.cursor() as cursor:
            cursor.execute("SELECT rebuild_matrix()")
        self.alien = Movie.objects.get(title="Alien")

    def test_similar_movies_take_one_query(self):
        with self.assertNumQueries(1):
            movies = [(movie.title, movie.score) for movie in Movie.objects.find_similar(self.alien.id)]
        self.assertEqual(movies, [("Aliens", 2 / 3), ("Blade Runner", 1 / 3)])

    def test_new_rating_changes_personal_list(self):
        self.assertEqual(Movie.objects.recommend_for_user(4)[0].title, "Alien")
        Rating.objects.create(user_id=4, movie=self.alien, rating=5)
        with self.assertNumQueries(1):
            titles = [movie.title for movie in Movie.objects.recommend_for_user(4, count=2)]
        self.assertEqual(titles, ["Aliens", "Blade Runner"])


class RollbackTests(RecommendationTests, TestCase):
    """Each test runs in a transaction that is rolled back."""


class TruncationTests(RecommendationTests, TransactionTestCase):
    """Each write commits, and the tables are truncated after each test."""
