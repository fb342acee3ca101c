"""The ranker's formulas, under the default weights and under given ones."""

import math
import random
from datetime import timedelta

import pytest
from harness import Model, assert_same, copy_rows, create_model, fetch_value, get_ids, sample_evenly
from oracle.ranking import DEFAULT_WEIGHTS
from samples import START_TIME, generate_ratings, generate_visits

UNSEEN_WEIGHTS = DEFAULT_WEIGHTS | {"similarity": 0.2, "affinity": 0.9, "sequence": 0.6, "trend_long": 0.3}
SEEN_WEIGHTS = UNSEEN_WEIGHTS | {"affinity": 0.1, "repeat": 1.5, "popularity": -0.4}


def set_weights(model, unseen_weights=UNSEEN_WEIGHTS):
    """Gives every signal a weight, which no training would, and returns an oracle with the same weights."""
    model.db.execute(
        "SELECT _pgrec.store_weights(model, ROW(%s, %s)) FROM _pgrec.list_models() model",
        [[float(weight) for weight in weights.values()] for weights in (unseen_weights, SEEN_WEIGHTS)],
    )
    model.refresh()
    oracle = model.build_oracle()
    oracle.fitted_weights = [
        (signal, is_seen, weight)
        for is_seen, weights in ((False, unseen_weights), (True, SEEN_WEIGHTS))
        for signal, weight in weights.items()
    ]
    return oracle


def assert_lists_equal_oracle(model, oracle):
    for user in sample_evenly(oracle.seen, 6):
        for include_seen in (False, True):
            arguments = {"k": 15, "include_seen": include_seen}
            assert_same(model.recommend_for_user(user, **arguments), oracle.recommend_for_user(user, **arguments), user)
        cart = list(oracle.seen[user])[:3]
        assert_same(model.recommend_for_items(cart), oracle.recommend_for_items(cart), cart)


def fetch_learned_lists(model, signal):
    query = """SELECT own.key::int, other.key::int, n.score::float8
               FROM pgrec.learned_lists l, unnest(l.neighbour_ids, l.scores) n(id, score)
               JOIN pgrec.keys other ON other.id = n.id AND other.entity = 'item', pgrec.keys own
               WHERE l.signal = %s AND own.id = l.item_id AND own.entity = 'item' """
    return {(item, other): score for item, other, score in model.db.execute(query, [signal])}


def generate_baskets():
    """Rated rows with many equal times, some NULL times and repeats, and items with few and with many likers."""
    rng = random.Random(0)
    times = [None, *(START_TIME + timedelta(days=3 * index) for index in range(12))]
    rows = generate_ratings(users=260, items=140, max_per_user=60)
    return [(*row, rng.choice(times)) for row in rows + rows[:300]]


@pytest.mark.parametrize("settings", [{"likes": "all"}, {"likes": "above_mean", "min_support": 2}])
def test_learned_lists_equal_the_oracle(db, settings):
    model = create_model(db, generate_baskets(), time_column="rated_at", **settings)
    oracle = set_weights(model)
    items = sorted(oracle.item_likes(), key=lambda item: len(oracle.items.links[item]))
    sampled_items = {*items[::15], items[-1]}
    for signal, find_neighbours in (
        ("affinity", oracle.find_affinity_neighbours),
        ("sequence", oracle.find_sequence_neighbours),
    ):
        actual = {pair: score for pair, score in fetch_learned_lists(model, signal).items() if pair[0] in sampled_items}
        expected = {(item, other): score for item in sampled_items for other, score in find_neighbours(item)}
        assert expected and actual.keys() ^ expected.keys() == set(), signal
        assert actual == pytest.approx(expected, rel=1e-9), signal


@pytest.mark.parametrize("time_column", ["rated_at", None])
def test_default_and_given_weights_equal_the_oracle(db, time_column):
    rows = generate_visits(users=40, genres=3, repeat_share=0.3)
    model = create_model(db, rows, rating_column=None, time_column=time_column)
    assert_lists_equal_oracle(model, model.build_oracle())
    model.rebuild_matrix()
    assert_lists_equal_oracle(model, model.build_oracle())
    assert_lists_equal_oracle(model, set_weights(model))


def test_weights_dislikes_and_ordinal_times_equal_the_oracle(db):
    db.execute("CREATE TABLE events (user_id int, item_id int, position int, amount int)")
    rng = random.Random(0)
    rows = sorted(generate_visits(users=40, genres=3, repeat_share=0.3), key=lambda row: row[3])
    with db.cursor().copy("COPY events FROM STDIN") as writer:
        for position, (user, item, *_) in enumerate(rows):
            writer.write_row((user, item, position, rng.choice([-2, 0, 1, 1, 3, 20])))
    settings = {"time_column": "position", "time_unit": "ordinal", "weight_column": "amount"}
    model = Model(db, "events", **settings).attach()
    assert_lists_equal_oracle(model, model.build_oracle())
    assert_lists_equal_oracle(model, set_weights(model))
    assert_lists_equal_oracle(model, set_weights(model, UNSEEN_WEIGHTS | {"sequence": 0}))


def test_without_times_items_are_in_the_order_of_summed_similarity(db):
    model = create_model(db, [row[:2] for row in generate_ratings(users=40, items=30, max_per_user=10)])
    model.rebuild_matrix()
    seeds = {item for user, item, *_ in model.get_source_rows() if user == 1}
    sums = {}
    for seed, item, score in model.get_matrix():
        if seed in seeds and item not in seeds:
            sums[item] = sums.get(item, 0) + score
    assert get_ids(model.recommend_for_user(1)) == sorted(sums, key=lambda item: (-round(sums[item], 9), item))[:10]


def test_a_click_changes_the_next_list_without_a_refresh(timed):
    timed.train_ranker()
    timed.configure(freshness="deferred")
    oracle = timed.build_oracle()
    item = next(
        item for item in oracle.item_likes() if item not in get_ids(timed.recommend_for_user(1, 20, include_seen=True))
    )
    copy_rows(timed.db, [(1, item, None, START_TIME + timedelta(days=60))])
    assert item in [because for *_, because in timed.recommend_for_user(1)]


def test_a_seasonal_item_fades_from_a_returning_users_list(db):
    december, june = START_TIME, START_TIME + timedelta(days=180)
    rows = [(user, item, None, december) for user in range(2, 40) for item in ("tree", "tinsel")]
    rows += [(user, "parasol", None, june) for user in range(40, 80)] + [(1, "tree", None, december)]
    model = create_model(db, rows, rating_column=None, time_column="rated_at")
    assert get_ids(model.recommend_for_user(1)) == ["parasol", "tinsel"]


def test_only_the_latest_200_seeds_count(db):
    rows = [(1, item, None, START_TIME + timedelta(hours=item)) for item in range(1, 251)]
    rows += [(user, 50 + user % 2 + offset, None, START_TIME) for user in range(2, 8) for offset in (0, 1000)]
    model = create_model(db, rows, rating_column=None, time_column="rated_at")
    model.rebuild_matrix(0, 300)
    assert {item: because for item, _, because in model.recommend_for_user(1)} == {1050: None, 1051: 51}


def test_a_bestsellers_lists_come_from_a_sample_of_its_likers(db):
    rows = [(user, 1, None, START_TIME) for user in range(3000)]
    rows += [(user, 2 + user % 3, None, START_TIME + timedelta(days=1)) for user in range(3000)]
    model = create_model(db, rows, rating_column=None, time_column="rated_at")
    oracle = set_weights(model)
    query = "SELECT _pgrec.sample_likers(dataset_id, item_id, 3000) FROM pgrec.learned_lists WHERE like_count = 3000"
    assert len(fetch_value(db, query)) <= 1024
    for signal, expected in (
        ("affinity", oracle.find_affinity_neighbours(1)),
        ("sequence", oracle.find_sequence_neighbours(1)),
    ):
        actual = {other: score for (item, other), score in fetch_learned_lists(model, signal).items() if item == 1}
        assert actual == pytest.approx(dict(expected), rel=0.15)


def test_contributions_under_trained_weights_add_up_to_the_log_score(timed):
    timed.train_ranker()
    for item, score, _ in timed.recommend_for_user(1, 5, include_seen=True):
        contributions = [contribution for *_, contribution in timed.explain_recommendation(1, item)]
        assert math.fsum(contributions) == pytest.approx(math.log(score), abs=1e-9)
