import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from skillmill.deliver import trees
from skillmill.deliver.names import slug
from skillmill.deliver.steps import plan_step

_PATHS = st.sampled_from(["s/SKILL.md", "s/a", "s/a/b", "s/a/c", "s/d"])
_FILES = st.dictionaries(_PATHS, st.sampled_from(["one", "two"]), max_size=4).filter(
    lambda files: "s/a" not in files or not files.keys() & {"s/a/b", "s/a/c"}
)


def written(top, files):
    for path, text in files.items():
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_text(text)
    return trees.survey(top, "s")


@given(_FILES, st.none() | _FILES, _FILES)
def test_a_step_loses_nothing_of_the_users_and_else_gives_what_is_wanted(old, edited, new):
    with tempfile.TemporaryDirectory() as scratch:
        first, here, aside = (Path(scratch, name) for name in "123")
        was, wanted = written(first, old), written(aside, new)
        found = written(here, old if edited is None else edited)
        recorded = {path: [fingerprint] for path, fingerprint in was.items()}
        step = plan_step(recorded, found, wanted, False, "s/skill.md")
        trees.remove(here, step.delete)
        trees.move(aside, here, step.write)
        after = trees.survey(here, "s")
    assert after == (found if step.obstacles else dict(found.items() - was.items()) | wanted)
    assert found.items() - was.items() <= after.items()
    assert edited is not None or not step.obstacles


@given(
    st.text(max_size=90) | st.text("a-É", min_size=60), st.sampled_from(["", "0123456789abcdef"])
)
def test_any_name_becomes_one_that_the_specification_allows(name, suffix):
    words = slug(name, suffix).split("-")
    assert all(word.isascii() and word.isalnum() and word == word.lower() for word in words)
    assert len("-".join(words)) <= 64
    assert words[-1].endswith(suffix)
