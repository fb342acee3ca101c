"""Seeded (user, item, rating) rows."""

import random
from datetime import UTC, datetime, timedelta

START_TIME = datetime(2020, 1, 1, tzinfo=UTC)

# Under any like rule A and B are close, C is near both, and D and E are apart from them.
TINY = [
    (1, "A", 5), (1, "B", 5), (1, "C", 1),
    (2, "A", 5), (2, "B", 4), (2, "C", 4), (2, "D", 1),
    (3, "B", 5), (3, "C", 4), (3, "E", 2),
    (4, "D", 5), (4, "E", 4), (4, "A", 1),
]  # fmt: skip


def generate_ratings(users, items, max_per_user, seed=0):
    """Returns half-star ratings with skewed item popularity. Ids are independent of row order and popularity."""
    rng = random.Random(seed)
    catalog = rng.sample(range(1, items + 1), items)
    weights = [1 / (rank + 3) for rank in range(items)]
    rows = [
        (user, item, rng.randint(1, 10) / 2)
        for user in range(1, users + 1)
        for item in dict.fromkeys(rng.choices(catalog, weights, k=rng.randint(1, max_per_user)))
    ]
    return rng.sample(rows, len(rows))


SMALL = generate_ratings(users=30, items=20, max_per_user=12)
SPARSE = generate_ratings(users=300, items=400, max_per_user=6)  # selects the posting-list kernel
DENSE = generate_ratings(users=300, items=150, max_per_user=160)  # selects the bitmap kernel
WIDE = generate_ratings(users=150, items=3000, max_per_user=100)  # bitmaps for popular items, else posting lists


def build_rows_from_likers(**likers):
    """Returns unrated rows: build_rows_from_likers(A=[1, 2], B=[2])."""
    return [(user, item) for item, users in likers.items() for user in users]


def generate_writes(rng, count, users, items):
    """Yields (statement, parameters) that change one row or one user of `ratings`, sometimes with new ids."""
    for _ in range(count):
        values = {
            "user": rng.randint(1, users + 3),
            "other": rng.randint(1, users + 3),
            "item": rng.randint(1, items + 3),
            "rating": rng.randint(1, 10) / 2,
        }
        first_row_id = "(SELECT min(id) FROM ratings WHERE user_id = %(user)s)"
        statements = {
            "INSERT INTO ratings (user_id, item_id, rating) VALUES (%(user)s, %(item)s, %(rating)s)": 8,
            f"UPDATE ratings SET rating = %(rating)s WHERE id = {first_row_id}": 3,
            f"UPDATE ratings SET user_id = %(other)s, item_id = %(item)s WHERE id = {first_row_id}": 2,
            f"DELETE FROM ratings WHERE id = {first_row_id}": 4,
            "DELETE FROM ratings WHERE user_id = %(user)s": 1,
        }
        yield rng.choices(list(statements), list(statements.values()))[0], values


def generate_visits(users=150, genres=5, genre_size=12, visits=8, repeat_share=0.0, seed=0):
    """Returns (user, item, None, time) rows. Each user walks through one genre's items in order, with some noise."""
    rng = random.Random(seed)
    catalog = rng.sample(range(1, genres * genre_size + 1), genres * genre_size)
    rows = []
    for user in range(1, users + 1):
        first_index, offset, items = rng.randrange(genres) * genre_size, rng.randrange(genre_size), []
        for day in sorted(rng.sample(range(60), visits)):
            offset = (offset + rng.choice([1, 1, 1, 2])) % genre_size
            item = catalog[first_index + offset] if rng.random() < 0.9 else rng.choice(catalog)
            items.append(rng.choice(items[:2]) if items and rng.random() < repeat_share else item)
            rows.append((user, items[-1], None, START_TIME + timedelta(days=day, seconds=rng.randrange(86400))))
    return rng.sample(rows, len(rows))
