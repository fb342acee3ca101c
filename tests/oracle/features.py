"""Item features and content similarity."""

import hashlib
import math
from collections import Counter, defaultdict
from functools import cached_property
from types import MappingProxyType

from oracle.similarity import Similarity, rank_scores

IDF_SCALE = 8
MAX_BLOCK_SIZE = 64
MAX_BLOCKS_PER_ITEM = 8


def hash_key(key):
    return hashlib.sha256(str(key).encode()).digest()


class Features(Similarity):
    features = MappingProxyType({})  # item -> set of "column=value"

    @cached_property
    def item_counts_by_feature(self):
        return Counter(feature for features in self.features.values() for feature in features)

    @cached_property
    def squared_feature_weights(self):
        item_count = sum(1 for features in self.features.values() if features)
        return {
            feature: round(IDF_SCALE * math.log(1 + item_count / count)) ** 2
            for feature, count in self.item_counts_by_feature.items()
        }

    @cached_property
    def content_candidates(self):
        """For each item, the items that share a block with it, itself included."""
        counts = self.item_counts_by_feature
        signatures = {
            item: sorted((-counts[feature], feature) for feature in features if counts[feature] > 1)
            for item, features in self.features.items()
        }
        postings = defaultdict(list)
        for item in sorted(signatures, key=lambda item: (signatures[item], hash_key(item))):
            for _, feature in signatures[item][-MAX_BLOCKS_PER_ITEM:]:
                postings[feature].append(item)
        blocks = defaultdict(set)
        for feature, items in postings.items():
            block_count = math.ceil(len(items) / MAX_BLOCK_SIZE)
            for index, item in enumerate(items):
                blocks[feature, index * block_count // len(items)].add(item)
        candidates = defaultdict(set)
        for block in blocks.values():
            for item in block:
                candidates[item] |= block
        return candidates

    def compute_content_similarity(self, item, other):
        own, theirs = self.features[item], self.features[other]
        product, own_norm, their_norm = (
            sum(self.squared_feature_weights[feature] for feature in features)
            for features in (own & theirs, own, theirs)
        )
        return product / math.sqrt(own_norm * their_norm)

    def find_content_neighbours(self, item):
        others = self.content_candidates.get(item, set()) - {item}
        return rank_scores({other: self.compute_content_similarity(item, other) for other in others})
