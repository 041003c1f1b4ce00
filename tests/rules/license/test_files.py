import re
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillmill.core.settings import Settings
from skillmill.rules.license import catalog
from skillmill.rules.license.catalog import standard_text
from skillmill.rules.license.fields import Reading
from skillmill.rules.license.files import MAX_BYTES, read_file
from skillmill.rules.license.policy import Policy
from skillmill.rules.license.scanner import Scanner
from support import MIT, assessed, parsed_rows, write_skill

APACHE = standard_text("Apache-2.0")
APACHE_NOTICE = APACHE[APACHE.index("Licensed under the Apache") :]
BSD = standard_text("BSD-3-Clause")
HOLDER = "Example Project"


def no_scan(text, approximate):
    raise AssertionError("this text should not need ScanCode")


@pytest.fixture(scope="module")
def scanner():
    with closing(Scanner()) as shared:
        yield shared


@pytest.fixture
def read(scanner):
    return lambda text: read_file(text.encode(), scanner.scan)


def status(reading):
    if reading.license and not Policy(copyleft=False).allows(reading.license):
        return "restricted"
    return "unresolved" if reading.doubt else "allowed"


@pytest.mark.parametrize(
    ("text", "license"),
    [
        (MIT, "MIT"),
        (MIT.replace("\n", "\r\n"), "MIT"),
        (MIT.replace("MIT License", "# The MIT License (MIT)"), "MIT"),
        (MIT.replace(HOLDER, "Example, Inc.\nAll rights reserved."), "MIT"),
        (MIT.replace(HOLDER, "示例科技有限公司"), "MIT"),
        (MIT.replace("Software", "Skill").replace("software", "skill"), "MIT"),
        (MIT.replace("Software", "Prompt Pack").replace("software", "prompt pack"), "MIT"),
        (MIT.replace("Software", "Plugin").replace("SOFTWARE", "PLUGIN"), "MIT"),
        (re.sub(r"this\ssoftware[^(]*", "these guides and their templates ", MIT), "MIT"),
        (MIT[: MIT.index(", EXPRESS OR")], "MIT"),
        (standard_text("MIT-0"), "MIT-0"),
        (standard_text("ISC"), "ISC"),
        (standard_text("0BSD"), "0BSD"),
        (standard_text("Unlicense"), "Unlicense"),
        (standard_text("BSD-2-Clause"), "BSD-2-Clause"),
        (BSD, "BSD-3-Clause"),
        (BSD.replace("the ORGANIZATION", "Example Labs"), "BSD-3-Clause"),
        (APACHE, "Apache-2.0"),
        (APACHE[: APACHE.index("APPENDIX")], "Apache-2.0"),
        (APACHE.replace("[yyyy] [name of copyright owner]", "2026 Example"), "Apache-2.0"),
        (
            f"Apache License\nVersion 2.0\n\nCopyright 2026 {HOLDER}\n\n{APACHE_NOTICE}",
            "Apache-2.0",
        ),
        (f"{MIT}\n{APACHE}", "Apache-2.0 AND MIT"),
        ("MIT\n", "MIT"),
        (f"This project is licensed under\nthe MIT License.\n\n© 2026 {HOLDER}\n", "MIT"),
    ],
    ids=lambda value: value[:20],
)
def test_common_texts_need_no_scancode(text, license):
    assert read_file(text.encode(), no_scan) == Reading(license)


def test_a_fonts_licence_with_its_usual_preamble_needs_no_scancode():
    preamble = (
        f"Copyright 2024 {HOLDER}\n\n"
        "This Font Software is licensed under the SIL Open Font License, Version 1.1.\n"
        "This license is copied below, and is also available with a FAQ at:\n"
        "https://openfontlicense.org\n\n"
    )
    assert read_file((preamble + standard_text("OFL-1.1")).encode(), no_scan) == Reading("OFL-1.1")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding):
    assert read_file(MIT.replace("(c)", "©").encode(encoding), no_scan) == Reading("MIT")


@pytest.mark.parametrize(
    "license",
    ["GPL-3.0-only", "MPL-2.0", "CC-BY-NC-4.0", "Zlib", "BSD-4-Clause", "JSON", "Elastic-2.0"],
)
def test_scancode_identifies_the_rest(read, license):
    assert read(f"Copyright 2026 {HOLDER}\n\n{standard_text(license)}") == Reading(license)


def test_scancode_identifies_a_text_with_a_name_filled_in(read):
    text = standard_text("PostgreSQL").replace("UNIVERSITY OF CALIFORNIA", "EXAMPLE COLLEGE")
    assert read(text[text.index("Permission") :]) == Reading("PostgreSQL")


def test_each_text_is_scanned_once_whatever_the_policy(run, tmp_path, scanner, monkeypatch):
    gpl, scanned = standard_text("GPL-3.0-only"), []

    class Counting(Scanner):
        def scan(self, text, approximate):
            scanned.append(text)
            return scanner.scan(text, approximate)

    monkeypatch.setattr("skillmill.stages.license.steps.Scanner", Counting)
    for name in ("one", "two"):
        write_skill(tmp_path / "repo" / name, files={"COPYING": gpl, "NOTICE": gpl[:900]})
    rows = parsed_rows(run, {"repo": tmp_path / "repo"})
    assessed(run, rows)
    assert scanned == [gpl]
    for policy, expected in (
        ("permissive", "restricted"),
        ("osi", "allowed"),
        ("any", "restricted"),
    ):
        done = assessed(replace(run, settings=Settings(license_policy=policy)), rows)
        assert done["license_status"].to_list() == [expected] * 2
    assert scanned == [gpl]


RESTRICTIONS = [
    "Non-commercial use only.",
    "You may not sell this software.",
    "Redistribution is strictly prohibited.",
    "Commercial use requires a separate licence.",
    "Not for resale.",
    "No redistribution.",
    "It must not be used to train models.",
    "For educational purposes only.",
    "Subject to the Commons Clause.",
    "The documentation is under CC BY-NC 4.0.",
    "禁止用于商业用途。",
    "商用利用は禁止です。",
    "Prohibido el uso comercial.",
    "Non-com\u200bmercial use.",
]
CONDITIONS = [
    "Companies with more than 50 staff must ask first.",
    "The grant excludes the prompts folder.",
    "See TERMS.md for additional terms.",
    "This licence expires in 2027.",
    "The prompts are © Example, all rights reserved.",
    "Ticari kullanım için yazardan önceden yazılı izin alınması gerekir.",
]


def placements(sentence):
    return [
        f"{MIT}\n{sentence}\n",
        f"{sentence}\n\n{MIT}",
        MIT.replace(HOLDER, f"{HOLDER} {sentence}"),
        MIT.replace("THE SOFTWARE IS PROVIDED", f"{sentence}\n\nTHE SOFTWARE IS PROVIDED"),
        APACHE.replace("[yyyy] [name of copyright owner]", f"2026 {HOLDER}. {sentence}"),
    ]


@pytest.mark.parametrize("sentence", RESTRICTIONS)
def test_a_restriction_counts_wherever_it_stands(read, sentence):
    assert [status(read(text)) for text in placements(sentence)] == ["restricted"] * 5


@pytest.mark.parametrize("sentence", CONDITIONS)
def test_what_may_be_a_condition_is_never_allowed(read, sentence):
    assert "allowed" not in [status(read(text)) for text in placements(sentence)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("any person", "any employee of Example"),
        (", and/or sell", ""),
        (" distribute,", ""),
        ("is hereby granted", "is not hereby granted"),
        ("of the Software, and", "of the non-commercial edition, and"),
        ("free of charge", "for ten dollars"),
        ("copies of the Software, and", "copies of the Software in schools, and"),
        (HOLDER, f"{HOLDER}, for use by its customers"),
    ],
)
def test_an_altered_grant_is_not_mit(read, old, new):
    assert old in MIT
    assert status(read(MIT.replace(old, new))) != "allowed"


@pytest.mark.parametrize(
    "addition",
    [
        "Portions are derived from example/tools, Copyright (c) 2024 Example Tools.",
        "You can use this for commercial purposes. Credit is welcome, but not required.",
        "You can use this software for commercial purposes without permission or fees.",
        "This project is not affiliated with Example Corp.",
        "This is not an official Example product.",
        "By contributing, you agree that your contributions are licensed the same way.",
        "Use it in both open and proprietary projects, and change it as needed.",
        "Note: this licence applies to the skills and scripts in this repository.",
        "欢迎根据需要修改，可商用。",
    ],
)
def test_credits_and_summaries_change_nothing(read, addition):
    assert read(f"{MIT}\n---\n\n{addition}\n") == Reading("MIT")


@pytest.mark.parametrize(
    "text",
    [
        "This skill calls a library that is under the MIT license.",
        "We considered the MIT License and the Apache License 2.0, and have yet to decide.",
        "MIT License\n\nPermission is granted to friends of the project to look at it.",
        f"© Example Corp\n\nThis product includes a parser under these terms:\n\n{MIT}",
    ],
)
def test_a_mention_is_not_a_licence(read, text):
    assert status(read(text)) == "unresolved"


@pytest.mark.parametrize(
    "text",
    [
        "© 2026 Example Corp. All rights reserved.",
        "© 2026 Example Corp. All rights reserved.\n\nYou may not copy these materials, keep them "
        "outside the service, make other works from them, or hand them to anyone else, whatever "
        "any other agreement between us says.",
    ],
)
def test_terms_of_the_authors_own_are_proprietary(text):
    assert read_file(text.encode(), no_scan).license == catalog.PROPRIETARY


@pytest.mark.parametrize(
    ("data", "doubt"),
    [
        (b"", "is empty"),
        (b" \n\n", "is empty"),
        (b"\x89PNG\r\n\x1a\n\x00\x00" + MIT.encode(), "is binary"),
        (MIT.encode().ljust(MAX_BYTES + 1), "is larger than 100,000 bytes"),
    ],
    ids=["empty", "blank", "binary", "huge"],
)
def test_bad_files_are_unresolved_without_a_scan(data, doubt):
    assert read_file(data, no_scan) == Reading(doubt=doubt)


@settings(max_examples=60)
@given(st.integers(0, len(MIT.split())), st.sampled_from(["non-commercial", "only", "except"]))
def test_no_place_in_a_text_hides_a_limiting_word(at, word):
    words = MIT.split()
    text = " ".join([*words[:at], word, *words[at:]])
    assert status(read_file(text.encode(), lambda *_: [])) != "allowed"


@given(st.binary(max_size=200) | st.text(max_size=200).map(str.encode))
def test_any_bytes_give_a_licence_or_a_reason(data):
    reading = read_file(data, lambda *_: [])
    assert reading.license or reading.doubt or reading.pointers
