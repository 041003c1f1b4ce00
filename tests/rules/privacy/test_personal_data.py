"""Every name and domain here is made up, and the numbers are drawn."""

import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillmill.core.records import File, Folder
from skillmill.rules.parse.skill import parse_skill
from skillmill.rules.privacy import skills, texts
from skillmill.rules.privacy.texts import Datum
from support import mobile_number

ADDRESS, MOBILE = "tesmerault@brisquith-quay.net", mobile_number(1)
NO_ADDRESS, NO_VALUE = "redacted-by-skillmill@example.invalid", "REDACTED_BY_SKILLMILL"
# No provider issues a name with a hyphen at its end, so this is nobody's.
AT_A_PROVIDER = "tesmerault-@gmail.com"


def values(text):
    return [datum.value for _, datum in texts.find(text.encode())]


@pytest.mark.parametrize(
    ("form", "value"),
    [
        ("Write to {}.", ADDRESS),
        ("[me](mailto:{})", ADDRESS),
        ('"Dear all,\\n{}"', ADDRESS),
        ("邮箱：{}。", ADDRESS),
        ("Author: Sam Lee <{}>", "sam@brisquith-quay.net"),
        ('{{"to": "{}"}}', AT_A_PROVIDER),
        ('"author": {{\n  "name": "Tes",\n  "email": "{}"', ADDRESS),
        ('SENDER_EMAIL = "{}"', ADDRESS),
        ("calendar --account {}", ADDRESS),
        ("Tes Brisquith <{}>", "hello@brisquith-quay.net"),
        ("Ring {}, please", MOBILE),
        ("**Phone:** {}", MOBILE.replace("+49 ", "0")),
        ("电话：{}", MOBILE.replace(" ", "-")),
        ("cd /Users/{}", "quillastrom"),
        ("file:///home/{}/notes", "quillastrom"),
        ('"C:\\\\Users\\\\{}\\\\Desktop"', "Quill Astrom"),
        ("/mnt/c/Users/{}/a", "квиллас"),
        ("projects/-Users-{}-code", "quillastrom"),
    ],
)
def test_it_is_found_and_nothing_else_is_changed(form, value):
    text = form.format(value)
    assert values(text) == [value]
    marker = NO_ADDRESS if "@" in value else NO_VALUE
    assert texts.redact_words(text) == form.format(marker)
    assert values(form.format(marker)) == []


@pytest.mark.parametrize(
    "text",
    [
        "tesmerault@example.org, tesmerault@mycompany.com, your.name@brisquith-quay.net",
        "support@brisquith-quay.net, no-reply@brisquith-quay.net, jane.smith@brisquith-quay.net",
        f'{{"to": "{ADDRESS}"}}',
        f"| Tes Merault | {ADDRESS} |",
        f"send --to {ADDRESS}",
        f"Give an address, e.g. {ADDRESS}",
        f"Author: Brisquith Labs <{ADDRESS}>",
        "Forward your parcels to parcels@brisquith-quay.net",
        "Ask eusales@brisquith-quay.net or brisquithquay@brisquith-quay.net",
        "johnsmith-@gmail.com, a..bcde@gmail.com, message1@mail.gmail.com",
        f"Sales office\nPhone: {MOBILE}",
        "Run quillastrom from /home/quillastrom/bin",
        f"Follow @{ADDRESS}",
        f"ssh {ADDRESS} or postgres://me:{ADDRESS}/db",
        "left-pad@1.3.10, arrow@2x.png, 1+tesmerault@users.noreply.github.com",
        f"Copyright (c) 2026 Tes Merault <{ADDRESS}>",
        f"# SPDX-FileCopyrightText: {ADDRESS}",
        "+1 415 555 0132, +44 7700 900123, phone: 138 0000 0000, +2026-01-17",
        f"total = count{MOBILE.replace(' ', '')}",
        "/Users/username/a, /home/runner/work, /Users/$USER, C:\\Users\\Public\\a",
        "https://brisquith-quay.net/home/pricing/plans and src/Users/Profiles/a.ts",
    ],
)
def test_what_is_nobodys_own_or_must_stay_is_spared(text):
    assert values(text) == []


def test_an_address_in_doubt_goes_by_the_company_that_it_keeps():
    assert values(f'["{ADDRESS}", "{AT_A_PROVIDER}"]') == [ADDRESS, AT_A_PROVIDER]
    assert values(f"Invite jane@acme.com, bob@example.com and {ADDRESS}") == []


def test_a_value_goes_in_every_spelling_but_stays_in_a_copyright_line():
    notice = f"Copyright 2026 {ADDRESS}"
    text = f"{ADDRESS} {MOBILE}\nssh {ADDRESS.upper()} 01590-{MOBILE[-7:]}\n{notice}"
    marked = f"{NO_ADDRESS} {NO_VALUE}"
    assert texts.redact_words(text) == f"{marked}\nssh {marked}\n{notice}"


@pytest.mark.parametrize("address", [ADDRESS, ADDRESS.replace("@", "%40")])
@pytest.mark.parametrize(
    "form", ["~/.keys/{}.json", "token_{}.tar.gz", "notes-{}-old.md", "?to={}&a=1", "?q=to%3A{}"]
)
def test_a_known_address_goes_from_file_names_and_urls_too(form, address):
    known = [Datum("email", ADDRESS)]
    assert texts.redact_words(form.format(address), known) == form.format(NO_ADDRESS)


@pytest.mark.parametrize(
    "form", ["log-2026-01-02-03-04-05-to-{}", "{}-2026-01-02-03-04-05-old.log"]
)
def test_a_known_address_goes_from_a_name_of_many_parts(form):
    redacted = texts.redact(form.format(ADDRESS).encode(), [Datum("email", ADDRESS)])
    assert redacted.decode() == form.format(NO_ADDRESS)


def test_a_providers_address_is_found_in_the_name_of_a_file():
    assert values(f"Read ~/.keys/{AT_A_PROVIDER}.json") == [AT_A_PROVIDER]
    assert values(f"Write to {AT_A_PROVIDER}.br") == [f"{AT_A_PROVIDER}.br"]


def test_a_quotation_loses_the_part_of_a_value_that_a_cut_left():
    excerpt = f"{ADDRESS[11:]} and {ADDRESS[:12]}"
    assert texts.redact_excerpt(excerpt, [Datum("email", ADDRESS)]) == f"{NO_VALUE} and {NO_VALUE}"


PIECES = [ADDRESS, MOBILE, "/Users/quillastrom/", "@", "+", ".", "\\", " ", "\n", "é", "tel:", "7"]


@given(st.lists(st.sampled_from([p.encode() for p in PIECES]) | st.binary(max_size=3), max_size=12))
def test_redaction_keeps_the_lines_of_any_bytes_and_leaves_nothing_that_it_found(pieces):
    text = b"".join(pieces)
    known = {datum for _, datum in texts.find(text)}
    redacted = texts.redact(text, known)
    assert redacted.count(b"\n") == text.count(b"\n")
    assert known.isdisjoint(datum for _, datum in texts.find(redacted))


def redacted(main, **bundle):
    """Return a skill's findings, and its files once redacted."""
    stored = {}

    def store(data):
        stored[sha256 := hashlib.sha256(data).hexdigest()] = data
        return sha256

    listed = {"SKILL.md": main, **bundle}.items()
    files = tuple(File(path, store(data), len(data), 0o100644) for path, data in listed)
    skill = parse_skill(Folder("a/SKILL.md", files), "acme", stored.get)
    found = skills.search(skill)
    mended = skills.redact(skill, {Datum(one.kind, one.value) for one in found}, "acme", store)
    return found, mended and {file.path: mended.read(file) for file in mended.files}


SKILL = "---\nname: a\ndescription: Tidy the café's résumé folder.\n---\nWrite to {} today.\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_is_read_and_kept_as_it_was_saved(encoding, line_end):
    def saved(address):
        return SKILL.format(address).replace("\n", line_end).encode(encoding)

    found, files = redacted(saved(ADDRESS))
    assert found == [("email", ADDRESS, "SKILL.md", 5)]
    assert files == {"SKILL.md": saved(NO_ADDRESS)}


def test_a_test_file_may_invent_a_firms_staff_but_not_a_home_folder():
    bundle = {"evals/cases.json": f"{ADDRESS} {MOBILE} /Users/quillastrom".encode()}
    found, _ = redacted(SKILL.format("us").encode(), **bundle)
    assert [one.value for one in found] == ["quillastrom"]


def test_a_copyright_line_spares_only_itself_whatever_the_line_ends():
    assert values(f"Copyright 2026 Acme\rWrite to {ADDRESS}") == [ADDRESS]


def test_a_skill_is_refused_if_redaction_would_leave_a_value_or_lose_a_file():
    escaped = ADDRESS.replace("@", "\\x40")
    found, files = redacted(f'---\ndescription: "Write to {escaped}"\n---\nGo.\n'.encode())
    assert ([one.value for one in found], files) == ([ADDRESS], None)
    twins = {f"{ADDRESS}/a": b"1", f"x{ADDRESS}/a": b"2"}
    assert redacted(SKILL.format("us").encode(), **twins)[1] is None
