"""The published lists and predictions. A list that reads the matrix assumes that the matrix is current."""

import math
from collections import Counter, defaultdict
from functools import cached_property
from types import MappingProxyType

from oracle.interactions import filter_rated
from oracle.ranking import Ranking
from oracle.similarity import rank_scores, round_to_40_bits

STABLE_LENGTH = 200
TRENDING_HALF_LIFE_DAYS = 2
AUDIENCE_HALF_LIFE_SECONDS = 30 * 86400
MAX_AUDIENCE_NEIGHBOURS = 100


def round_to_24_bits(score):
    fraction, exponent = math.frexp(score)
    return math.ldexp(round(fraction * 2**24), exponent - 24)


class ListBuilder:
    """The filter stage: appends (item, score) rows from one source of scores after another, up to k."""

    def __init__(self, oracle, k, among=None, exclude=None, max_per_group=None):
        self.oracle, self.k, self.among, self.exclude = oracle, k, among, set(exclude or ())
        self.max_per_group = max_per_group or oracle.max_per_group or math.inf
        self.rows = []

    def is_short(self):
        return self.k is not None and len(self.rows) < self.k

    def get_last_score(self, default):
        return self.rows[-1][1] if self.rows else default

    def extend(self, scores, *, is_boosted=False, scale=1, max_score=math.inf, max_length=None):
        oracle, skipped = self.oracle, self.exclude | {item for item, _ in self.rows}
        allowed = {
            item: score * (oracle.get_boost(item) if is_boosted else 1)
            for item, score in scores.items()
            if (self.among is None or item in self.among) and item not in skipped and oracle.get_boost(item)
        }
        length = min((limit for limit in (self.k, max_length) if limit is not None), default=math.inf)
        group_sizes = Counter(oracle.groups.get(item) for item, _ in self.rows)
        for item, score in rank_scores(allowed):
            group = oracle.groups.get(item)
            is_group_full = group is not None and group_sizes[group] >= self.max_per_group
            if len(self.rows) < length and score <= max_score and not is_group_full:
                group_sizes[group] += 1
                self.rows.append((item, score * scale))
        return self.rows

    def pad(self, skip=()):
        if self.is_short():
            scores = {item: score for item, score in self.oracle.trending_scores.items() if item not in skip}
            self.extend(scores, is_boosted=True, scale=0)
        return self.rows


class Lists(Ranking):
    boosts = MappingProxyType({})  # item -> value of boost_column
    groups = MappingProxyType({})  # item -> value of group_column
    max_per_group = None

    def get_boost(self, item):
        """0 for a hidden or unavailable item."""
        if self.available is not None and item not in self.available:
            return 0
        boost = self.boosts.get(item)
        return 1 if boost is None or math.isnan(boost) else max(float(boost), 0)

    def filter_visible(self, scores, metric=None, keep_unused=False):
        """Drops the items that have too few users for the caller's role."""
        by_ratings = (metric or self.settings["metric"]) in ("cosine", "pearson")
        users = self.items.ratings if by_ratings else self.items.links
        hidden_counts = range(keep_unused, self.min_item_users if self.min_item_users > 1 else 0)
        return {item: score for item, score in scores.items() if len(users.get(item, ())) not in hidden_counts}

    def find_visible_neighbours(self, item, metric=None):
        is_visible = self.filter_visible({item: 1}, metric)
        return self.filter_visible(self.items.compute_scores(item, metric), metric) if is_visible else {}

    @cached_property
    def trending_scores(self):
        like_counts = {item: len(users) for item, users in self.items.links.items() if users}
        if not self.has_clock_times or self.reference_time is None:
            return like_counts
        trends = {item: self.compute_trend(item, TRENDING_HALF_LIFE_DAYS) for item in like_counts}
        timed_items = {item for user, item in self.likes if self.pairs[user][item].time is not None}
        if not timed_items:
            return like_counts
        return {
            item: round_to_24_bits(max(trend, 1e-200)) if item in timed_items else like_counts[item] * 1e-220
            for item, trend in trends.items()
        }

    def item_likes(self):
        return {item: sorted(users) for item, users in self.items.links.items() if users}

    def recommend_live(self, item, k=10, among=None, exclude=None, metric=None):
        return ListBuilder(self, k, among, exclude).extend(self.find_visible_neighbours(item, metric))

    def similar_users(self, user, k=10):
        return rank_scores(self.users.compute_scores(user), k)

    def recommend(self, item, k=10, among=None, exclude=None, fallback=False, threshold=0, neighbours=100):
        builder = ListBuilder(self, k, among, {item, *(exclude or ())})
        scores = {other: score for other, score in self.find_visible_neighbours(item).items() if score > threshold}
        builder.extend(scores, max_length=neighbours)
        content = self.filter_visible(dict(self.find_content_neighbours(item)), keep_unused=True)
        builder.extend(content, scale=builder.get_last_score(2) / 2)
        return builder.pad() if fallback else builder.rows

    def recommend_trending(self, k=10, among=None, exclude=None):
        return ListBuilder(self, k, among, exclude).extend(self.trending_scores, is_boosted=True)

    def find_liked_items(self, users, k=10):
        like_counts = Counter(item for user in set(users) for item in self.items.backlinks.get(user, ()))
        return ListBuilder(self, k).extend(like_counts)

    def find_dislikes(self, user):
        return {item for owner, item in self.dislikes if owner == user}

    def add_ranked_items(self, builder, profile):
        def compute_scores(items):
            return self.filter_visible({item: math.exp(profile.score(item)) for item in items}, keep_unused=True)

        if not profile.seeds and not profile.sums:
            return
        candidates = profile.find_candidates(builder.exclude, None)
        if builder.among is None:
            first = profile.find_candidates(
                builder.exclude, None if builder.k is None else max(builder.k, STABLE_LENGTH)
            )
            builder.extend(compute_scores(first), is_boosted=True)
            last_score = builder.get_last_score(math.inf)
            builder.extend(compute_scores(candidates - first), is_boosted=True, max_score=last_score)
        elif any(self.get_weights(False)[signal] for signal in ("popularity", "trend_short", "trend_long")):
            builder.extend(compute_scores(self.known_items & set(builder.among)), is_boosted=True)
        else:
            builder.extend(compute_scores(candidates), is_boosted=True)

    def recommend_for_profile(self, builder, profile):
        self.add_ranked_items(builder, profile)
        builder.pad(skip=profile.sums.get("dislike", ()))
        return [(item, score, profile.find_because(item) if score else None) for item, score in builder.pad()]

    @cached_property
    def known_items(self):
        return {item for items in self.seen.values() for item in items} | {i for i, f in self.features.items() if f}

    def recommend_for_items(self, items, k=10, among=None, exclude=None, **matrix):
        cart = self.known_items & set(items)
        builder = ListBuilder(self, k, among, {*cart, *(exclude or ())})
        return self.recommend_for_profile(builder, self.build_cart_profile(cart, **matrix))

    def recommend_for_user(self, user, k=10, among=None, exclude=None, include_seen=False, **matrix):
        own_items = self.find_dislikes(user) if include_seen else self.rows_by_user.get(user, ())
        builder = ListBuilder(self, k, among, {*own_items, *(exclude or ())})
        return self.recommend_for_profile(builder, self.build_user_profile(user, include_seen, **matrix))

    def rank_for_user(self, user, items, **matrix):
        items, dislikes = [item for item in dict.fromkeys(items) if item is not None], self.find_dislikes(user)
        builder = ListBuilder(self, len(items), set(items), dislikes, max_per_group=math.inf)
        rows = self.recommend_for_profile(builder, self.build_user_profile(user, **matrix))
        remaining = [item for item in items if item not in dict(builder.rows)]
        remaining.sort(key=lambda item: item not in self.known_items or item in dislikes or not self.get_boost(item))
        return rows + [(item, 0, None) for item in remaining]

    def explain_recommendation(self, user, item, **matrix):
        """The (signal, because, contribution) terms, in no order."""
        [(_, score, _)] = self.rank_for_user(user, [item], **matrix)
        boost = self.get_boost(item)
        if not score:
            return []
        terms = self.build_user_profile(user, **matrix).explain(item)
        return terms + ([("boost", None, math.log(boost))] if boost != 1 else [])

    def compute_audience_decay(self, user, item):
        time = self.pairs[user][item].time
        if not self.has_clock_times:
            return 1
        age = math.inf if time is None else max(self.reference_time - time, 0)
        return 0.5 ** min(age / AUDIENCE_HALF_LIFE_SECONDS, 40)

    def recommend_users(self, item, k=10, include_seen=False, threshold=0, neighbours=100):
        seed_scores = Counter({item: 1})
        similar = self.items.compute_stored_list(item, threshold, neighbours)[:MAX_AUDIENCE_NEIGHBOURS]
        for listed in (self.find_content_neighbours(item), similar):
            seed_scores.update({seed: score / listed[0][1] for seed, score in listed})
        terms = defaultdict(dict)
        for pairs, sign in ((self.likes, 1), (self.dislikes, -1)):
            for user, seed in pairs:
                if seed in seed_scores:
                    terms[user][seed] = sign * seed_scores[seed] * self.compute_audience_decay(user, seed)
        scores = {
            user: round_to_40_bits(math.fsum(by_seed.values()))
            for user, by_seed in terms.items()
            if item not in (self.find_dislikes(user) if include_seen else self.seen[user])
        }
        return [(user, score, rank_scores(terms[user])[0][0]) for user, score in rank_scores(scores, k)]

    @cached_property
    def item_biases(self):
        residuals = defaultdict(list)
        for _, item, rating in self.ratings:
            residuals[item].append(rating - self.overall_mean)
        return defaultdict(float, {item: float(sum(values) / (5 + len(values))) for item, values in residuals.items()})

    def predict(self, user, item):
        if not self.ratings:
            return None
        mean, biases, likers = float(self.overall_mean), self.item_biases, self.items.links
        residuals = {j: rating - mean - biases[j] for j, rating in filter_rated(self.seen.get(user, {})).items()}
        user_bias = sum(residuals.values()) / (5 + len(residuals))
        like_counts = {j: min(len(likers[item]), len(likers[j])) for j in residuals if j != item}
        weights = {
            j: self.items.compute_similarity(item, j, "jaccard") ** 3 * n / (n + 10) for j, n in like_counts.items()
        }
        correction = sum(w * (residuals[j] - user_bias) for j, w in weights.items()) / (0.004 + sum(weights.values()))
        ratings = {rating for _, _, rating in self.ratings}
        return float(min(max(mean + biases[item] + user_bias + correction, min(ratings)), max(ratings)))
