"""Whatever is written, rolled back or configured, in whatever order, the model equals the oracle."""

import json

import pytest
from harness import ISOLATION, METRICS, Model, assert_same
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

DAY = 86_400
COLUMN_VALUES = {
    "user_id": st.sampled_from([1, 2, 3, 4, 5, None]),
    "item_id": st.sampled_from([1, 2, 3, 4, 5, None]),
    "rating": st.sampled_from([5, 4, 3, 2, 1, 0.7, -1, None]),
    "rated_at": st.sampled_from([0, DAY, 3 * DAY, None]),
    "quantity": st.sampled_from([1, 2, -1, 0.5, None]),
    "kind": st.sampled_from(["view", "buy", "hide", "other"]),
    "tenant": st.sampled_from([1, 1, 1, 2, None]),
}
MODELS = {
    "ratings": {"rating_column": "rating"},
    "events": {
        "weight_column": "quantity",
        "event_column": "kind",
        "event_weights": json.dumps({"view": 1, "buy": 3, "hide": -3}),
    },
    "tenants": {"rating_column": "rating", "weight_column": "quantity", "tenant_column": "tenant"},
}
SETTING_VALUES = {"min_support": [1, 2], "max_user_items": [3, 100], "time_unit": ["seconds", "ordinal"]}
RATING_SETTING_VALUES = {"likes": ["all", "at_least", "above_mean", "votes"], "min_rating": [2, 4], "metric": METRICS}

row_ids = st.integers(0, 24)
rows = st.lists(st.tuples(row_ids, *COLUMN_VALUES.values()), min_size=1, max_size=12)


class TenantModel(Model):
    """One tenant of a model, with the interface of a model that has none."""

    def __init__(self, model, tenant):
        super().__init__(model.db, f"(SELECT * FROM ratings WHERE tenant = {tenant}) source", **model.options)
        self.tenant = tenant

    def __getattr__(self, function):
        return lambda *args, **named: Model.__getattr__(self, function)(*args, **named, tenant=self.tenant)

    def read_view(self, name):
        return [row[:-1] for row in super().read_view(name) if row[-1] == self.tenant]


class Application(RuleBasedStateMachine):
    def __init__(self, db, options):
        super().__init__()
        self.db, self.isolation, self.savepoint_count = db, None, 0
        db.execute("""CREATE TABLE ratings (id int PRIMARY KEY, user_id int, item_id int, rating real, rated_at int,
                                            quantity real, kind text, tenant int)""")
        self.model = Model(db, time_column="rated_at", **options).attach()
        self.model.rebuild_matrix(0, 2)
        self.model.rebuild_user_matrix(0, 2)

    def teardown(self):
        self.db.execute("ROLLBACK")
        self.model.call_admin("detach")
        self.db.execute("DROP TABLE ratings")

    def list_datasets(self):
        has_tenants = "tenant_column" in self.model.options
        return [TenantModel(self.model, tenant) for tenant in (1, 2)] if has_tenants else [self.model]

    @rule(new_rows=rows, conflict=st.sampled_from(["NOTHING", "UPDATE SET rating = excluded.rating"]))
    def upsert(self, new_rows, conflict):
        distinct_rows = {row[0]: row for row in new_rows}.values()
        values = ", ".join([f"(%s{', %s' * len(COLUMN_VALUES)})"] * len(distinct_rows))
        self.db.execute(f"INSERT INTO ratings VALUES {values} ON CONFLICT (id) DO {conflict}", sum(distinct_rows, ()))

    @rule(user=COLUMN_VALUES["user_id"], new_rows=rows)
    def insert(self, user, new_rows):
        statement = f"INSERT INTO ratings SELECT coalesce(max(id), 0) + 1{', %s' * len(COLUMN_VALUES)} FROM ratings"
        for _, _, *values in new_rows[:4]:
            self.db.execute(statement, [user, *values])

    @rule(column=st.sampled_from(list(COLUMN_VALUES)), row_id=row_ids, data=st.data())
    def update(self, column, row_id, data):
        value = data.draw(COLUMN_VALUES[column])
        self.db.execute(f"UPDATE ratings SET {column} = %s WHERE id %% 5 = %s %% 5", [value, row_id])

    @rule(column=st.sampled_from(["id", "user_id", "item_id"]), key=COLUMN_VALUES["user_id"])
    def delete(self, column, key):
        self.db.execute(f"DELETE FROM ratings WHERE {column} = %s", [key])

    @precondition(lambda self: len(self.model.get_source_rows()) > 12)
    @rule()
    def truncate(self):
        self.db.execute("TRUNCATE ratings")

    @rule(isolation=st.sampled_from(ISOLATION))
    def begin(self, isolation):
        self.db.execute("SAVEPOINT mark" if self.isolation else f"BEGIN ISOLATION LEVEL {isolation}")
        self.savepoint_count += bool(self.isolation)
        self.isolation = self.isolation or isolation

    @precondition(lambda self: self.isolation)
    @rule(is_committed=st.booleans())
    def end(self, is_committed):
        if self.savepoint_count:
            self.db.execute("RELEASE mark" if is_committed else "ROLLBACK TO mark; RELEASE mark")
            self.savepoint_count -= 1
        else:
            self.db.execute("COMMIT" if is_committed else "ROLLBACK")
            self.isolation = None

    @precondition(lambda self: not self.isolation)
    @rule(data=st.data())
    def configure(self, data):
        choices = SETTING_VALUES | (RATING_SETTING_VALUES if "rating_column" in self.model.options else {})
        name = data.draw(st.sampled_from(list(choices)))
        self.model.configure(**{name: data.draw(st.sampled_from(choices[name]))})

    @precondition(lambda self: self.isolation in (None, "READ COMMITTED"))
    @rule(user=st.integers(1, 6), include_seen=st.booleans())
    def refresh(self, user, include_seen):
        self.model.refresh()
        for dataset in self.list_datasets():
            dataset.assert_matrix(0, 2)
            dataset.assert_user_matrix(0, 2)
            expected = dataset.build_oracle().recommend_for_user(user, include_seen=include_seen, neighbours=2)
            assert_same(dataset.recommend_for_user(user, include_seen=include_seen), expected)
        assert self.model.call_admin("verify") == []

    @invariant()
    def equals_the_oracle(self):
        for dataset in self.list_datasets():
            dataset.assert_exact(max_count=4)


@pytest.mark.parametrize("kind", MODELS)
def test_the_model_always_equals_the_oracle(db, kind):
    seeded = settings(
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=12,
        stateful_step_count=30,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Application(db, MODELS[kind]), settings=seeded)
