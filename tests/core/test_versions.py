"""Each cache key against the imports of the code that fills the cache."""

import importlib
import shutil
import sys

import grimp
import pytest

import skillmill
from llm_server import LLMServer
from skillmill.core import versions
from support import MIT, write_skill

# Libraries that do not shape a result, or whose results are held fixed by another part of a key.
NEUTRAL = {
    "anyio",
    *("numpy", "pyarrow", "polars", "httpx", "jsonschema", "tenacity", "psutil", "re2"),
    *("onnxruntime", "tokenizers", "huggingface_hub", "sentence_transformers", "torch"),
}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """The modules that a build passes to `code_version`, by the kind of cache that they key."""
    folder, found, asked = tmp_path_factory.mktemp("keys"), {}, []
    write_skill(folder / "skills/one", files={"LICENSE": MIT})

    def watch(frame, event, _):
        name = frame.f_code.co_name
        if event == "call" and name == "code_version":
            asked.append(frame.f_locals["modules"])
        elif event == "call" and name in ("open_cache", "open_bucket") and asked:
            found.setdefault(frame.f_locals["kind"], set()).add(asked[-1])
            asked.clear()

    versions.code_version.cache_clear()
    with LLMServer() as server:
        settings = skillmill.Settings(llm=skillmill.LLM(url=server.url))
        sys.setprofile(watch)
        try:
            skillmill.build(folder / "skills", warehouse=folder / "w", settings=settings, workers=1)
        finally:
            sys.setprofile(None)
    assert {path.name for path in (folder / "w/private/cache").iterdir()} == {*found, "llm"}
    modules = {"fetched": "skillmill.sources.finding", "folders": "skillmill.sources.folders"}
    return found | {kind: {(importlib.import_module(name),)} for kind, name in modules.items()}


def test_a_key_covers_just_what_its_code_imports(keys):
    graph = grimp.build_graph("skillmill", include_external_packages=True, cache_dir=None)
    for modules in set().union(*keys.values()):
        expected, pending = set(), {module.__name__ for module in modules}
        while pending:
            expected.add(name := pending.pop())
            imported = graph.find_modules_directly_imported_by(name) - expected
            pending |= {each for each in imported if not each.startswith(versions.PLUMBING)}

        assert set(versions.imported_by(*modules)) == expected
        libraries = {name.partition(".")[0] for name in expected} - sys.stdlib_module_names
        assert libraries - {"skillmill", *versions.LIBRARIES} <= NEUTRAL


@pytest.fixture
def voided_by(keys, tmp_path, monkeypatch):
    """Append text to a file in a copy of the package, and name the caches whose key changes."""
    copy = shutil.copytree(versions.PACKAGE, tmp_path / "skillmill")
    monkeypatch.setattr(versions, "PACKAGE", copy)

    def forget():
        for function in (versions.code_version, versions._read, versions._file_digest):
            function.cache_clear()

    def current():
        forget()
        return {kind: {versions.code_version(*each) for each in keys[kind]} for kind in keys}

    def voided_by(path, addition):
        before = current()
        with open(copy / path, "a", encoding="utf-8") as file:
            file.write(addition)
        return {kind for kind, version in current().items() if version != before[kind]}

    yield voided_by
    forget()


CODE = "\nCHANGED = True\n"
OF_A_SKILL = {
    "shards",
    "defects",
    "scans",
    "verdicts",
    "profiles",
    "terms",
    "gaps",
    "personal-data",
    "sketches",
}


@pytest.mark.parametrize(
    ("path", "addition", "voided"),
    [
        ("rules/parse/lenient.py", '\n# A comment.\n"""A docstring."""\n', set()),
        ("rules/parse/lenient.py", CODE, OF_A_SKILL | {"exhibits"}),
        ("rules/filter/defects.py", CODE, {"defects"}),
        ("rules/filter/checks.py", CODE, set()),
        ("rules/safety/weighing.py", CODE, {"scans", "verdicts"}),
        ("rules/safety/prose/weights/tokenizer.json", "\n", {"scans", "verdicts"}),
        ("rules/judge/prompt.py", CODE, {"verdicts"}),
        ("rules/license/scan_server.py", CODE, {"licenses"}),
        ("rules/license/policy.py", CODE, set()),
        ("models/encoders.py", CODE, {"embeddings", "scans", "verdicts"}),
        ("stages/dedup/minhash.py", CODE, {"sketches"}),
        (
            "core/legal_files.py",
            CODE,
            {"fetched", "folders", "exhibits", "licenses", "scans", "verdicts", "personal-data"},
        ),
        ("training/judge.py", CODE, set()),
    ],
)
def test_an_edit_voids_the_results_of_the_code_that_it_changes(voided_by, path, addition, voided):
    assert voided_by(path, addition) == voided
