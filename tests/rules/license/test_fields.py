import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillmill.rules.license import catalog, expressions
from skillmill.rules.license.fields import Reading, is_evidence, read_declaration
from skillmill.rules.license.policy import Policy

DEFAULT = Policy(copyleft=False)


@pytest.mark.parametrize(
    ("field", "expression"),
    [
        ("MIT", "MIT"),
        ("mit license", "MIT"),
        ("MIT LICENSE", "MIT"),
        ("The MIT License (MIT)", "MIT"),
        ("ＭＩＴ", "MIT"),
        ("MIT 许可证", "MIT"),
        ("MIT-0", "MIT-0"),
        ("MIT No Attribution", "MIT-0"),
        ("This skill is released under the MIT licence.", "MIT"),
        ("MIT License - Copyright (c) 2026 Example Project", "MIT"),
        ("MIT (adapted from example/tools)", "MIT"),
        ("[MIT](https://example.org/mit)", "MIT"),
        ("SPDX-License-Identifier: ISC", "ISC"),
        ("Apache 2.0", "Apache-2.0"),
        ("apache2", "Apache-2.0"),
        ("Apache License, Version 2.0", "Apache-2.0"),
        ("Apache License v2.0. https://example.org/LICENSE", "Apache-2.0"),
        ("3-clause BSD license", "BSD-3-Clause"),
        ('BSD 2-Clause "Simplified" License', "BSD-2-Clause"),
        ("The Unlicense", "Unlicense"),
        ("Mulan PSL v2", "MulanPSL-2.0"),
        ("GPLv3 license", "GPL-3.0-only"),
        ("GPL-2.0+", "GPL-2.0-or-later"),
        ("GPL-2.0+ OR MIT", "GPL-2.0-or-later OR MIT"),
        ("GNU GPL v3 or later", "GPL-3.0-or-later"),
        ("GNU Affero General Public License v3", "AGPL-3.0-only"),
        ("CC BY-NC-SA 4.0", "CC-BY-NC-SA-4.0"),
        ("Creative Commons Attribution-ShareAlike 4.0 International", "CC-BY-SA-4.0"),
        ("Dual-licensed under MIT or GPL-3.0, at your option", "GPL-3.0-only OR MIT"),
        ("(MIT OR GPL-3.0) AND ISC", "ISC AND (GPL-3.0-only OR MIT)"),
        ("MIT, Apache-2.0", "Apache-2.0 AND MIT"),
        ("MIT/GPL-3.0", "GPL-3.0-only AND MIT"),
        ("Apache-2.0 WITH LLVM-exception", "Apache-2.0 WITH LLVM-exception"),
        ("MIT + Commons Clause", f"{catalog.COMMONS_CLAUSE} AND MIT"),
        ("UNLICENSED", catalog.PROPRIETARY),
        ("本项目采用 MIT 开源协议", "MIT"),
        ("https://opensource.org/licenses/MIT", "MIT"),
        ("https://opensource.org/license/bsd-3-clause/", "BSD-3-Clause"),
        ("http://www.opensource.org/licenses/mit-license.php", "MIT"),
        ("https://spdx.org/licenses/MIT-0.html", "MIT-0"),
        ("http://www.apache.org/licenses/LICENSE-2.0.txt", "Apache-2.0"),
        ("https://www.gnu.org/licenses/agpl-3.0.en.html", "AGPL-3.0-only"),
        ("https://creativecommons.org/licenses/by-nc/4.0/deed.ja", "CC-BY-NC-4.0"),
        ("https://creativecommons.org/publicdomain/zero/1.0/", "CC0-1.0"),
        ("https://unlicense.org/", "Unlicense"),
    ],
)
def test_fields_as_people_write_them(field, expression):
    assert read_declaration(field) == Reading(expression)


@pytest.mark.parametrize(
    ("field", "expression", "pointer"),
    [
        ("Complete terms in LICENSE.txt", None, "LICENSE.txt"),
        ("完整条款见LICENSE.txt", None, "LICENSE.txt"),
        ("Términos completos en LICENSE.txt", None, "LICENSE.txt"),
        ("SEE LICENSE IN docs/terms.md", None, "docs/terms.md"),
        ("See LICENSE file in repository root", None, "LICENSE"),
        ("../../LICENSE", None, "../../LICENSE"),
        ("MIT (see LICENSE)", "MIT", "LICENSE"),
        ("Apache-2.0. Complete terms in LICENSE.txt.", "Apache-2.0", "LICENSE.txt"),
        ("Proprietary. LICENSE.txt has complete terms", catalog.PROPRIETARY, "LICENSE.txt"),
    ],
)
def test_pointers(field, expression, pointer):
    assert read_declaration(field) == Reading(expression, pointers=(pointer,))


@pytest.mark.parametrize(
    "field",
    [
        "MIT with Commons Clause",
        "Apache-2.0 WITH Commons-Clause",
        "MIT (non-commercial)",
        "MIT, not for resale",
        "MIT - personal use only",
        "MIT. Do not redistribute.",
        "MIT，禁止商用",
        "MIT (code), CC-BY-NC-4.0 (text)",
        "MIT (adapted from a GPL tool)",
        "Internal use only",
        "All rights reserved",
        "Copyright 2026 Example Ltd. All rights reserved.",
        "CC0",
        "GPL",
    ],
)
def test_restricted_fields(field):
    assert not DEFAULT.allows(read_declaration(field).license)


@pytest.mark.parametrize(
    "field",
    [
        "BSD",
        "Apache",
        "SD-3-Clause",
        "MIT-like",
        "Modified MIT",
        "not MIT",
        "SUBMIT",
        "Limited",
        "Fair use",
        "MIT (for students)",
        "MIT (code only)",
        "MIT, BSD",
        "MIT except the prompts",
        "MIT (based on a tool that must stay in-house)",
        "Based on example/tools (MIT)",
        "MIT https://commonsclause.com/",
        "https://example.org/licenses/MIT",
        "https://opensource.org.example/licenses/MIT",
        "none",
        "MIT " * 1000,
    ],
)
def test_unresolved_fields(field):
    assert read_declaration(field).doubt


@pytest.mark.parametrize(
    "field", ["", " ", "Unknown", "not declared", '"Not Declared".', "© 2026 Example"]
)
def test_fields_that_are_no_evidence(field):
    assert not is_evidence(field)


def test_every_listed_id_reads_as_itself_among_stock_words():
    listed = {one.id for one in catalog.licenses().values() if one.name and one.osi_approved}
    assert {one for one in listed if read_declaration(f"the {one} licence").license != one} == set()


@given(
    st.lists(
        st.sampled_from(["MIT", "GPL-3.0", "AND", "or", "with", "(", ")", "+", ".", "see"])
        | st.text(max_size=6)
    ).map(" ".join)
)
def test_any_field_gives_a_canonical_expression_or_a_reason(field):
    reading = read_declaration(field)
    assert reading.license or reading.doubt or reading.pointers
    assert reading.license is None or expressions.canonical(reading.license) == reading.license
