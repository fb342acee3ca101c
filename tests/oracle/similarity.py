"""Similarity metrics and matrices."""

import heapq
import math
from collections import Counter, defaultdict
from functools import cached_property
from itertools import chain

from oracle.interactions import Interactions


def rank_scores(scores, k=None):
    """Returns the k best (id, score) pairs with a positive score, ties by id."""
    min_score = heapq.nlargest(k, scores.values())[-1] if k and scores else 0
    entries = [(key, score) for key, score in scores.items() if score >= min_score and score > 0]
    return sorted(entries, key=lambda pair: (-pair[1], pair[0]))[:k]


def round_to_40_bits(score):
    fraction, exponent = math.frexp(score)
    return math.ldexp(round(fraction * 2**40), exponent - 40)


def compute_cosine(pairs):
    product = sum(x * y for x, y in pairs)
    norms = sum(x * x for x, _ in pairs) * sum(y * y for _, y in pairs)
    return round(math.copysign(math.sqrt(product * product / norms), product) * 2**40) / 2**40 if norms else 0.0


def compute_pearson(pairs):
    n, xs, ys = len(pairs), sum(x for x, _ in pairs), sum(y for _, y in pairs)
    return compute_cosine([(n * x - xs, n * y - ys) for x, y in pairs])  # centred, times n to stay integral


CORRELATIONS = {"cosine": compute_cosine, "pearson": compute_pearson}


class SimilarityGraph:
    """Items compared by their users, or users compared by their items."""

    def __init__(self, likes, ratings, settings):
        self.settings = settings
        self.links, self.backlinks = defaultdict(set), defaultdict(set)
        self.ratings, self.backratings = defaultdict(dict), defaultdict(dict)
        for node, link in likes:
            self.links[node].add(link)
            self.backlinks[link].add(node)
        scale = math.lcm(*(rating.denominator for _, _, rating in ratings))  # integers are exact and fast
        for node, link, rating in ratings:
            self.ratings[node][link] = self.backratings[link][node] = int(rating * scale)

    def compute_similarity(self, a, b, metric=None):
        metric = metric or self.settings["metric"]
        if metric in CORRELATIONS:
            return CORRELATIONS[metric](self.list_rating_pairs(a, b))
        a_links, b_links = self.links[a], self.links[b]
        if not a_links & b_links:
            return 0.0
        if metric == "jaccard":
            return len(a_links & b_links) / len(a_links | b_links)
        alpha, beta = self.settings["alpha"], self.settings["beta"]
        path_weight = math.fsum(len(self.backlinks[link]) ** -alpha for link in a_links & b_links)
        return round_to_40_bits(path_weight * len(a_links) ** -alpha * len(b_links) ** -beta)

    def list_rating_pairs(self, a, b):
        a_ratings, b_ratings = self.ratings[a], self.ratings[b]
        return [(a_ratings[link], b_ratings[link]) for link in a_ratings.keys() & b_ratings.keys()]

    def compute_scores(self, a, metric=None):
        """Returns each neighbour's score as a list shows it: with min_support and shrinkage applied."""
        metric = metric or self.settings["metric"]
        links, backlinks = (self.ratings, self.backratings) if metric in CORRELATIONS else (self.links, self.backlinks)
        intersection_sizes = Counter(chain.from_iterable(backlinks[link] for link in links[a]))
        del intersection_sizes[a]
        min_support, like_count = self.settings["min_support"], len(links[a])
        if metric == "jaccard":  # from the counts, because the public datasets have millions of pairs
            return {b: n / (like_count + len(links[b]) - n) for b, n in intersection_sizes.items() if n >= min_support}
        shrinkage = self.settings["shrinkage"] if metric in CORRELATIONS else 0
        return {
            b: self.compute_similarity(a, b, metric) * (n / (n + shrinkage))
            for b, n in intersection_sizes.items()
            if n >= min_support
        }

    def compute_stored_list(self, a, threshold=0, k=100):
        return [(b, score) for b, score in rank_scores(self.compute_scores(a), k) if score > threshold]

    def compute_matrix(self, threshold=0, k=100):
        return [
            (a, *pair)
            for a in sorted({*self.links, *self.ratings})
            for pair in self.compute_stored_list(a, threshold, k)
        ]


class Similarity(Interactions):
    @cached_property
    def items(self):
        return SimilarityGraph([(i, u) for u, i in self.likes], [(i, u, r) for u, i, r in self.ratings], self.settings)

    @cached_property
    def users(self):
        return SimilarityGraph(self.likes, self.ratings, self.settings)
