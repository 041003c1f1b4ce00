import pytest

from serving import served, shelf_of
from skillmill import RunError, UsageError


def names(stock):
    return [row["name"] for row in stock.database.dicts("SELECT name FROM skills ORDER BY name")]


def test_a_release_is_opened_once(takedown):
    with shelf_of(takedown.warehouse) as shelf:
        assert shelf.use(lambda stock: stock) is shelf.use(lambda stock: stock)


@pytest.mark.parametrize("table", ["skills", "blobs"])
def test_a_request_that_prune_overtakes_is_answered_from_the_new_release(takedown, table):
    def work(stock):
        if stock.database.release.name == "0001":
            takedown.happen()
            stock.database.dicts(f"FROM {table}")
        return names(stock)

    with shelf_of(takedown.warehouse) as shelf:
        assert shelf.use(work) == ["kept"]


def test_the_condition_is_put_to_each_release(takedown):
    with served(takedown.warehouse, where="name = (SELECT min(name) FROM skills)") as call:
        assert call("read_skill", skill_id="kept").is_error
        takedown.happen()
        assert not call("read_skill", skill_id="kept").is_error


def test_the_old_release_does_not_stand_in_for_a_damaged_one(takedown):
    with shelf_of(takedown.warehouse) as shelf:
        takedown.happen()
        index = takedown.warehouse / "releases/0002/index/vectors.faiss"
        whole = index.read_bytes()
        index.write_bytes(whole[:-1])
        with pytest.raises(RunError, match="damaged"):
            shelf.use(lambda stock: stock.risks)
        index.write_bytes(whole)
        assert shelf.use(names) == ["kept"]


def test_a_named_release_is_served_until_it_is_pruned(takedown):
    with shelf_of(takedown.warehouse, release="1") as shelf:
        assert shelf.use(names) == ["denied", "kept"]
        takedown.happen()
        with pytest.raises(UsageError, match="has no release 1"):
            shelf.use(lambda stock: stock.risks)
