"""The ranker: learned lists, signals and scores. Seed sets and samples are assumed to be within their limits."""

import math
import struct
from collections import Counter, defaultdict
from functools import cache

from oracle.features import Features
from oracle.interactions import filter_rated
from oracle.similarity import rank_scores, round_to_40_bits

DEFAULT_WEIGHTS = {
    "similarity": 0.67,
    "affinity": 0,
    "sequence": 0,
    "content": 0.7,
    "repeat": 0.87,
    "dislike": -1,
    "popularity": 0.11,
    "trend_short": 0.56,
    "trend_long": -0.16,
    "new_item": 0,
}
LIST_SIGNALS = {"similarity": (200, 0.5), "affinity": (200, 0.25), "sequence": (20, 1), "content": (10, 1)}
PREFIX_LENGTHS = {"similarity": 100, "sequence": 100}
TREND_HALF_LIFE_DAYS = {"trend_short": 2, "trend_long": 14}
REPEAT_HALF_LIFE_SECONDS = 90 * 86400
TREND_CANDIDATE_COUNT = 50


def compute_mean_ranks(values):
    """Ranks from 1 by ascending value; equal values share the mean of their ranks."""
    return {
        key: (1 + sum(other < value for other in values.values()) + sum(other <= value for other in values.values()))
        / 2
        for key, value in values.items()
    }


def select_best(scores, count):
    """The keys of the `count` best scores. Scores that differ only by rounding tie, and ties go by key."""
    return sorted(scores, key=lambda key: (-round(scores[key], 11), key))[:count]


def round_to_single_precision(value):
    return struct.unpack("f", struct.pack("f", value))[0]


def compute_max_list_length(like_count):
    return min(10 + 10 * like_count, 100)


def solve_linear_system(matrix, rhs):
    """Gauss-Jordan elimination."""
    rows = [[*row, value] for row, value in zip(matrix, rhs, strict=True)]
    for pivot in range(len(rows)):
        unit = [cell / rows[pivot][pivot] for cell in rows[pivot]]
        rows = [[cell - row[pivot] * scale for cell, scale in zip(row, unit, strict=True)] for row in rows]
        rows[pivot] = unit
    return [row[-1] for row in rows]


class Profile:
    """Scores items for one user or cart. `terms` is {signal: {item: {seed: term}}}."""

    prior_scale = 1

    def __init__(self, ranking, seeds, seen, terms):
        self.ranking, self.seeds, self.seen, self.terms = ranking, seeds, seen, terms
        self.sums = {
            signal: {item: math.fsum(by_seed.values()) for item, by_seed in by_item.items()}
            for signal, by_item in terms.items()
        }

    def explain(self, item):
        """The non-zero (signal, seed, contribution) terms of the item's log-score."""
        weights = self.ranking.get_weights(item in self.seen)
        parts = [
            (signal, None, self.prior_scale * weights[signal] * value)
            for signal, value in self.ranking.compute_priors(item).items()
        ]
        for signal, sums in self.sums.items():
            if item in sums:
                value = math.log(1 + 20 * sums[item] / max(sums.values()))
                total = weights[signal] * value
                if signal == "content" and not self.ranking.items.links.get(item):
                    parts.append(("new_item", None, self.prior_scale * weights["new_item"] * value))
                parts += [(signal, seed, total * term / sums[item]) for seed, term in self.terms[signal][item].items()]
        return [part for part in parts if part[2]]

    def score(self, item):
        return round_to_40_bits(math.fsum(contribution for *_, contribution in self.explain(item)))

    def find_because(self, item):
        totals = Counter()
        for _, seed, contribution in self.explain(item):
            if seed is not None:
                totals[seed] += contribution
        best = rank_scores({seed: round_to_40_bits(total) for seed, total in totals.items()}, 1)
        return best[0][0] if best else None

    def find_candidates(self, skip=(), candidate_limit=200):
        signals = self.ranking.list_positive_signals()
        limit = candidate_limit and math.ceil(candidate_limit / max(len(signals & LIST_SIGNALS.keys()), 1))
        sources = [(sums, limit) for signal, sums in self.sums.items() if signal in signals]
        liked = {item for _, item in self.ranking.likes}
        for signal in signals & TREND_HALF_LIFE_DAYS.keys():
            trends = {item: self.ranking.compute_trend(item, TREND_HALF_LIFE_DAYS[signal]) for item in liked}
            sources.append((trends, TREND_CANDIDATE_COUNT))
        return {
            item
            for scores, count in sources
            for item in select_best({item: score for item, score in scores.items() if item not in skip}, count)
        }


class Ranking(Features):
    fitted_weights = ()  # the rows that train_ranker returned
    min_item_users = 1

    def get_weights(self, is_seen):
        fitted = {signal: weight for signal, include_seen, weight in self.fitted_weights if include_seen == is_seen}
        unavailable = {
            *(() if self.has_times else ["sequence"]),
            *(() if self.has_clock_times else TREND_HALF_LIFE_DAYS),
            *(() if self.features else ["content", "new_item"]),
            *(() if self.has_times or self.features or fitted else ["repeat", "popularity"]),
        }
        return DEFAULT_WEIGHTS | fitted | dict.fromkeys(unavailable, 0)

    def list_positive_signals(self):
        return {
            signal for is_seen in (False, True) for signal, weight in self.get_weights(is_seen).items() if weight > 0
        }

    def compute_priors(self, item):
        half_lives = TREND_HALF_LIFE_DAYS if self.has_clock_times else {}
        trends = {signal: math.log(0.1 + self.compute_trend(item, days)) for signal, days in half_lives.items()}
        return {"popularity": math.log(1 + len(self.items.links.get(item, ()))), **trends}

    def find_affinity_neighbours(self, item):
        likers, liked = self.items.links, self.items.backlinks
        like_count = len(likers.get(item, ()))
        if not like_count:
            return []
        paths = defaultdict(list)
        for user in likers[item]:
            for other in liked[user] - {item}:
                paths[other].append(len(liked[user]) ** -0.5)
        shared = {j: math.fsum(terms) for j, terms in paths.items() if len(terms) >= self.settings["min_support"]}
        weight = math.fsum(len(liked[user]) ** -0.5 for user in likers[item]) / like_count
        chance = math.fsum(len(liked[user]) ** 0.5 for user in likers[item]) / len(self.likes)
        excess = {j: (shared[j] - 0.6 * chance * len(likers[j])) * len(likers[j]) ** -0.3 for j in shared}
        regressor_count = min(10 + like_count // 2, 50)
        list_length = min(max(4000 // like_count, 30), compute_max_list_length(like_count))
        candidates = select_best(excess, max(regressor_count, list_length))
        regressors = candidates[:regressor_count]

        diagonal = {j: 10 + 3 * weight * len(likers[j]) for j in [item, *regressors]}
        gram = [
            [diagonal[a] if a == b else weight * len(likers[a] & likers[b]) for b in regressors] for a in regressors
        ]
        solution = dict(zip(regressors, solve_linear_system(gram, [shared[j] for j in regressors]), strict=True))
        residual = max(diagonal[item] - sum(x * shared[j] for j, x in solution.items()), 10)
        scores = {j: 10 / (10 + like_count) * shared[j] * like_count**-0.7 * len(likers[j]) ** -0.3 for j in candidates}
        for j, x in solution.items():
            scores[j] += max(x, 0) * diagonal[j] * (weight * len(likers[j])) ** -0.15 / residual
        return rank_scores({j: round_to_single_precision(score) for j, score in scores.items()}, list_length)

    def find_sequence_neighbours(self, item):
        likers, transitions = self.items.links, defaultdict(list)
        for user in likers.get(item, ()):
            times = {j: self.pairs[user][j].time for j in self.items.backlinks[user]}
            for sign, weight in ((1, 1), (-1, 0.5)) if times[item] is not None else ():
                gaps = {j: sign * time for j, time in times.items() if time is not None}
                gaps = {j: gap for j, gap in gaps.items() if gap > gaps[item]}
                for j, distance in compute_mean_ranks(gaps).items():
                    if sum(gap < gaps[j] for gap in gaps.values()) < 10:
                        transitions[j].append(weight / distance)
        scores = {
            j: math.fsum(terms) * len(likers[item]) ** -0.5 * len(likers[j]) ** -0.25
            for j, terms in transitions.items()
            if len(terms) >= self.settings["min_support"]
        }
        list_length = min(compute_max_list_length(len(likers.get(item, ()))), 50)
        return [(j, round_to_single_precision(scores[j])) for j in select_best(scores, list_length)]

    def is_shared(self, item, signal):
        by_ratings = signal == "similarity" and self.settings["metric"] in ("cosine", "pearson")
        users = self.items.ratings if by_ratings else self.items.links
        return self.min_item_users < 2 or len(users.get(item, ())) >= self.min_item_users

    @cache  # noqa: B019
    def find_signal_neighbours(self, signal, seed, threshold, neighbours):
        if signal == "content":
            return self.find_content_neighbours(seed)
        find = {
            "similarity": lambda seed: self.items.compute_stored_list(seed, threshold, neighbours),
            "affinity": self.find_affinity_neighbours,
            "sequence": self.find_sequence_neighbours,
        }[signal]
        return find(seed) if self.is_shared(seed, signal) else []

    def list_seed_neighbours(self, signal, seed, rank, *matrix):
        listed = self.find_signal_neighbours(signal, seed, *matrix)
        if signal in PREFIX_LENGTHS and rank > 1:
            listed = listed[: math.ceil(PREFIX_LENGTHS[signal] / math.sqrt(rank))]
        return [(item, score) for item, score in listed if signal == "content" or self.is_shared(item, signal)]

    def select_seeds(self, user, items):
        """(item, recency rank, weight), latest first."""
        pairs = {item: self.pairs[user][item] for item in items}
        ages = {item: math.inf if pair.time is None else -pair.time for item, pair in pairs.items()}
        ranks = compute_mean_ranks(ages) if self.has_times else dict.fromkeys(items, 1)
        seeds = [(item, ranks[item], math.log2(1 + abs(pair.weight))) for item, pair in pairs.items()]
        return sorted(seeds, key=lambda seed: (seed[1], -seed[2]))

    def count_repeats(self, user, items):
        pairs = self.pairs.get(user, {})
        times = {item: pair.time for item, pair in pairs.items() if self.has_clock_times and pair.time is not None}
        ages = {item: (max(times.values()) - time) / REPEAT_HALF_LIFE_SECONDS for item, time in times.items()}
        return {item: pairs[item].repeat_count * 2 ** -min(ages.get(item, 40), 40) for item in items}

    def build_profile(self, seeds, dislikes, repeats, seen, include_seen, threshold, neighbours):
        terms = defaultdict(lambda: defaultdict(Counter))
        for signal in self.list_positive_signals() & LIST_SIGNALS.keys():
            max_seeds, exponent = LIST_SIGNALS[signal]
            scores_unseen_items = self.get_weights(False)[signal] > 0
            for seed, rank, weight in seeds[:max_seeds] if include_seen or scores_unseen_items else ():
                listed = self.list_seed_neighbours(signal, seed, rank, threshold, neighbours)
                for item, score in listed if weight else ():
                    terms[signal][item][seed] = weight * rank**-exponent * score
            for seed, rank, weight in dislikes[:max_seeds] if scores_unseen_items else ():
                listed = self.list_seed_neighbours(signal, seed, rank, threshold, neighbours)
                for item, score in listed if weight else ():
                    terms["dislike"][item][seed] += weight * rank**-0.5 * score / listed[0][1]
        for item, count in repeats.items():
            terms["repeat"][item][None] = count
        return Profile(self, [seed for seed, *_ in seeds], seen, terms)

    def build_user_profile(self, user, include_seen=True, threshold=0, neighbours=100):
        ratings = self.seen.get(user, {})
        disliked = {item for owner, item in self.dislikes if owner == user}
        positive = self.items.backlinks.get(user) or [
            item
            for item, rating in filter_rated(ratings).items()
            if rating >= self.overall_mean and item not in disliked
        ]
        seeds, dislikes = self.select_seeds(user, positive), self.select_seeds(user, disliked)
        repeats = self.count_repeats(user, positive)
        return self.build_profile(seeds, dislikes, repeats, ratings, include_seen, threshold, neighbours)

    def build_cart_profile(self, items, threshold=0, neighbours=100):
        profile = self.build_profile([(item, 1, 1) for item in set(items)], [], {}, (), False, threshold, neighbours)
        profile.prior_scale = 0.25
        return profile
