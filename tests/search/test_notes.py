import shutil

import pytest

import skillmill
from search_corpus import SKILLS
from skillmill.core.records import skill_id
from support import cli, prose, write_skill

UNREADABLE = "reads only English"
TABLES = "Extract the tables from this PDF document"
SPANISH = {
    "recetas": "Planifica las comidas de la semana y escribe la lista de la compra.",
    "viajes": "Organiza un viaje en tren con los horarios y los hoteles de cada día.",
    "huerto": "Decide qué sembrar en el huerto y cuándo hay que regar las plantas.",
}
FILLER = (
    "Lee toda la tarea antes de empezar, y guarda el resultado en un archivo para que lo podamos "
    "revisar. No cambies los datos de entrada, y avisa cuando hayas terminado con todo el trabajo. "
)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """English and Spanish skills, of which the one for tables has no licence."""
    root = tmp_path_factory.mktemp("notes") / "library"
    for name, (description, paragraph) in SKILLS.items():
        licence = {} if name == "pdf-tables" else {"license": "MIT"}
        body = f"{paragraph}\n\n{prose(name)}"
        write_skill(root / name, description=description, body=body, **licence)
    for name, description in SPANISH.items():
        body = f"{description} " * 6 + FILLER
        write_skill(root / name, description=description, body=body, license="MIT")
    skillmill.build(root, warehouse=root.parent / "warehouse", workers=1)
    return root


@pytest.mark.parametrize(
    "task", [TABLES, "kubectl rollout ffmpeg subtitles", "my database is sluggish", "git bisect"]
)
def test_a_good_answer_to_english_has_no_note(searcher, task):
    assert searcher.notes(task) == []


@pytest.mark.parametrize(
    "task",
    [
        "extraer las tablas de un PDF",
        "Fotos verkleinern und zuschneiden",
        "ускорить медленный запрос",
        "帮我处理这个月的发票",
        "发票",
    ],
)
def test_a_task_that_the_model_cannot_read_is_named(searcher, task):
    assert UNREADABLE in searcher.notes(task)[0]


def test_the_nearest_are_given_with_a_note_when_nothing_fits(warehouse):
    outcome = cli("search", "Who won the league in 1998?", "--warehouse", warehouse, "-k", 1)
    assert outcome.err == "no skill fits the task well\n"
    assert outcome.status == 0


def test_a_withheld_best_match_is_named_with_its_reason(library, tmp_path):
    warehouse = library.parent / "warehouse"
    alone = shutil.copytree(warehouse / "releases" / "0001", tmp_path / "release")
    for location in (warehouse, alone):
        said = cli("search", TABLES, "--warehouse", location).err
        assert "withheld (no_license): pdf-tables of library" in said
        assert skill_id("library", "pdf-tables/SKILL.md") in said
    with skillmill.open_warehouse(warehouse) as opened:
        searcher = skillmill.Searcher(opened)
        assert "pdf-tables" not in str(searcher.notes(TABLES, withheld=False))
        assert searcher.notes("Make pivot tables in an Excel workbook") == []


def test_the_common_words_of_a_language_do_not_decide(library):
    with skillmill.open_warehouse(library.parent / "warehouse") as opened:
        searcher = skillmill.Searcher(opened)
        task = FILLER + "Las consultas de PostgreSQL van lentas: usa EXPLAIN ANALYZE."
        assert searcher.search(task)[0].name == "slow-queries"
        assert searcher.search(FILLER + "¿Cuándo hay que regar el huerto?")[0].name == "huerto"


def test_the_multilingual_profile_finds_english_skills_by_meaning_alone(library, tmp_path):
    settings = skillmill.Settings(profile="multilingual")
    skillmill.build(library, warehouse=tmp_path, settings=settings, workers=1)
    with skillmill.open_warehouse(tmp_path) as opened:
        searcher = skillmill.Searcher(opened)
        for task, name in {
            "Quiero hornear pan con masa madre": "sourdough",
            "计算卫星变轨": "orbit-transfer",
        }.items():
            assert searcher.search(task)[0].name == name
            assert searcher.notes(task) == []
