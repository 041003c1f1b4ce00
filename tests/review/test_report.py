import resource
import shutil

import pytest
from playwright.sync_api import expect

from skillmill import open_warehouse
from support import cli, query
from trial_rows import measured, store, stream

HOSTILE = '</script></pre>"><img src=x onerror="document.title=1">{{ 7*7 }}\x1b[2J\u202e'
SHOWN = HOSTILE.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")


@pytest.fixture
def report(browser, tmp_path):
    """Open a report, and fail on any request, error or breach of the page's policy."""
    page, file = browser.new_page(offline=True), tmp_path / "report.html"
    noise = []
    page.on("request", lambda request: request.url == file.as_uri() or noise.append(request.url))
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", lambda error: noise.append(error.message))

    def report(warehouse):
        assert cli("report", "--output", file, "--warehouse", warehouse).status == 0
        page.goto(file.as_uri())
        expect(page.locator("#count")).not_to_contain_text("Loading", timeout=60_000)
        return page

    yield report
    page.close()
    assert noise == []


def test_the_page_shows_the_releases_figures(report, sample_warehouse):
    page, funnel = report(sample_warehouse), open_warehouse(sample_warehouse).manifest["funnel"]
    assert page.locator(".tiles dd").all_inner_texts()[:2] == [
        str(funnel["found"]),
        str(funnel["released"]),
    ]
    assert page.locator(".reasons li").all_inner_texts() == [
        f"{drop['reason']} {drop['skills']}" for drop in funnel["dropped"]
    ]
    for section in ("categories", "licences"):
        counts = page.locator(f"#{section} td.n:not(.dim)").all_inner_texts()
        assert sum(map(int, counts)) == funnel["released"]
    (finding,) = query(sample_warehouse, "FROM findings WHERE flag = 'prompt_injection' LIMIT 1")
    page.get_by_text("prompt_injection", exact=True).click()
    expect(page.locator("details[open]")).to_contain_text(finding["quotation"])


def test_the_table_searches_filters_sorts_and_pages(report, sample_warehouse):
    page = report(sample_warehouse)
    names = page.locator("#rows b")
    page.fill("#search", "BISECT git")
    expect(names).to_have_text(["git-bisect-regression"])
    page.select_option("#outcome", "dropped")
    expect(page.locator("#count")).to_have_text("No skill matches.")
    page.fill("#search", "")
    page.select_option("#outcome", "")
    page.click("[data-sort=name]")
    expected = query(sample_warehouse, "SELECT coalesce(name, '') AS n FROM ledger ORDER BY name")
    expect(names).to_have_text([row["n"] for row in expected[:25]])
    page.click("#next")
    expect(names).to_have_text([row["n"] for row in expected[25:50]])


def test_markup_in_a_skill_stays_text(report, release, rewrite):
    def poisoned(*columns):
        return lambda rows: [row | dict.fromkeys(columns, HOSTILE) for row in rows]

    rewrite("ledger", poisoned("name", "description", "repo", "path", "source", "license"))
    rewrite("skills", poisoned("license", "category"))
    rewrite("verdicts", poisoned("category"))
    rewrite("sources", poisoned("detail", "status"))
    rewrite("duplicates", poisoned("tier"))
    (skill,) = query(release, "SELECT skill_id FROM skills LIMIT 1")
    rewrite("findings", lambda _: poisoned("flag", "file", "quotation")([skill]))
    page = report(release)
    for section in ("categories", "licences", "sources", "clusters", "merges", "findings", "rows"):
        expect(page.locator(f"#{section}")).to_contain_text(SHOWN)
    assert page.locator("img").count() == 0
    assert page.title() == "Release 0001 · skillmill"


def test_the_policy_stops_a_script_that_got_in(browser, release):
    page = browser.new_page(offline=True)
    html = cli("report", "--output", "-", "--warehouse", release).out
    page.set_content(html.replace("<main>", "<main><script>document.title = 'run'</script>"))
    assert page.title() == "Release 0001 · skillmill"


def test_a_release_with_no_skills_has_a_report(report, release, rewrite):
    for table in (release / "data").iterdir():
        rewrite(table.name, lambda _: [])
    expect(report(release).locator("#count")).to_have_text("No skill matches.")


def test_the_report_is_never_written_into_a_release(release, monkeypatch):
    monkeypatch.chdir(release)
    status, _, err = cli("report", "--warehouse", ".")
    assert (status, list(release.glob("*.html"))) == (2, [])
    assert "inside a release" in err


def test_a_failed_write_leaves_the_earlier_report(sample_warehouse, tmp_path):
    (page := tmp_path / "report.html").write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        status, _, err = cli("report", "--warehouse", sample_warehouse, "--output", page)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, "File too large" in err) == (2, True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_gains_are_plotted_where_they_lie(report, sample_warehouse, tmp_path):
    assert report(sample_warehouse).locator(".gains").count() == 0
    rows = [*measured("up", [(0, 0.5), (0, 0.6)] * 3), *measured("down", [(1, 0)], model=HOSTILE)]
    page = report(store(shutil.copytree(sample_warehouse, tmp_path / "warehouse"), rows))
    for view in ("uplift", "skill_gains"):
        up, down = page.locator(f"#{view} tbody tr").all()
        expect(up).to_contain_text("+55.0")
        expect(down).to_contain_text(SHOWN)
        assert [row.locator("svg").get_attribute("class") for row in (up, down)] == [
            "helps",
            "unsure",
        ]
        marks = down.locator("circle"), up.locator(".zero"), up.locator("circle")
        left, zero, right = (
            box["x"] + box["width"] / 2 for box in (m.bounding_box() for m in marks)
        )
        assert (right - zero) / (zero - left) == pytest.approx(0.55, abs=0.01)


def test_a_streams_rewards_and_library_are_plotted(report, sample_warehouse, tmp_path):
    learnt = stream("learn", [0, 1, 1, 1], HOSTILE)
    for row, held in zip(learnt, [1, 2, 2, 4], strict=True):
        used = {"name": "a", "offered": row["step"] > 1, "read": row["step"] > 2}
        row |= {"library_skills": held, "skills": held, "trial_skills": [used]}
    learnt[-1] |= {"library_clusters": 3, "library_quality": 0.5}
    rows = [*stream("none", [0], "lone"), *stream("history", [0, 0, 0, 1], HOSTILE), *learnt]
    rows[0]["finished_at"] = ""
    page = report(store(shutil.copytree(sample_warehouse, tmp_path / "warehouse"), rows))
    expect(page.locator("#learning-1")).to_contain_text(SHOWN)
    expect(page.locator("#learning-1")).to_contain_text("learn over history: +50.0 points")
    expect(page.locator("#library-1")).to_contain_text("Dedup finds 25%")
    expect(page.locator("#library-2")).to_contain_text("No skill was kept.")
    assert [line.get_attribute("points") for line in page.locator("polyline").all()[:4]] == [
        "25.0,100.0 50.0,100.0 75.0,100.0 100.0,75.0",
        "25.0,100.0 50.0,50.0 75.0,33.3 100.0,25.0",
        "25.0,75.0 50.0,50.0 75.0,50.0 100.0,0.0",
        "25.0,100.0 50.0,100.0 75.0,75.0 100.0,75.0",
    ]
