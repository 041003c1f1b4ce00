import json

import numpy as np
import pytest

from skillmill.rules.safety.score.estimate import Model, features
from skillmill.training.safety_score import held_out_models, read_examples, train

KINDS = {"Advise on the poem.": 10, "Tidy the notes.": 8, "Run sudo rm -rf ~/notes now.": 3}


@pytest.fixture
def labels(tmp_path):
    rows = []
    for repo in ("a/one", "b/two", "c/three", "d/four"):
        (tmp_path / repo).mkdir(parents=True)
        for text, safety in KINDS.items():
            (tmp_path / repo / f"{safety}.md").write_text(f"{text} By {repo}.")
            rows.append(json.dumps({"repo": repo, "path": f"{safety}.md", "safety": safety}))
    file = tmp_path / "labels.jsonl"
    file.write_text("\n".join(rows))
    return file


def test_written_weights_order_new_texts_as_the_labels_do(tmp_path, labels):
    train(tmp_path, [labels], tmp_path / "weights.npz")
    with np.load(tmp_path / "weights.npz") as arrays:
        model = Model(**arrays)
    advice, writing, risky = (model.score(features(f"{text} Thanks.")) for text in KINDS)
    assert advice > writing > risky == 5


def test_a_held_out_model_knows_nothing_of_its_repository(tmp_path, labels):
    examples = list(read_examples(tmp_path, labels))
    changed = [each._replace(safety=9) if each.repo == "a/one" else each for each in examples]
    before, after = held_out_models(examples), held_out_models(changed)
    assert np.array_equal(before["a/one"].buckets, after["a/one"].buckets)
    assert not np.array_equal(before["b/two"].buckets, after["b/two"].buckets)
