from concurrent.futures import ThreadPoolExecutor

import pytest

from skillmill.core.ruling_yaml import revise
from skillmill.core.rulings import Ruling
from skillmill.warehouse import ruling_files, storage
from support import cli

DROPS = [Ruling(repo="a", path=str(n), kind="drop", value="true", reason="r") for n in range(6)]


def add(file, ruling):
    ruling_files.edit(file, lambda text: revise(text, file, lambda _: False, [ruling]))


@pytest.mark.parametrize("place", ["tmp_path", "bucket"])
def test_people_who_rule_at_once_lose_nothing(place, request):
    file = f"{request.getfixturevalue(place)}/shared.yaml"
    with ThreadPoolExecutor(len(DROPS)) as people:
        list(people.map(add, [file] * len(DROPS), DROPS))
    assert set(ruling_files.read(file)) == set(DROPS)


def test_a_warehouse_in_a_bucket_keeps_its_rulings(sample_warehouse, bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name in storage.names(str(sample_warehouse)):
        if name.startswith(("skillmill.json", "releases/", "private/builds/")):
            storage.write(f"{bucket}/{name}", (sample_warehouse / name).read_bytes())
    assert cli("rule", "be-concise", "--keep", "--reason", "r", "--warehouse", bucket).status == 0
    (ruling,) = ruling_files.read(f"{bucket}/rulings.yaml")
    assert ruling.path == "skills/be-concise/SKILL.md"


def test_rulings_left_behind_in_the_warehouse_get_a_warning(layout, tmp_path, capsys):
    storage.write(layout.rulings, b"")
    add(layout.rulings, DROPS[0])
    add(named := str(tmp_path / "in-git.yaml"), DROPS[1])
    assert ruling_files.read_for_build(layout, named) == (DROPS[1],)
    assert f"the rulings in {layout.rulings} are not read" in capsys.readouterr().err
