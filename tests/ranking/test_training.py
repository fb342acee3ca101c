"""train_ranker, start_training, and the renewal of learned lists."""

import math
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from harness import (
    Model,
    assert_same,
    capture_notices,
    copy_rows,
    create_model,
    create_ratings,
    expect_error,
    fetch_column,
    fetch_value,
    get_ids,
    open_transaction,
)
from oracle.ranking import DEFAULT_WEIGHTS
from samples import START_TIME, TINY, generate_visits

LATER = START_TIME + timedelta(days=60)


def select_weights(rows, include_seen=False):
    return {signal: weight for signal, is_seen, weight in rows if is_seen == include_seen}


def fetch_lists(model):
    return [model.recommend_for_user(user, include_seen=True) for user in range(1, 9)]


def count_learned_lists(db):
    return fetch_value(db, "SELECT count(*) FROM pgrec.learned_lists")


def refresh_until_done(model):
    """Returns the remaining work after each call."""
    remaining_work = [model.call_scalar("refresh_matrix", 0)]
    while remaining_work[-1]:
        assert len(remaining_work) < 1000
        remaining_work.append(model.call_scalar("refresh_matrix", 0))
    return remaining_work


def test_training_learns_the_order_of_items_and_needs_no_matrix(timed):
    untrained_ndcg = timed.call_admin("evaluate", holdout=0.1, k=3)[0][3]
    rows = timed.train_ranker()
    weights = select_weights(rows)
    assert weights["similarity"] == 0 and weights["sequence"] > 0.5 and "repeat" not in weights
    assert timed.get_matrix() == []
    assert timed.call_admin("evaluate", holdout=0.1, k=3)[0][3] > 1.1 * untrained_ndcg

    oracle = timed.build_oracle()
    oracle.fitted_weights = rows
    for user in (1, 2, 3):
        assert_same(timed.recommend_for_user(user), oracle.recommend_for_user(user), user)
    assert timed.train_ranker() == rows


def test_repeats_get_their_own_weights(db):
    rows = generate_visits(users=300, repeat_share=0.5)
    model = create_model(db, rows, rating_column=None, time_column="rated_at")
    weights = model.train_ranker()
    seen_weights = select_weights(weights, include_seen=True)
    assert seen_weights["repeat"] > 0 and seen_weights["repeat"] != DEFAULT_WEIGHTS["repeat"]
    assert seen_weights["sequence"] != select_weights(weights)["sequence"]
    listed = model.recommend_for_user(1, include_seen=True)
    assert model.rank_for_user(1, get_ids(listed)) == listed


def test_the_fit_recovers_the_weights_that_generated_the_examples(db):
    rng = random.Random(0)
    true_weights = {2: 1.2, 3: -0.8, 7: -0.5}
    examples = []
    for user in range(1500):
        values = [[rng.uniform(0, 3) if index in true_weights else 0.0 for index in range(1, 11)] for _ in range(6)]
        masses = [math.exp(sum(weight * row[index - 1] for index, weight in true_weights.items())) for row in values]
        [chosen] = rng.choices(values, masses)
        examples += [(user, False, int(row is chosen), 0, row) for row in values]
    db.execute("CREATE TABLE examples OF _pgrec.example")
    with db.cursor().copy("COPY examples FROM STDIN") as writer:
        for example in examples:
            writer.write_row(example)
    query = """SELECT _pgrec.fit_softmax(array_agg(e::_pgrec.example), array_fill(0, '{10}'), %s::float8[],
                                         array_fill(5, '{10}')) FROM examples e"""

    def fit_weights(min_sequence_weight):
        return fetch_value(db, query, [[None, 0.0, min_sequence_weight, None, None, None, -math.inf, None, None]])

    assert fit_weights(-math.inf) == pytest.approx([true_weights.get(index, 0) for index in range(1, 11)], abs=0.1)
    assert fit_weights(0.0)[2] == 0


@pytest.mark.parametrize(
    "rows",
    [
        [],
        [(*row, None) for row in TINY],
        [(user, 1, 5, START_TIME) for user in range(100)],
        [(user, item, 5, START_TIME) for user in range(100) for item in range(user * 3, user * 3 + 3)],
    ],
    ids=["empty", "tiny", "one item", "no shared item"],
)
def test_degenerate_data_keeps_the_default_weights_and_says_so(db, rows):
    model = create_model(db, rows, likes="all", time_column="rated_at")
    lists = fetch_lists(model)
    with capture_notices(db) as notices:
        weights = model.train_ranker()
    assert weights and all(weight == DEFAULT_WEIGHTS[signal] for signal, _, weight in weights)
    assert len(notices) == 1 and "keeps the default weights" in notices[0]
    assert fetch_lists(model) == lists and count_learned_lists(db) == 0
    model.refresh()


def test_weights_that_do_worse_on_the_hold_out_are_not_applied(timed):
    timed.db.execute("""CREATE OR REPLACE FUNCTION _pgrec.fit_softmax(
                            examples _pgrec.example[], prior_weights float8[], min_weights float8[],
                            penalties float8[])
                        RETURNS float8[] RETURN '{0,0,0,0,0,0,1,0,0,0}'::float8[]""")
    with capture_notices(timed.db) as notices:
        weights = select_weights(timed.train_ranker())
    assert "do worse on the hold-out" in notices[0]
    assert weights.items() <= DEFAULT_WEIGHTS.items()


def test_readers_keep_the_old_ranker_until_training_commits(timed, connect):
    reader = timed.with_connection(connect())
    lists = fetch_lists(reader)
    with open_transaction(timed.db):
        timed.train_ranker()
        assert fetch_lists(reader) == lists
        copy_rows(reader.db, [(999, 1, None, START_TIME)])  # writers do not wait either
    assert fetch_lists(reader) != lists


def test_training_needs_read_committed(timed):
    with expect_error("READ COMMITTED", sqlstate="25"), open_transaction(timed.db, "REPEATABLE READ"):
        timed.train_ranker()


def test_queued_training_resumes_and_equals_train_ranker(timed):
    untrained_lists = fetch_lists(timed)
    [(queued_work,)] = timed.call_admin("start_training")
    with timed.db.transaction(force_rollback=True):
        assert timed.call_scalar("refresh_matrix", 0) < queued_work
    assert fetch_lists(timed) == untrained_lists
    remaining_work = refresh_until_done(timed)
    assert len(remaining_work) > 2 and remaining_work == sorted(remaining_work, reverse=True)
    lists = fetch_lists(timed)
    timed.train_ranker()
    assert lists == fetch_lists(timed) != untrained_lists


def test_connections_share_queued_training(timed, connect):
    timed.call_admin("start_training")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(refresh_until_done, [timed.with_connection(connect()) for _ in range(3)]))
    lists = fetch_lists(timed)
    timed.train_ranker()
    assert fetch_lists(timed) == lists


def test_refresh_gives_a_new_item_its_lists_and_puts_it_in_others(timed):
    timed.train_ranker()
    copy_rows(
        timed.db, [(user, item, None, LATER + timedelta(hours=item)) for user in range(500, 520) for item in (1, 99)]
    )
    timed.refresh()
    assert timed.recommend_for_items([1])[0][::2] == (99, 1)
    assert timed.recommend_for_items([99])[0][::2] == (1, 99)


def test_refresh_renews_the_lists_of_a_little_changed_item_only_after_two_days(timed):
    timed.train_ranker()
    query = "SELECT ctid FROM pgrec.learned_lists ORDER BY 1"
    row_versions = fetch_column(timed.db, query)
    latest_time = fetch_value(timed.db, "SELECT max(rated_at) FROM ratings")
    bestseller = max(timed.get_likes().items(), key=lambda pair: len(pair[1]))[0]
    copy_rows(timed.db, [(500, bestseller, None, latest_time + timedelta(days=1))])
    timed.refresh()
    assert fetch_column(timed.db, query) == row_versions

    copy_rows(timed.db, [(501, item, None, latest_time + timedelta(days=3, hours=item)) for item in (bestseller, 99)])
    timed.refresh()
    assert (99, bestseller) in [row[::2] for row in timed.recommend_for_items([bestseller], 100)]
    assert len(set(row_versions) - set(fetch_column(timed.db, query))) <= 2


@pytest.mark.parametrize("has_matrix", [False, True])
def test_an_erased_users_history_leaves_the_learned_lists(timed, has_matrix):
    copy_rows(timed.db, [(500, item, None, START_TIME + timedelta(hours=item)) for item in (98, 99)])
    if has_matrix:
        timed.rebuild_matrix()
    timed.train_ranker()
    assert (99, 98) in [row[::2] for row in timed.recommend_for_items([98], 100)]
    timed.db.execute("UPDATE ratings SET user_id = 401 + item_id WHERE user_id = 500 AND item_id = 98")
    timed.db.execute("UPDATE ratings SET user_id = 501 WHERE user_id = 500")  # every like count stays the same
    timed.refresh()
    assert {because for *_, because in timed.recommend_for_items([98, 99], 100)} == {None}

    timed.db.execute("TRUNCATE ratings")
    timed.refresh()
    assert count_learned_lists(timed.db) == 0


def test_changed_settings_renew_the_lists_and_drop_signals_that_have_no_data(timed):
    weights = timed.train_ranker()
    timed.call_admin("configure", min_support=3, reset=["time_column"])
    timed.options |= {"min_support": 3, "time_column": None}
    timed.refresh()
    oracle = timed.build_oracle()
    oracle.fitted_weights = weights
    assert_same(timed.recommend_for_user(1), oracle.recommend_for_user(1))
    assert "sequence" not in fetch_column(timed.db, "SELECT signal FROM pgrec.learned_lists")


def test_features_that_are_added_after_training_get_the_default_weight(db):
    db.execute("CREATE TABLE items (id int PRIMARY KEY, series int)")
    db.execute("INSERT INTO items SELECT id, id % 98 FROM generate_series(1, 99) id")
    model = create_model(db, generate_visits(), rating_column=None, time_column="rated_at", item_table="items")
    assert select_weights(model.train_ranker())["similarity"] == 0
    model.configure(feature_columns=["series"])
    assert model.recommend_for_items([99])[0][::2] == (1, 99)


def test_a_trained_ranker_offers_an_item_that_has_features_and_no_likes(db):
    rows = [
        (user, (user + 10 * day) % 120, None, START_TIME + timedelta(days=day))
        for user in range(240)
        for day in range(5)
    ]
    db.execute("CREATE TABLE items (id int PRIMARY KEY, series int)")
    db.execute("INSERT INTO items SELECT id, id % 10 FROM generate_series(0, 121) id")
    settings = {"time_column": "rated_at", "item_table": "items", "feature_columns": ["series"]}
    model = create_model(db, rows, rating_column=None, **settings)
    oracle = model.build_oracle()
    oracle.features = {item: {f"series={item % 10}"} for item in range(122)}
    oracle.fitted_weights = model.train_ranker()
    assert select_weights(oracle.fitted_weights)["new_item"] > 0.2
    listed = model.recommend_for_user(1)
    assert 121 in get_ids(listed) and 120 not in get_ids(listed)
    [(_, score, _)] = model.rank_for_user(1, [121])
    assert math.log(score) == pytest.approx(oracle.build_user_profile(1).score(121))
    assert "new_item" in [signal for signal, *_ in model.explain_recommendation(1, 121)]


def test_users_who_share_a_held_out_item_raise_the_penalty_of_the_long_trend(db):
    query = """SELECT _pgrec.compute_penalties(array_agg(jsonb_populate_record(
                 NULL::_pgrec.user_rows, jsonb_build_object('item_keys', ARRAY[(user_id %% %s)::text]))))
               FROM generate_series(1, 40) user_id"""
    for item_count, users_per_item in ((40, 1), (2, 20)):
        penalties = dict(zip(DEFAULT_WEIGHTS, fetch_value(db, query, [item_count]), strict=True))
        assert penalties == dict.fromkeys(DEFAULT_WEIGHTS, 5) | {"trend_long": 5 * users_per_item}


def test_each_tenant_is_trained_on_its_own_rows(db):
    create_ratings(db, generate_visits())
    db.execute("ALTER TABLE ratings ADD shop int NOT NULL DEFAULT 2; CREATE TABLE shop_2 AS TABLE ratings")
    db.execute("ALTER TABLE ratings ALTER shop SET DEFAULT 1")
    copy_rows(db, generate_visits(seed=1))
    db.execute("INSERT INTO ratings (user_id, item_id, shop) VALUES (1, 1, 3), (1, 1, 4)")
    shared = Model(db, time_column="rated_at", tenant_column="shop").attach()
    single = Model(db, "shop_2", "single", time_column="rated_at").attach()
    with capture_notices(db) as notices:
        shared.train_ranker()
    assert len(notices) == 1 and "2 tenants" in notices[0]
    single.train_ranker()
    for user in (1, 2, 3):
        assert_same(shared.recommend_for_user(user, tenant=2), single.recommend_for_user(user))
    assert_same(shared.call_admin("evaluate", tenant="2"), single.call_admin("evaluate"))
    with expect_error("tenant", sqlstate="22023"):
        shared.call_admin("evaluate")
    with expect_error("tenant", sqlstate="22023"):
        single.call_admin("evaluate", tenant="2")


def test_detach_deletes_the_ranker(timed):
    timed.train_ranker()
    assert count_learned_lists(timed.db) > 0
    timed.call_admin("detach")
    assert count_learned_lists(timed.db) == fetch_value(timed.db, "SELECT count(*) FROM pgrec.rankers") == 0
