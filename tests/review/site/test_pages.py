import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest
from markupsafe import Markup

from skillmill.review.site.server import listen
from skillmill.warehouse import ruling_files
from support import cli, query

VERSION_1 = Path(__file__).parents[2] / "formats/version-1"
TABS = ("body", "findings", "files", "licence", "cluster")
DROP = {"kind": "drop", "why": "Out of date", "release": "0001"}


def words(response):
    return Markup(response.text).striptags()


def listed(response):
    return re.findall(r'data-row href="/skills/(\w+)', response.text)


def test_a_list_holds_what_sql_finds(serve, sample_warehouse):
    site = serve(sample_warehouse)
    for address, condition in {
        "": "true",
        "outcome=dropped&risk=dangerous": "reason IN ('hard_flag', 'low_safety')",
        "reason=no_license": "reason = 'no_license'",
        "category=DATA&repo=workshop": "category = 'DATA' AND repo = 'workshop'",
        "q=+BISECT++git": "name = 'git-bisect-regression'",
        "q=prompt_injection": "name = 'repo-greeter'",
        "q=周报": "name = 'weekly-report-zh'",
        "q=.*+%25+'+(": "false",
        "queue=dropped": "stage IN ('filter', 'judge')",
    }.items():
        sql = f"SELECT skill_id FROM ledger LEFT JOIN verdicts USING (skill_id) WHERE {condition}"
        expected = sorted(row["skill_id"] for row in query(sample_warehouse, sql))
        assert sorted(listed(site.get(f"/?{address}"))) == expected, address


def test_the_most_doubtful_comes_first(serve, sample_warehouse):
    site = serve(sample_warehouse)
    for queue, sql in {
        "merges": "FROM duplicates WHERE tier <> 'exact' ORDER BY score",
        "dropped": "FROM verdicts ORDER BY safety < 3 DESC, safety DESC",
    }.items():
        assert (
            listed(site.get(f"/?queue={queue}"))[0] == query(sample_warehouse, sql)[0]["skill_id"]
        )


def test_a_finding_in_an_archive_is_marked_in_its_member_and_links_there(serve, doubtful):
    site = serve(doubtful.warehouse)
    page = site.get(f"/skills/{doubtful.ids['zipped']}")
    assert "more.zip › second.md:3 One. Two. Then file it under U+202E" in words(page)
    address, anchor = re.search(r'class="where" href="(.*?)#(\w+)"', page.text).groups()
    file = site.get(Markup(address).unescape()).text
    assert re.search(f'id="{anchor}" data-is="suspect" data-n="3"><span><mark>Then file', file)


def test_a_long_file_is_paged_and_a_binary_one_is_not_shown(serve, doubtful):
    site, files = serve(doubtful.warehouse), f"/skills/{doubtful.ids['original']}?tab=files"
    pages = (site.get(f"{files}&file=3&page={page}").text for page in (1, 2))
    numbers = [int(n) for page in pages for n in re.findall(r"<span>line (\d+)<", page)]
    assert numbers == list(range(1, 2001))
    assert "a.png is not text" in words(site.get(f"{files}&file=2"))
    assert "No front matter." in words(site.get(f"/skills/{doubtful.ids['unparsed']}"))


@pytest.mark.parametrize("public", [False, True])
def test_every_kind_of_skill_in_format_version_1_opens(serve, public):
    site = serve(VERSION_1 / "releases/0001" if public else VERSION_1)
    rows = query(VERSION_1, "SELECT stage, min(skill_id) AS id FROM ledger GROUP BY 1")
    ids = {row["stage"]: row["id"] for row in rows}
    for address in ("/", "/queues", *(f"/skills/{k}?tab={t}" for k in ids.values() for t in TABS)):
        page = site.get(address)
        assert (page.status_code, "Only the public part is here" in page.text) == (200, public)
    assert 'class="prose"' in site.get(f"/skills/{ids[None]}?tab=body").text
    dropped = site.get(f"/skills/{ids['judge']}?tab=body")
    assert ("private side, which is not here" if public else 'class="prose"') in dropped.text
    if public:
        refused = site.post(f"/skills/{ids[None]}", data=DROP)
        assert (refused.status_code, "need a whole warehouse" in words(refused)) == (400, True)


def test_a_skill_that_was_taken_down_is_not_shown(serve, release, rewrite):
    rewrite("ledger", lambda rows: [row | {"stage": "deny", "reason": "denied"} for row in rows])
    site, (skill,) = serve(release), query(release, "FROM skills WHERE name = 'release-notes'")
    for tab in ("body", "files"):
        assert "was taken down" in words(site.get(f"/skills/{skill['skill_id']}?tab={tab}"))


def test_other_hosts_and_origins_are_refused(serve, doubtful, warehouse):
    site, skill = serve(warehouse), f"/skills/{doubtful.ids['terse']}"
    for host in ("example.org", "127.0.0.1.example.org", "localhost:1@example.org", ""):
        for address in ("/", "/static/keys.js"):
            assert site.get(
                address, headers={"host": host, "origin": f"http://{host}"}
            ).is_client_error
    for origin in ("http://example.org", "null", "http://127.0.0.1:1", f"{site.base_url}0"):
        assert site.get("/", headers={"origin": origin}).status_code == 403
        assert site.post(skill, data=DROP, headers={"origin": origin}).status_code == 403
    assert site.post(skill, data=DROP | {"why": "x" * 20_000}).status_code == 413
    del site.headers["origin"]
    assert site.post(skill, data=DROP).status_code == 403
    tunnelled = site.get(skill, params=DROP, headers={"host": "localhost:9000"})
    assert tunnelled.headers["content-security-policy"].startswith("default-src 'none'")
    assert (tunnelled.status_code, (warehouse / "rulings.yaml").exists()) == (200, False)


def test_a_mistake_gets_its_cause_and_records_nothing(serve, doubtful, warehouse):
    site, skill = serve(warehouse), f"/skills/{doubtful.ids['unparsed']}"
    for response, cause in (
        (site.get("/skills/nothing"), "has no skill nothing"),
        (site.get("/nowhere"), "no page /nowhere"),
        (site.get("/?queue=all"), "no queue 'all'"),
        (site.get("/?page=-1"), "must be a number"),
        (site.get("/?q=" + "a+" * 13), "12 words"),
        (site.get(f"{skill}?tab=../base"), "no tab"),
        (site.get(f"{skill}?tab=files&file=2"), "no file number 2"),
        (site.get(f"{skill}?against={doubtful.ids['terse']}"), "not another member"),
        (site.post(skill, data=DROP | {"why": " "}), "needs a reason"),
        (site.post(skill, data=DROP | {"kind": "ban"}), "one of keep, drop"),
        (site.post(skill, data=DROP | {"kind": "keep"}), "cannot be kept"),
        (site.post(skill, data=DROP | {"release": "0000"}), "read the skill again"),
        (site.post("/undo", data={"step": 1}), "undone already"),
    ):
        assert (response.is_client_error, cause in words(response)) == (True, True), cause
    assert not (warehouse / "rulings.yaml").exists()


def test_undoing_steps_back_through_replaced_and_withdrawn_rulings(serve, doubtful, warehouse):
    site, key = serve(warehouse), doubtful.ids["terse"]

    def made():
        return [(one.kind, one.reason) for one in ruling_files.read(f"{warehouse}/rulings.yaml")]

    assert cli("rule", key, "--keep", "--reason", "Typed", "--warehouse", warehouse).status == 0
    assert "keep Typed waits for the next build" in words(site.get("/rulings"))
    site.post(f"/skills/{key}", data=DROP)
    site.post("/withdraw", data={"id": key, "question": "whether it is released"})
    assert made() == []
    site.post("/undo", data={"step": 2})
    assert made() == [("drop", "Out of date")]
    site.post("/undo", data={"step": 1})
    assert made() == [("keep", "Typed")]


def test_a_broken_file_of_rulings_is_named_and_left_alone(serve, doubtful, warehouse):
    (file := warehouse / "rulings.yaml").write_text("- repo: main\n  pth: terse\n")
    site = serve(warehouse)
    assert "line 1: unknown key 'pth'" in words(site.get("/"))
    assert site.post(f"/skills/{doubtful.ids['terse']}", data=DROP).status_code == 400
    assert file.read_text() == "- repo: main\n  pth: terse\n"


def test_the_command_listens_on_loopback_alone_until_it_is_interrupted(tmp_path):
    warehouse = shutil.copytree(VERSION_1, tmp_path / "old")
    command = [sys.executable, "-m", "skillmill", "review", "--port", "0", "--warehouse", warehouse]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert "release 0001" in httpx.get(address, timeout=60).text
            assert {socket.laddr.ip for socket in server.net_connections()} == {"127.0.0.1"}
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.wait(), "Traceback" in server.stderr.read()) == (0, False)


def test_a_port_in_use_and_a_missing_warehouse_get_one_line(tmp_path):
    with listen(0) as taken:
        port = taken.getsockname()[1]
        outcome = cli("review", "--port", port, "--warehouse", VERSION_1)
    assert outcome == (2, "", f"skillmill: cannot listen on port {port}: it is in use\n")
    status, out, err = cli("review", "--port", 0, "--warehouse", tmp_path)
    assert (status, out, "no warehouse" in err) == (2, "", True)
