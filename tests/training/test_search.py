import json
import shutil

import pytest

import skillmill
from llm_server import LLMServer
from search_corpus import SKILLS
from skillmill.models.llm.client import Client
from skillmill.training.synthetic import make_examples
from support import cli, query


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A real encoder and a real cross-encoder, of one narrow layer and with random weights."""
    pytest.importorskip("sentence_transformers")
    import transformers

    root = tmp_path_factory.mktemp("models")
    words = sorted({word for texts in SKILLS.values() for word in " ".join(texts).lower().split()})
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    tokenizer = transformers.BertTokenizer({word: n for n, word in enumerate(vocabulary)})
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    config = transformers.BertConfig(
        vocab_size=len(vocabulary), num_hidden_layers=1, num_labels=1, **sizes
    )
    transformers.set_seed(0)
    kinds = {
        "encoder": transformers.BertModel,
        "reranker": transformers.BertForSequenceClassification,
    }
    for name, kind in kinds.items():
        kind(config).save_pretrained(root / name)
        tokenizer.save_pretrained(root / name)
    return root


def train(kind, tiny, warehouse, to):
    options = ("--base", tiny / kind, "--learning-rate", 0.01, "--epochs", 2, "--format", "json")
    status, out, err = cli("train", kind, "--to", to, "--warehouse", warehouse, *options)
    assert status == 0, err
    assert {row["system"] for row in json.loads(out)} == {"base", "tuned", "difference"}
    assert (to / "model.safetensors").read_bytes() != (
        tiny / kind / "model.safetensors"
    ).read_bytes()


def test_derived_tasks_come_from_bodies_and_held_out_skills_stay_unseen(searcher):
    training, held_out = make_examples(searcher, 100)
    assert len(training) > 4
    assert held_out
    for example in training + held_out:
        assert example.task == SKILLS[example.skill.name][1]
        assert example.skill.name not in {skill.name for skill in example.negatives}
    seen = {skill.name for each in training for skill in (each.skill, *each.negatives)}
    assert seen.isdisjoint(example.skill.name for example in held_out)


def test_an_llm_writes_the_tasks_and_its_failures_are_counted(searcher, capsys):
    def script(call):
        return "no JSON" if "sourdough" in call.text else {"task": "Help me with a PDF."}

    with LLMServer(script) as server:
        training, held_out = make_examples(searcher, 100, Client(skillmill.LLM(url=server.url)))
    assert [example.task for example in training + held_out] == ["Help me with a PDF."] * 12
    assert "1 of 13 skills got no usable task" in capsys.readouterr().err


def test_a_tuned_encoder_plugs_into_build_and_search(tiny, warehouse, tmp_path):
    train("encoder", tiny, warehouse, tmp_path / "tuned")
    rebuilt = shutil.copytree(warehouse, tmp_path / "warehouse")
    settings = skillmill.Settings(embedding_model=str(tmp_path / "tuned"))
    registry = warehouse.parent / "registry.yaml"
    skillmill.build(registry=registry, warehouse=rebuilt, settings=settings, workers=1)
    assert query(rebuilt, "SELECT DISTINCT model FROM embeddings") == [{"model": "tuned"}]

    search = ("search", "Hohmann", "-k", 3, "--warehouse", rebuilt)
    assert "orbit-transfer" in cli(*search).out
    moved = (tmp_path / "tuned").rename(tmp_path / "moved")
    assert "orbit-transfer" in cli(*search, "--embedding-model", moved).out
    status, _, err = cli(*search, "--embedding-model", tiny / "encoder")
    assert status == 2
    assert "was indexed with tuned" in err


def test_a_tuned_reranker_plugs_into_search(tiny, warehouse, tmp_path):
    train("reranker", tiny, warehouse, tmp_path / "tuned")
    search = ("search", "bake bread", "-k", 20, "--format", "json", "--warehouse", warehouse)
    plain = json.loads(cli(*search).out)
    reranked = json.loads(cli(*search, "--reranker", tmp_path / "tuned").out)
    before, after = ([row["skill_id"] for row in rows] for rows in (plain, reranked))
    assert before != after
    assert sorted(before) == sorted(after)


def test_training_refuses_to_overwrite_or_to_learn_from_nothing(tiny, warehouse, tmp_path):
    command = ("train", "encoder", "--base", tiny / "encoder", "--warehouse", warehouse)
    assert "is not empty" in cli(*command, "--to", tiny / "reranker").err
    assert "too few skills" in cli(*command, "--to", tmp_path / "new", "--skills", 1).err
