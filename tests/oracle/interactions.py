"""Source rows to likes, dislikes, times and weights."""

import math
import time as clock
from collections import defaultdict
from datetime import UTC, date, datetime
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

MAX_KEY_BYTES = 1000
DAY = 86_400
REPEAT_HALF_LIFE_DAYS = 90
SECONDS_PER_UNIT = {"seconds": 1, "milliseconds": Fraction(1, 1000), "days": DAY, "ordinal": 1}
DEFAULT_SETTINGS = {
    "min_rating": 3,
    "metric": "jaccard",
    "shrinkage": 100,
    "alpha": 0.7,
    "beta": 0.3,
    "min_support": 1,
    "max_user_items": 10_000,
    "time_unit": "seconds",
    "max_age": None,
}


class Row(NamedTuple):
    rating: Fraction | None
    time: float | None  # as the source has it, in seconds
    weight: Fraction


class Pair(NamedTuple):
    rating: Fraction | None
    time: float | None  # None is the oldest
    repeat_count: float
    weight: float


def mean(values):
    values = list(values)
    return sum(values) / len(values) if len(values) > 1 else values[0]


def parse_rating(rating):
    """Returns the decimal that was written, 1 or -1 for a boolean, or None where it is no rating."""
    if isinstance(rating, bool):
        return Fraction(1 if rating else -1)
    is_valid = rating is not None and (rating == 0 or 1e-100 <= abs(float(rating)) <= 1e100)
    return Fraction(str(rating)) if is_valid else None


def parse_time(time, unit):
    """Returns Unix seconds, or the value itself for an ordinal."""
    if isinstance(time, datetime):
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    if isinstance(time, date):
        return datetime(time.year, time.month, time.day, tzinfo=UTC).timestamp()
    return None if time is None else float(time * SECONDS_PER_UNIT[unit] if isinstance(time, int) else time)


def is_valid_key(key):
    return key is not None and len(str(key).encode()) <= MAX_KEY_BYTES


def filter_rated(user_items):
    return {item: rating for item, rating in user_items.items() if rating is not None}


def find_latest(times):
    """None is the oldest time."""
    return max((time for time in times if time is not None), default=None)


def merge_ratings(rows):
    """Returns the mean of the latest ratings. Without a time column every time is None."""
    rated = [row for row in rows if row.rating is not None]
    latest = find_latest(row.time for row in rated)
    return mean(row.rating for row in rated if row.time == latest) if rated else None


class Interactions:
    """A model of (user, item, rating, time[, weight]) rows. `rated` and `timed` say which columns it has."""

    def __init__(self, rows, rated=True, available=None, timed=None, **settings):
        self.available, self.rated, self.now = available, rated, clock.time()
        self.settings = DEFAULT_SETTINGS | {"likes": "above_mean" if rated else "all"} | settings
        self.has_times = any(row[3] is not None for row in rows) if timed is None else timed
        self.has_clock_times = self.has_times and self.settings["time_unit"] != "ordinal"
        self.has_weights = any(weight is not None for row in rows for weight in row[4:])
        self.rows_by_user = self.group_rows(rows)  # of bots too
        self.pairs = {
            user: {item: self.merge_rows(item_rows) for item, item_rows in user_rows.items()}
            for user, user_rows in self.rows_by_user.items()
            if len(user_rows) <= self.settings["max_user_items"]
        }
        self.seen = {user: {item: pair.rating for item, pair in pairs.items()} for user, pairs in self.pairs.items()}
        self.ratings = [
            (user, item, rating) for user in self.seen for item, rating in filter_rated(self.seen[user]).items()
        ]
        self.likes = [(user, item) for user in self.pairs for item in self.select_likes(user)]
        self.dislikes = [(user, item) for user in self.pairs for item in self.select_dislikes(user)]

    def group_rows(self, rows):
        max_age = self.settings["max_age"]
        numbers = {number: parse_rating(number) for row in rows for number in (row[2], *row[4:])}
        grouped = defaultdict(lambda: defaultdict(list))
        for user, item, rating, source_time, *weights in rows:
            time = parse_time(source_time, self.settings["time_unit"])
            is_expired = max_age is not None and (time is None or time < self.now - max_age.total_seconds())
            if is_valid_key(user) and is_valid_key(item) and not is_expired:
                weight = numbers[weights[0]] if weights else None
                rating = parse_rating(rating) if isinstance(rating, bool) else numbers[rating]
                grouped[user][item].append(Row(rating, time, 1 if weight is None else weight))
        return grouped

    def normalize_time(self, time):
        if time is None or not math.isfinite(time):
            return None
        if not self.has_clock_times:
            return time
        return min(time, self.now) if time <= self.now + DAY else None

    def merge_rows(self, rows):
        positive_times = [self.normalize_time(row.time) for row in rows if row.weight > 0]
        distinct_times = set(positive_times) - {None}
        latest = max(distinct_times) if distinct_times else find_latest(self.normalize_time(row.time) for row in rows)
        if self.has_clock_times:
            repeat_count = math.fsum(2 ** ((time - latest) / DAY / REPEAT_HALF_LIFE_DAYS) for time in distinct_times)
        else:
            repeat_count = len(distinct_times if self.has_times else positive_times)
        weight = float(sum(row.weight for row in rows)) if self.has_weights else 1
        return Pair(merge_ratings(rows), latest, max(repeat_count, 1), weight)

    def select_likes(self, user):
        pairs, rule = self.pairs.get(user, {}), self.settings["likes"]
        if rule == "all":
            return [item for item, pair in pairs.items() if self.rated or pair.weight > 0]
        rated = filter_rated(self.seen.get(user, {}))
        if rule == "at_least":
            return [item for item, rating in rated.items() if rating >= parse_rating(self.settings["min_rating"])]
        threshold = mean(rated.values()) if rated and rule == "above_mean" else 0
        return [item for item, rating in rated.items() if rating > threshold]

    def select_dislikes(self, user):
        has_votes = self.settings["likes"] == "votes"
        negative = [
            item
            for item, pair in self.pairs.get(user, {}).items()
            if pair.weight < 0 or (has_votes and pair.rating is not None and pair.rating < 0)
        ]
        liked = set(self.select_likes(user)) if negative else set()
        return [item for item in negative if item not in liked]

    @cached_property
    def overall_mean(self):
        return mean(rating for _, _, rating in self.ratings)

    @cached_property
    def reference_time(self):
        times = (pair.time for pairs in self.pairs.values() for pair in pairs.values())
        return find_latest(times) if self.has_clock_times else None

    @cached_property
    def like_times(self):
        times = defaultdict(list)
        for user, item in self.likes:
            if (time := self.pairs[user][item].time) is not None:
                times[item].append(time)
        return times

    def compute_trend(self, item, half_life_days):
        """Returns the item's likers, each decayed from their time to the reference time."""
        ages = (self.reference_time - time for time in self.like_times.get(item, ()))
        return math.fsum(2 ** (-age / DAY / half_life_days) for age in ages)
