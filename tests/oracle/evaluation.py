"""Hold-out splits and accuracy metrics. Times are assumed not to be in the future."""

import math
from collections import defaultdict
from hashlib import sha256
from itertools import chain

from oracle.interactions import mean, parse_rating
from oracle.lists import ListBuilder, Lists


def compute_draw(*parts):
    return sha256(":".join(map(str, parts)).encode()).digest()


def compute_gain(indexes):
    return sum(1 / math.log2(index + 2) for index in indexes)


def find_cutoff_time(times, holdout):
    """The earliest time to hold out, or None if the times cannot be split."""
    known_times = sorted((time for time in times if time is not None), reverse=True)
    later_times = [time for time in known_times if None in times or time > known_times[-1]]
    return later_times[: math.ceil(holdout * len(times))][-1] if later_times else None


class Evaluation(Lists):
    def __init__(self, rows, **arguments):
        super().__init__(rows, **arguments)
        self.source_rows, self.arguments = rows, arguments

    def split_rows(self, holdout, seed):
        """The training rows and the held-out rows."""
        rows = [row for row in self.source_rows if row[1] in self.seen.get(row[0], ())]
        cutoff_time = find_cutoff_time([row[3] for row in rows], holdout)
        held_out_pairs = set()
        for user, items in self.seen.items():
            count = min(len(items) - 1, math.floor(len(items) * holdout + 0.5))
            drawn_items = sorted(items, key=lambda item: compute_draw(seed, user, item))[:count]
            held_out_pairs |= {(user, item) for item in drawn_items}
        parts = [], []
        for row in rows:
            is_late = cutoff_time is not None and row[3] is not None and row[3] >= cutoff_time
            parts[row[:2] in held_out_pairs if cutoff_time is None else is_late].append(row)
        return parts

    def find_relevant_items(self, trained, held_out_rows):
        """{user: {item: mean rating}}"""
        rows_by_pair, relevant = defaultdict(list), defaultdict(dict)
        for row in held_out_rows:
            rows_by_pair[row[:2]].append(row)
        for (user, item), rows in rows_by_pair.items():
            ratings = [parse_rating(row[2]) for row in rows if parse_rating(row[2]) is not None]
            rating = mean(ratings) if ratings else None
            weight = sum(1 if len(row) < 5 or row[4] is None else row[4] for row in rows)
            is_voted_down = self.settings["likes"] == "votes" and rating is not None and rating <= 0
            if user in trained.seen and item not in trained.seen[user] and weight > 0 and not is_voted_down:
                relevant[user][item] = rating
        return relevant

    def evaluate(self, k=10, holdout=0.2, seed=0, sample=2000, **matrix):
        """(recommender, precision, recall, ndcg, coverage, rmse, users) rows, for an untrained model."""
        training_rows, held_out_rows = self.split_rows(holdout, seed)
        trained = type(self)(training_rows, **self.arguments | {"available": None})
        trained.features = self.features
        relevant = self.find_relevant_items(trained, held_out_rows)
        users = sorted(relevant, key=lambda user: compute_draw(seed, user))[:sample]
        rated_pairs = [(user, item) for user in users for item, rating in relevant[user].items() if rating is not None]
        rated_pairs = sorted(rated_pairs, key=lambda pair: compute_draw(seed, *pair))[:sample]

        def measure_recommender(name, recommend, predict=lambda *_: trained.overall_mean):
            lists = {user: [row[0] for row in recommend(user)] for user in users}
            hits = {user: [index for index, item in enumerate(lists[user]) if item in relevant[user]] for user in users}
            squared_errors = [(predict(user, item) - relevant[user][item]) ** 2 for user, item in rated_pairs]
            return (
                name,
                mean(len(hits[user]) / k for user in users),
                mean(len(hits[user]) / len(relevant[user]) for user in users),
                mean(compute_gain(hits[user]) / compute_gain(range(min(k, len(relevant[user])))) for user in users),
                len(set(chain(*lists.values()))) / len(trained.known_items),
                math.sqrt(mean(squared_errors)) if squared_errors else None,
                len(users),
            )

        like_counts = {item: len(likers) for item, likers in trained.item_likes().items()}
        return [
            measure_recommender("model", lambda user: trained.recommend_for_user(user, k, **matrix), trained.predict),
            measure_recommender(
                "most_liked", lambda user: ListBuilder(trained, k, exclude=trained.seen[user]).extend(like_counts)
            ),
            measure_recommender("trending", lambda user: trained.recommend_trending(k, exclude=trained.seen[user])),
        ]
