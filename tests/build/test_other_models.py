import numpy as np
import pytest

import skillmill
from skillmill.models.encoders import default_encoder, load_encoder
from support import cli, query, write_library

library = pytest.importorskip("sentence_transformers")
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def test_the_int8_model_agrees_with_its_original():
    texts = ["Merge two PDF files into one.", "Rotate the database's credentials every month."]
    cosines = default_encoder().encode(texts, 96) * load_encoder(MINILM, "cpu").encode(texts, 96)
    assert cosines.sum(axis=1).min() > 0.97


@pytest.mark.parametrize("model", [skillmill.core.settings.PROFILE_MODELS["default"], MINILM])
def test_a_vector_does_not_depend_on_its_batch(model):
    encoder, text = load_encoder(model, "cpu"), "Tidy a BibTeX file."
    assert np.array_equal(
        encoder.encode([text], 96)[0], encoder.encode(["word " * 80, text], 96)[1]
    )


def test_the_paper_profile_builds_and_searches_with_a_stand_in_of_its_width(tmp_path):
    from sentence_transformers.sentence_transformer.modules import Dense

    model = library.SentenceTransformer(MINILM, device="cpu")
    model.append(Dense(384, 1024, bias=False, activation_function=None))
    model.save(str(tmp_path / "stand-in"))
    settings = skillmill.Settings(profile="paper", embedding_model=str(tmp_path / "stand-in"))
    skills = write_library(tmp_path / "library", 4)
    assert skillmill.build(skills, warehouse=tmp_path / "w", settings=settings).released == 4

    types = query(tmp_path / "w", "SELECT DISTINCT typeof(embedding) AS type FROM vectors")
    assert types == [{"type": "FLOAT[1024]"}]
    assert "FLOAT[1024]" in (tmp_path / "w/releases/0001/views.sql").read_text()
    widths = query(tmp_path / "w", "SELECT DISTINCT model, len(embedding) AS width FROM embeddings")
    assert widths == [{"model": "stand-in", "width": 1024}]
    assert cli("search", "check the lantern", "--warehouse", tmp_path / "w").status == 0
