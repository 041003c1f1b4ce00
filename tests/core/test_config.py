import dataclasses
import os
from pathlib import Path

import pytest

from skillmill import LLM, CrawlOptions, Settings, UsageError
from skillmill.cli.build import build_command
from skillmill.core.config import OPTIONS, read_config
from skillmill.sources.registry import load_sources
from support import cli

URL = "http://localhost:1/v1"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(text, name="project/settings.toml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def test_without_a_file_everything_has_its_default():
    config = read_config(None)
    assert (config.settings, config.crawl_options) == (Settings(), CrawlOptions())
    assert (config.sources, config.warehouse) == ((), "skillmill-warehouse")


def test_the_keys_are_the_flags_of_build():
    flags = {each.opts[0] for each in build_command.params} - {"sources", "--config"}
    assert {f"--{key.replace('_', '-')}" for key in OPTIONS} == flags


def test_the_keys_reach_their_fields():
    text = f"""
        min_body = 100
        allow_license = ["MPL-2.0"]
        deny_license = "MIT"
        readme_licenses = false
        llm_url = "{URL}"
        llm_rate = 60
        llm_timeout = 2
        allow_host = ["mirror:8080"]
        workers = 3
        beam_args = ["--runner=DaskRunner"]
    """
    config = read_config(written(text))
    assert config.settings == Settings(
        min_body=100,
        allow_licenses=["MPL-2.0"],
        deny_licenses=["MIT"],
        readme_licenses=False,
        llm=LLM(url=URL, requests_per_minute=60, timeout_seconds=2),
    )
    assert config.crawl_options == CrawlOptions(allow_hosts=["mirror:8080"])
    assert (config.workers, config.beam_args) == (3, ("--runner=DaskRunner",))


def test_flags_win_over_the_environment_which_wins_over_the_file(monkeypatch):
    written(f'llm_url = "{URL}"\nllm_model = "a"\nllm_rate = 1\nonly = ["x"]', "skillmill.toml")
    assert read_config(None).settings.llm.model == "a"
    monkeypatch.setenv("SKILLMILL_LLM_MODEL", "b")
    assert read_config(None).settings.llm.model == "b"
    config = read_config(None, llm_model="c", only=["y"])
    assert config.settings.llm == LLM(url=URL, model="c", requests_per_minute=1)
    assert config.crawl_options.only == ("y",)
    assert read_config(None, llm_url="").settings.llm is None


@pytest.mark.parametrize(
    "url",
    ["https://llm.example/v1", "http://localhost.example", "http://127.0.0.1:80@llm.example/v1"],
)
def test_a_file_alone_cannot_send_the_key_off_this_machine(url, monkeypatch):
    written(f'llm_url = "{url}"', "skillmill.toml")
    assert read_config(None).settings.llm.url == url
    monkeypatch.setenv("SKILLMILL_LLM_API_KEY", "dummy")
    with pytest.raises(UsageError, match="give it with --llm-url or SKILLMILL_LLM_URL"):
        read_config(None, llm_model="m")
    assert read_config(None, llm_url=url).settings.llm.url == url
    assert read_config(written('llm_url = "http://localhost:8080/v1"')).settings.llm
    monkeypatch.setenv("SKILLMILL_LLM_URL", URL)
    assert read_config(None).settings.llm.url == URL


def test_paths_are_relative_to_the_file_and_names_are_left_alone(tmp_path):
    project = tmp_path / "project"
    (project / "model").mkdir(parents=True)
    (project / "takedowns.txt").write_text("acme/tools\n")
    text = 'warehouse = "out/"\nregistry = "r.yaml"\ndeny = "takedowns.txt"\nlock = "~/x.lock"\n'
    config = read_config(written(f'{text}embedding_model = "model"'))
    assert (config.warehouse, config.registry) == (f"{project}/out", f"{project}/r.yaml")
    assert config.crawl_options.lock == os.path.expanduser("~/x.lock")
    assert config.settings == Settings(deny="acme/tools", embedding_model=f"{project}/model")

    names = 'warehouse = "s3://b/w"\nregistry = "public"\nembedding_model = "org/model"'
    config = read_config(written(names))
    assert (config.warehouse, config.registry) == ("s3://b/w", "public")
    assert config.settings.embedding_model == "org/model"


def test_a_source_is_a_location_or_a_table(tmp_path):
    for folder in ("project/a", "project/b"):
        (tmp_path / folder).mkdir(parents=True)
    text = """sources = [
        "a/",
        "git@example.org:acme/tools.git",
        { location = "b", name = "ours", tier = "vendor" },
        { location = "https://example.org/kit", ref = "v2" },
    ]"""
    sources = load_sources(read_config(written(text)).sources, None).sources
    assert [(one.name, one.mechanism, one.location, one.tier, one.ref) for one in sources] == [
        ("a", "folder", f"{tmp_path}/project/a", "community", None),
        ("tools", "git", "git@example.org:acme/tools.git", "community", None),
        ("ours", "folder", f"{tmp_path}/project/b", "vendor", None),
        ("kit", "git", "https://example.org/kit", "community", "v2"),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: f"```toml\n{text}```\n",
    ],
)
def test_a_file_as_people_save_it_says_the_same(saved):
    text = 'min_body = 7 # short\nonly = [ "é", "b" ]\n'
    clean = read_config(written(text))
    assert clean.crawl_options.only == ("é", "b")
    assert read_config(written(saved(text))) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nmin_bdy = 1", "line 2: there is no setting min_bdy (is it min_body?)"),
        ("Min-Body = 1", "line 1: there is no setting Min-Body (is it min_body?)"),
        ("allow_licenses = []", "(is it allow_license?)"),
        ("[[source]]\nlocation = 'a'", "line 1: there is no setting source (is it sources?)"),
        ("[llm]\nurl = 'x'", "line 1: there is no table llm"),
        ("llm_api_key = 'sk-secret'", "read only from SKILLMILL_LLM_API_KEY"),
        ("min_body = '300'", "line 1: min_body must be a whole number"),
        ("min_body = true", "min_body must be a whole number"),
        ("min_body = -1", "line 1: min_body must be at least 0, not -1"),
        ("llm_timeout = nan", "llm_timeout must be a number"),
        ("allow_empty = 'no'", "allow_empty must be true or false"),
        ("only = [1]", "only must be a list of text"),
        ("scan = 'ALL'", "line 1: scan must be one of judged, all, not 'ALL'"),
        ("min_safety = 2", "line 1: min_safety must be at least 3, not 2"),
        ("min_quality = 70", "line 1: min_quality must be at most 1, not 70"),
        ("dedup = 'exact'\ndedup_threshold = 0.9", "has no effect when dedup is exact"),
        ("utility_weight = 0\nrobustness_weight = 0\nsafety_weight = 0", "cannot all be 0"),
        ("sources = ['.']\nwhere = 'safty > 5'", "--where is not a condition on `skills`"),
        ("[[sources]]\nlocation = '.'\nfirst_party = 'yes'", "first_party must be true or false"),
        (
            "[[sources]]\nlocation = 'https://example.org/map.xml'\nmechanism = 'sitemap'\n"
            "first_party = true",
            "first_party is only for",
        ),
        ("llm_rate = 5", "llm_rate needs an endpoint"),
        ("deny = 'missing.txt'", "cannot read the deny file"),
        ("scan = 'all'\nscan = 'all'", "line 2: a key is given twice"),
        ("\n\nscan = all\n", "line 3: invalid value; put text in quotes"),
        ("scan = “all”", "use straight quotes"),
        ("scan: all", "write key = value"),
        ("allow_empty = True", "in lower case"),
        ('lock = "C:\\work\\x"', "put it in single quotes"),
        ('lock = "a\\u0000"', "line 1: lock holds a NUL"),
        ("only = [\n'a',\n", "line 2: "),
        pytest.param("only = " + "[" * 5000, "nested too deep", id="deep"),
        ("sources = [1]", "line 1: sources must be a list of folders"),
        ("sources = ['.', 'gone']", "source 2: "),
        ("[[sources]]\nname = 'a'", "source 1: a source needs location"),
        ("[[sources]]\nlocation = '.'\nteir = 'vendor'", "has no key teir (is it tier?)"),
        ("[[sources]]\nlocation = '.'\nmin_body = 1", "move it above the first [[sources]]"),
        ("[[sources]]\nlocation = '.'\npages = '(x)'", "source 1: pages is only for"),
    ],
)
def test_a_mistake_gets_one_line_with_its_place(text, message):
    status, _, err = cli("build", "--config", written(text))
    assert (status, err.count("\n")) == (2, 1)
    assert message in err
    assert "secret" not in err
    assert os.listdir() == ["project"]


def test_python_joins_a_file_with_plug_ins_paths_and_lone_values():
    keys = {"filters": [str], "judge": repr, "sources": "skills", "rulings": Path("ours.yaml")}
    config = read_config(written("min_body = 9"), **keys)
    assert config.sources == ("skills",)
    assert config.settings == Settings(min_body=9, filters=[str], judge=repr, rulings="ours.yaml")


def test_a_file_that_is_named_must_exist():
    with pytest.raises(UsageError, match=r"cannot read the settings file gone\.toml"):
        read_config("gone.toml")


def test_python_is_held_to_the_same_ranges():
    with pytest.raises(UsageError, match="min_description must be at least 0"):
        dataclasses.replace(Settings(), min_description=-1)


def test_other_commands_find_the_warehouse_that_the_file_names(sample_warehouse):
    written(f"warehouse = '{sample_warehouse}'", "skillmill.toml")
    count = ("sql", "SELECT count(*) AS n FROM ledger", "--format", "csv")
    assert cli(*count).out.split() == ["n", "44"]
    assert cli(*count, "--warehouse", "elsewhere").status == 2
