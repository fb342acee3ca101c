"""Synthetic ratings with patterns that a reader can recognise in a list.

Each user prefers two genres and watches each trilogy in order. One recent release is trending.
"""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from pgrec_sql.demo.dataset import Dataset, Movie, Rating

USER_COUNT = 600
HISTORY_DAYS = 180
MAX_DAYS_BETWEEN_SEQUELS = 6
SEQUEL_PROBABILITY = 0.8
# (probability of starting a trilogy, mean rating), inside and outside the user's preferred genres.
PREFERRED_GENRE_BEHAVIOUR = (0.8, 4.3)
OTHER_GENRE_BEHAVIOUR = (0.2, 2.3)
RATING_DEVIATION = 0.8

TRENDING_TITLE = "The Midnight Ferry"
TRENDING_GENRES = ["Crime", "Romance"]
TRENDING_DAYS = 7
TRENDING_PROBABILITY = 0.15

# For each main genre: its trilogies' titles, and their second genres.
TRILOGIES = {
    "Sci-Fi": {"Signal from Titan": "Mystery", "Last Ship to Vega": "Adventure", "Robots of the Rim": "Comedy"},
    "Romance": {"A Summer in Lisbon": "Comedy", "Letters from Verona": "Drama", "The Vineyard": "Musical"},
    "Horror": {"The Cellar": "Thriller", "Ward Nine": "Mystery", "Never Enter the Marsh": "Fantasy"},
    "Western": {"Showdown at Dry Creek": "Action", "The Last Sheriff": "Drama", "Ride to Fort Dust": "War"},
    "Crime": {"Murder at Pier Twelve": "Mystery", "The Opera Heist": "Action", "A Perfect Alibi": "Thriller"},
    "Animation": {"Pip the Penguin": "Musical", "Captain Otter": "Adventure", "Tiny Dragon": "Fantasy"},
}
TITLE_SUFFIXES = ("", " II", " III")


def generate_dataset() -> Dataset:
    """Returns the same rows on every call, except that the times end at the current time."""
    movies: list[Movie] = []
    trilogies = []
    for genre, second_genres in TRILOGIES.items():
        for title, second_genre in second_genres.items():
            for suffix in TITLE_SUFFIXES:
                movies.append(Movie(len(movies) + 1, title + suffix, [genre, second_genre]))
            trilogies.append(movies[-len(TITLE_SUFFIXES) :])
    trending_movie = Movie(len(movies) + 1, TRENDING_TITLE, TRENDING_GENRES)
    return Dataset([*movies, trending_movie], _generate_ratings(trilogies, trending_movie))


def _generate_ratings(trilogies: list[list[Movie]], trending_movie: Movie) -> Iterator[Rating]:
    generator = random.Random(1)
    end_time = datetime.now(UTC)
    popularities = [generator.uniform(0.4, 1) for _ in trilogies]

    def generate_rating(user_id: int, movie: Movie, mean_rating: float, age_days: float) -> Rating:
        rating = min(5, max(1, round(generator.gauss(mean_rating, RATING_DEVIATION))))
        return Rating(user_id, movie.id, rating, end_time - timedelta(days=age_days))

    for user_id in range(1, USER_COUNT + 1):
        preferred_genres = generator.sample(list(TRILOGIES), 2)
        for trilogy, popularity in zip(trilogies, popularities, strict=True):
            is_preferred = trilogy[0].genres[0] in preferred_genres
            probability, mean_rating = PREFERRED_GENRE_BEHAVIOUR if is_preferred else OTHER_GENRE_BEHAVIOUR
            probability *= popularity
            age_days = generator.uniform(0, HISTORY_DAYS)
            for movie in trilogy:
                if age_days < 0 or generator.random() >= probability:
                    break
                yield generate_rating(user_id, movie, mean_rating, age_days)
                probability = SEQUEL_PROBABILITY
                age_days -= generator.uniform(0, MAX_DAYS_BETWEEN_SEQUELS)
        if generator.random() < TRENDING_PROBABILITY:
            _, mean_rating = PREFERRED_GENRE_BEHAVIOUR
            yield generate_rating(user_id, trending_movie, mean_rating, generator.uniform(0, TRENDING_DAYS))
