import json
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from skillmill.check.folders import read_skills
from skillmill.core.errors import UsageError
from skillmill.core.provenance import FILE, Provenance
from skillmill.deliver.library.answers import holds_answer
from skillmill.deliver.library.folder import Library
from support import files_in, write_skill

ORIGIN = Provenance(agent="react", model="scripted", task="sums")


def skill(body, **more):
    return {"SKILL.md": f"---\ndescription: Adds up numbers.\n---\n{body}".encode(), **more}


def test_a_saved_skill_is_an_ordinary_one_with_its_provenance(tmp_path):
    library = Library(tmp_path / "new" / "library")
    assert library.save("Add_Up", skill("one", old=b""), ORIGIN) == "add-up"
    library.save("add up", skill("two", run=b"#!/bin/sh\n"), ORIGIN)
    library.write_note("drafts", "later", {"script_code": "result = 1"})

    assert library.names() == ["add-up", "later"]
    [(path, found)] = read_skills(library.root).items()
    assert (path, found.body) == ("add-up/SKILL.md", "two")
    assert {f.path: f.mode & 0o100 for f in found.files} == {"SKILL.md": 0, FILE: 0, "run": 0o100}
    assert json.loads(library.read("add_up")[FILE])["task"] == "sums"


def test_writers_at_once_lose_nothing(tmp_path):
    def write(number):
        library = Library(tmp_path)
        library.save("shared", skill(number), ORIGIN)
        library.save(f"技能{number}", skill(number), ORIGIN)
        library.write_note("drafts", "draft", {"number": number})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))

    assert len(read_skills(tmp_path)) == 9
    versions = [(tmp_path / "shared/SKILL.md").read_bytes()]
    for archive in tmp_path.glob(".library/replaced/*.tar"):
        with tarfile.open(archive) as tar:
            versions.append(tar.extractfile("SKILL.md").read())
    assert sorted(versions) == [skill(number)["SKILL.md"] for number in range(8)]
    drafts = (json.loads(file.read_bytes()) for file in tmp_path.glob(".library/*/draft*.json"))
    assert sorted(draft["number"] for draft in drafts) == list(range(8))


def test_adding_keeps_namesakes_side_by_side_and_copies_once(tmp_path):
    library = Library(tmp_path)
    names = [library.add("sum", skill(body), Provenance(task=body * 2)) for body in "abab"]
    assert names[0] == "sum"
    assert names[2:] == names[:2] == library.names()


def test_a_persons_skill_and_other_folders_are_left_alone(tmp_path):
    write_skill(tmp_path / "library/mine")
    (tmp_path / "library/linked").symlink_to(write_skill(tmp_path / "away", files={FILE: "{}"}))
    library = Library(tmp_path / "library")
    before = files_in(tmp_path)
    for name, files in [("mine", {}), ("linked", {}), ("new", {"../mine/SKILL.md": b""})]:
        with pytest.raises(UsageError):
            library.save(name, skill("theirs") | files, ORIGIN)
    assert files_in(tmp_path) == before
    with pytest.raises(UsageError, match="cannot use the library"):
        Library(tmp_path / "away/SKILL.md")


@pytest.mark.parametrize(
    ("text", "answer", "held"),
    [
        ("Revenue was $1250.5 million.", "1,250.50", True),
        ("Revenue was 11250.5 or 1250.55.", "1,250.50", False),
        ("Cite MARBURY v. Madison here.", "Marbury v Madison", True),
        ("The answer to question 7 is **B**.", "B", True),
        ("Answer: 12", "12", True),
        ("Step 12. Check plan B before you answer.", "12", False),
        ("Say guilty only if every element is met.", "guilty", False),
        ("The answer is guilty.", "guilty", True),
        ("首都是北京市区", "北京市区", True),
        ("Any answer at all.", "", False),
    ],
)
def test_an_answer_is_told_from_a_chance_word(text, answer, held):
    assert holds_answer(text, answer, "Guilty or not guilty?") is held
