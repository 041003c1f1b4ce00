import functools

import numpy as np
import pytest

from skillmill import Opinion, Plugin, Settings, Skill, UsageError


def mentions(word, skill):
    return word if word in skill.body else None


class Mentions:
    def __call__(self, skill):
        return None


def test_a_plugin_takes_its_functions_name_and_can_be_called():
    plugin = Plugin(functools.partial(mentions, "fern"), version=2)
    assert (plugin.name, plugin.version) == ("mentions", "2")
    assert plugin(Skill(name="a", description="b", body="a fern")) == "fern"
    assert (Plugin(Mentions()).name, Plugin(lambda skill: None).name) == ("Mentions", "lambda")


def test_one_filter_needs_no_list():
    assert Settings(filters=mentions) == Settings(filters=[Plugin(mentions)])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Plugin(lambda skill: None, version="1"), "a lambda has no name"),
        (lambda: Plugin(mentions, name="a | b"), "up to 64 letters"),
        (lambda: Settings(filters=["house.rules:check"]), "is a function of a Skill"),
        (lambda: Settings(judge="house.rules:judge"), "judge must be one of"),
        (lambda: Settings(filters=[Plugin(mentions, version="1")] * 2), "would share a cache"),
        (lambda: Opinion(category="data"), "category must be one of DEV, "),
        (lambda: Opinion(tags=[1]), "tags must be a list of strings"),
    ],
)
def test_a_mistake_is_refused_when_it_is_made(make, cause):
    with pytest.raises(UsageError, match=cause):
        make()


@pytest.mark.parametrize("facet", ["utility", "robustness", "safety"])
@pytest.mark.parametrize("score", [-1, 11, 0.5, float("nan"), "7", True])
def test_a_score_is_a_whole_number_up_to_ten(facet, score):
    with pytest.raises(UsageError, match=f"{facet} must be a whole number from 0 to 10"):
        Opinion(**{facet: score})


def test_a_models_numbers_and_a_lone_tag_are_taken():
    opinion = Opinion(utility=np.int64(7), robustness=np.float32(8), tags="ferns")
    assert (type(opinion.utility), opinion.robustness, opinion.tags) == (int, 8, ("ferns",))
