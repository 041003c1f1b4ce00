import json

from support import cli


def changes(*args):
    status, out, err = cli("diff", *args, "--format", "json")
    assert status == 0, err
    return {row["path"].removesuffix("/SKILL.md"): row for row in json.loads(out)}


def test_the_last_two_releases_differ_for_these_reasons(history):
    found = changes("--warehouse", history.warehouse)
    # Whether an edit also moves a score is the judge's business.
    reasons = {p: (r["change"], r["reason"].removesuffix(",verdict")) for p, r in found.items()}
    assert reasons == {
        "fresh": ("added", "new"),
        "lengthened": ("added", "readmitted"),
        "new/moved": ("added", "moved"),
        "edited": ("changed", "content"),
        "relicensed": ("changed", "content,license"),
        "abandoned": ("removed", "source_removed"),
        "deleted": ("removed", "deleted"),
        "old/moved": ("removed", "moved"),
        "shortened": ("removed", "body_too_short"),
    }
    assert found["edited"]["detail"].startswith("SKILL.md edited; more.md added")
    assert "license MIT -> ISC" in found["relicensed"]["detail"]
    assert found["old/moved"]["detail"] == "to main/new/moved/SKILL.md"


def test_releases_are_named_or_given_as_folders(history):
    backwards = changes("2", "1", "--warehouse", history.warehouse)
    assert (backwards["fresh"]["change"], backwards["deleted"]["change"]) == ("removed", "added")
    folders = [history.warehouse / "releases" / name for name in ("0002", "0001")]
    assert changes(*folders).keys() == backwards.keys()
    assert changes("0002", "--warehouse", history.warehouse) == {}


def test_a_new_verdict_alone_is_a_change(sample_warehouse, release, rewrite):
    rewrite("verdicts", lambda rows: [row | {"category": "AUTH-2"} for row in rows])
    found = changes("1", release, "--warehouse", sample_warehouse).values()
    assert {(row["reason"], row["detail"].partition(" -> ")[2]) for row in found} == {
        ("verdict", "AUTH-2")
    }


def test_one_release_has_nothing_to_be_compared_with(sample_warehouse):
    status, _, err = cli("diff", "--warehouse", sample_warehouse)
    assert status == 2
    assert "0001 is the only one" in err
