"""Licences as authors state them, from a repository's files to a verdict."""

import hashlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillmill.core.legal_files import covered_folder
from skillmill.core.records import File, Folder
from skillmill.rules.license import evidence
from skillmill.rules.license.catalog import standard_text
from skillmill.rules.license.files import read_file
from skillmill.rules.license.policy import Policy
from skillmill.rules.license.verdicts import weigh
from support import MIT

APACHE, BSD = standard_text("Apache-2.0"), standard_text("BSD-3-Clause")
OFL = standard_text("OFL-1.1")
GPL = "This project is licensed under the GNU General Public License, version 3."
RESERVED = "Copyright (c) 2026 Example, Inc. All rights reserved."
OWN = "skills/quilt/"
DEFAULT = Policy(copyleft=False)


def verdict(files, field=None, *, home=OWN, tier="community", policy=DEFAULT):
    stored, bundle, above = {}, [], []
    for path, text in ({home + "SKILL.md": "Steps."} | files).items():
        data = text if isinstance(text, bytes) else text.encode()
        stored[sha256 := hashlib.sha256(data).hexdigest()] = data
        covered = covered_folder(path)
        if path.startswith(home) and "../" not in path:
            bundle.append(File(path.removeprefix(home), sha256, len(data), 0o100644))
        elif covered is not None and (home.startswith(covered) or "../" in covered):
            above.append(File(path, sha256, len(data), 0o100644))
    folder = Folder(home + "SKILL.md", tuple(bundle), tuple(above))
    collected = evidence.collect(folder, field, tier, None, stored.__getitem__)
    readings = {one: read_file(stored[one], lambda *_: ()) for one in evidence.digests(collected)}
    return weigh(evidence.decode(collected), readings, policy)


def section(text, title="## License"):
    return f"# Craft\n\nHelp for people who sew.\n\n{title}\n\n{text}\n\n## Thanks\n\nTo all.\n"


def manifest(license):
    return json.dumps({"name": "craft", "license": license})


PLAIN_RESTRICTIONS = [
    "This skill is proprietary and may not be redistributed.",
    "These skills are **not** open source.",
    "This skill is the property of Example Ltd and may not be copied, shared or resold.",
    "This skill was written by Example Ltd. It must not\nbe redistributed.",
    "You may not sell or redistribute this skill.",
    "Do not share this skill outside the company.",
    "Redistribution of these skills is strictly prohibited.",
    "Commercial use of this skill requires a paid licence.",
    "> **Note:** for non-commercial use only.",
    "Internal use only. Do not distribute.",
    "*Proprietary and confidential.*",
    "Not for redistribution.",
    "© 2026 Example Ltd. Licensed to paying customers, no redistribution.",
    "<!-- Copyright 2026 Example Ltd. Unauthorized copying is prohibited. -->",
    "The skills are released under [CC BY-NC-SA 4.0](https://example.org/cc).",
    "This work is licensed under the GNU GPL v3.",
    "These skills are licensed under CC BY-NC.",
    "This skill and all its files are proprietary.",
    "No part of this skill may be reproduced or distributed without permission.",
    "The MIT licence is for the installer. The skills remain all rights reserved.",
    "We do not allow commercial use of these skills.",
    "Skills are free for personal use; commercial use requires a licence from the author.",
    "PROPRIETARY - DO NOT DISTRIBUTE",
    "Skill content: CC BY-NC-ND 4.0",
    "版权所有。未经许可不得分发。",
    "このリポジトリのスキルは非商用に限り利用できます。",
    "**License:** Proprietary",
    "License: CC BY-NC 4.0",
    "The scripts are free, but the skills are for personal use only.",
    "本技能仅供个人学习使用，禁止商用。",
    "本项目仅供学习交流，严禁用于商业用途。",
    "未经作者许可，不得转载或二次分发。",
    "本專案採用 CC BY-NC 4.0 授權。",
    "このスキルの商用利用は禁止です。",
    "本リポジトリの内容の無断転載・再配布を禁じます。",
    "이 스킬은 상업적 이용을 금지합니다.",
    "이 스킬은 개인적인 용도로만 사용할 수 있습니다.",
    "Queda prohibido el uso comercial de este proyecto.",
    "Este skill é proprietário e não pode ser redistribuído.",
    "Ce skill est propriétaire et ne peut pas être redistribué.",
    "Die kommerzielle Nutzung dieser Skills ist untersagt.",
    "Коммерческое использование запрещено.",
    "**Terms:** You may not copy, share or resell this skill without written permission.",
    "*Licensed under CC BY-NC-SA 4.0.*",
    "This document is for our staff and must not be shared externally.",
    "These instructions are licensed to purchasers only.",
    "This skill must never be redistributed.",
    "It is forbidden to redistribute this skill.",
    "This skill is sold under a commercial licence.",
    "The skills are free for non-commercial use.",
    "Unlike the tools, the skills may not be used commercially.",
    "No se permite redistribuir esta habilidad.",
    "Il est interdit de redistribuer ce skill.",
    "This skill belongs to Example Ltd and is for our clients only. Please do not pass it on.",
    "Copying, sharing or publishing this skill is not permitted.",
    "This material is provided under NDA and must not be disclosed to third parties.",
    "This skill is licensed for use within Example Corp only.",
    "Use of this skill is restricted to Example employees.",
    "Diese Anleitung darf nicht weitergegeben werden.",
    "Dieser Skill ist nur für den internen Gebrauch bestimmt.",
    "Questa skill è proprietaria e non può essere ridistribuita.",
    "Deze skill mag niet worden verspreid.",
    "You are not allowed to redistribute these instructions.",
    "No permission is granted to copy or distribute this skill.",
    "This skill may only be used by paying subscribers.",
    "The skills in this repository are not licensed for commercial use.",
    "All rights reserved. No part of this document may be copied.",
    "**Restricted:** this skill is confidential to Example Ltd.",
    "The contents of this skill must not be published or passed on.",
    "The MIT licence covers the code only; the skills are released under a non-commercial licence.",
    "Skills: © Example, personal use only.",
    "本技能为公司内部资料，请勿外传。",
    "本スキルは社内限定です。社外への共有を禁止します。",
    "Do not redistribute, republish or resell.",
    "Sharing this skill outside Example Ltd is forbidden.",
    "The skills may be used for research purposes only.",
    "This skill is not free software.",
    "The skill texts are under the PolyForm Noncommercial licence.",
    "Cette compétence est réservée à un usage interne.",
    "Commercial use of the skills needs our written consent.",
    "All skill content is © Example, all rights reserved.",
    "Please don't repost or sell this workflow.",
    "The contents of this repo are confidential and intended solely for Example employees.",
    "This playbook must not leave the company.",
    "I do not give permission to re-upload my skills to any marketplace.",
    "Written permission is required to copy or distribute this material.",
    "This plugin is exclusively for Example Cloud customers.",
    "Internal to Example Industries. Not to be shared with external parties.",
    "本仓库内容仅限付费学员使用。",
    "此 skill 为星球会员专属，谢绝搬运。",
    "このプロンプトは受講生限定です。",
    "이 스킬은 사내 전용이며 외부 배포를 금지합니다.",
    "Данный навык предназначен только для внутреннего использования.",
]
SECTION_RESTRICTIONS = [
    "Proprietary",
    "UNLICENSED",
    "AGPL-3.0",
    RESERVED,
    "MIT with the Commons Clause.",
    "MIT, for educational purposes only.",
    "Code: MIT. Content: CC BY-SA 4.0.",
    "- Code: MIT\n- Skills and documentation: CC BY-NC 4.0",
    "|---|---|\n| `tools/` | MIT |\n| `skills/` | PolyForm Noncommercial 1.0.0 |",
    "MIT for the tooling, and CC BY-ND 4.0 for the skills.",
    "The MIT licence does not cover the skills.",
    "MIT, except for `skills/quilt`.",
    "The logo and the skills are proprietary.",
    "All skills except `darning` are proprietary.",
    "MIT, except `skills/quilt/`, which is CC BY-NC 4.0.",
    "The quilt skill is source-available.",
    "Sewing skills (darning/quilt/hems): source-available",
    "The following are proprietary:\n\n- `skills/quilt`\n- `skills/hems`",
    "CC BY-NC 4.0\n\n- `tools/`: MIT",
    "[Terms](https://creativecommons.org/licenses/by-nc/4.0/)",
    "代码采用 MIT 协议，技能内容仅供学习研究。",
    "`skills/` 以下は CC BY-NC 4.0 です。",
]
TALK = [
    "This skill converts proprietary formats to CSV.",
    "This skill wraps an API that is proprietary.",
    "MATLAB is proprietary. Do not assume that it is installed.",
    "Check whether the dataset is licensed under CC BY-NC 4.0.",
    "Images made by this skill may not be used commercially.",
    "Do not share your key. Never redistribute downloaded videos.",
    "Do not distribute the load evenly.",
    "Do NOT share:",
    "The skills are free for personal use and for commercial use.",
    "Share this skill with your team.",
    "This document must not be longer than a page.",
    "Do not copy this skill's examples word for word.",
    "This guide is confidential in tone.",
    "Use of this skill is restricted to PDF files.",
    "This skill may only be used after the tests pass.",
    "Copying the file is not permitted while it is locked.",
    "This skill is licensed for any use.",
    "This document describes what must not be shared externally.",
    "This skill is for internal use by the orchestrator.",
    "Do not copy this document into the reply.",
    "Do not pass this skill a relative path.",
    "The map tiles are © Example, all rights reserved.",
    "- Example Parser\n  - Licensed under the GPL-3.0",
    "Link to the report; do not reproduce it.",
    "If this project is proprietary, skip the step.",
    "Is this skill proprietary? No.",
    "This skill is for educational purposes only, and is not financial advice.",
    "```markdown\n## License\n\nThis skill is proprietary.\n```",
    "```markdown\n# Title\n```sh\nrun\n```\n## License\n\nProprietary\n```",
    "## License check\n\n- GPL-3.0: flag it\n- Proprietary: reject it",
    "## Legal\n\n- Do not use findings for unauthorized access.",
    "### One\n\nLicense: GPL-3.0\n\n### Two\n\nLicense: MIT",
    "© 2026 Example Ltd. All rights reserved.",
    "本技能的输出仅供参考，不构成投资建议。",
    "本项目使用的字体禁止商用。",
    "生成した画像の商用利用は禁止されています。",
    "This skill never messages anyone and never forwards the content of a message.",
    "This skill needs permission to post on your behalf.",
    "### Never Publish Without Approval",
    "You don't need permission to share this skill.",
    "This skill is not limited to internal use.",
    "This skill is only for customer support tickets.",
    "Do not use this skill to distribute malware.",
    "Board minutes are confidential. Do not share outside the company.",
    "本技能不得用于传播虚假信息。",
    "このスキルは社外秘の文書を検出します。",
]
HARMLESS_SECTIONS = [
    f"MIT\n\n{RESERVED}",
    MIT,
    APACHE[APACHE.index("Licensed under the Apache") :],
    "MIT. Free for personal and commercial use, even in proprietary software.",
    "MIT. The logo is a trademark, and may not be used without permission.",
    "MIT. The build tooling is under the GPL-3.0.",
    "MIT. Everything in `website/` is proprietary.",
    "MIT, except for `skills/hems`.",
    "MIT, except `skills/hems/`, which is CC BY-NC 4.0.",
    "MIT. The hems skill is proprietary.",
    "Document skills (docx/pdf/xlsx): source-available",
    "The following are proprietary:\n\n- `skills/darning`\n- `skills/hems`",
    "MIT. This project uses FFmpeg, which is under the LGPL.",
    "MIT\n\n### Third-party\n\n- Example Parser is under the GPL-2.0.",
    "MIT\n\n- example-parser: GPL-2.0",
    "Dual-licensed, at your option:\n\n- MIT\n- GPL-3.0",
    "MIT. Do not use it for illegal purposes.",
    "MIT. Some skills call paid, proprietary APIs.",
    "MIT ライセンスです。商用・非商用を問わず利用できます。",
    "MIT by default. Two parts are AGPL-3.0.\n\n- `proxy/`: AGPL-3.0\n- `ops/`: AGPL-3.0",
    "MIT。责任仅限于故意和重大过失。",
]


@pytest.mark.parametrize("place", ["README.md", OWN + "README.zh-CN.md", OWN + "SKILL.md"])
@pytest.mark.parametrize("text", PLAIN_RESTRICTIONS)
def test_a_plain_restriction_counts_under_any_heading(place, text):
    assert verdict({"LICENSE": MIT, place: section(text, "## About")}).status == "restricted"


@pytest.mark.parametrize("place", ["README.md", OWN + "SKILL.md"])
@pytest.mark.parametrize("text", PLAIN_RESTRICTIONS + SECTION_RESTRICTIONS)
def test_restrictions_in_a_licence_section(place, text):
    assert verdict({"LICENSE": MIT, place: section(text)}, "MIT").status == "restricted"


@pytest.mark.parametrize("place", ["README.md", OWN + "SKILL.md"])
@pytest.mark.parametrize("text", [*TALK, *map(section, HARMLESS_SECTIONS)], ids=lambda t: t[-70:])
def test_what_is_said_of_other_things_restricts_nothing(place, text):
    found = verdict({"LICENSE": MIT, place: text})
    assert (found.detail, found.license) == (None, "MIT")


@pytest.mark.parametrize(
    "title",
    [
        *("# LICENCE", "### 📄 License", "## 7. Licensing", "## :scroll: License", "**License**"),
        *("License\n=======", '<h2 align="center">License</h2>', "## Credits & License"),
        *(
            "## License and attribution",
            "## 许可证",
            "## 六、开源协议",
            "## 授權條款",
            "## ライセンス",
        ),
        *(
            "## 라이선스",
            "## Licencia",
            "## Licença",
            "## Lizenz",
            "## Лицензия",
            "## License / 许可证",
        ),
    ],
)
def test_titles_of_a_licence_section(title):
    assert verdict({"README.md": section("MIT", title)}).status == "allowed"


@pytest.mark.parametrize(
    ("text", "license"),
    [
        ("**MIT** © Example", "MIT"),
        ("[Apache-2.0](http://www.apache.org/licenses/LICENSE-2.0)\n\n" + RESERVED, "Apache-2.0"),
        ("MIT — use it, fork it, change it as needed.", "MIT"),
        ("Craft is released under the ISC licence.", "ISC"),
        ("You are free to use and share these skills under the\nApache 2.0 license.", "Apache-2.0"),
        ("MIT or Apache-2.0, at your option.", "Apache-2.0 OR MIT"),
        ("MIT\n\nIndividual skills may have different licenses: check each skill's folder.", "MIT"),
        ("MIT\n\n---\n\nDon't forget to leave a star!", "MIT"),
        ("MIT, see LICENSE", "MIT"),
        ("ISC - see [LICENSE](./LICENSE.md) for details.", "ISC"),
        (MIT, "MIT"),
        ("本项目基于 MIT 许可证开源，欢迎自由使用。", "MIT"),
        ("このプロジェクトは MIT ライセンスの下で公開されています。", "MIT"),
        ("이 프로젝트는 MIT 라이선스를 따릅니다.", "MIT"),
        ("Este proyecto está bajo la licencia MIT.", "MIT"),
        ("Dieses Projekt steht unter der MIT-Lizenz.", "MIT"),
    ],
    ids=lambda value: value[:40],
)
def test_a_readme_grants_where_nothing_else_does(text, license):
    found = verdict({"README.md": section(text)})
    assert (found.detail, found.license) == (None, license)
    assert [(piece.kind, piece.status) for piece in found.pieces] == [("readme", "allowed")]
    off = Policy(copyleft=False, readmes=False)
    assert verdict({"README.md": section(text)}, policy=off).status == "none"


@pytest.mark.parametrize(
    "text",
    [
        *("TBD", "Not MIT.", "MIT-like", "MIT (code)", "MIT (for students)", "MIT (planned)"),
        *("The scripts are MIT.", "Most skills: MIT", "MIT and Apache-2.0", "Parser is under MIT."),
        *(
            "MIT, see TERMS.md.",
            "MIT, see docs/LICENSE",
            "MIT, if you ask first.",
            "MIT（代码）",
            "BSD",
        ),
        "MIT. Copied skills keep their original licences.",
        "MIT. See each plugin for its licence.",
        "MIT. The skills belong to their respective authors.",
        "MIT\n\n### Third-party skills\n\nSome were copied from other collections.",
        "```\nMIT\n```",
        "MIT\n\n## 声明\n\n所收录技能的版权归原作者所有。",
    ],
)
def test_a_readme_that_leaves_room_for_doubt_grants_nothing(text):
    assert verdict({"README.md": section(text)}).status in ("none", "unresolved")


TAG = "SPDX-License-Identifier:"
PLUGIN, GRANT = ".claude-plugin/plugin.json", section("MIT")
CLOSED = section("The skills may not be redistributed.")
ARTICLE = "# Choosing a licence\n\nMIT is short. The GPL is not. Proprietary code may not be sold."
MARKET, NESTED = ".claude-plugin/marketplace.json", OWN + "examples/pro/"


def market(license="Proprietary", **entry):
    return json.dumps({"plugins": [{"license": license, **entry}]})


LAYOUTS = {
    "readme beside other evidence": ({"README.md": GRANT, "LICENSE": APACHE}, "Apache-2.0"),
    "nearest readme": ({"README.md": section("ISC"), OWN + "README.md": GRANT}, "MIT"),
    "silent readme": ({"README.md": GRANT, OWN + "README.md": "# Quilt"}, "MIT"),
    "unclear readme": ({"README.md": GRANT, OWN + "README.md": section("Ask me.")}, "none"),
    "readme of a part": ({OWN + "lib/README.md": GRANT}, "none"),
    "translations": ({"README.md": GRANT, "README_CN.md": section("ISC")}, "unresolved"),
    "stricter translation": ({"README.md": GRANT, "README.ja.md": "商用利用禁止"}, "restricted"),
    "utf-16": ({"README.md": GRANT.replace("\n", "\r\n").encode("utf-16")}, "MIT"),
    "code page": ({"LICENSE": MIT, "README.md": ("禁止商用。" * 9).encode("gbk")}, "unresolved"),
    "endless section": ({"LICENSE": MIT, "README.md": section("MIT. " * 20_000)}, "unresolved"),
    "a body grants nothing": ({OWN + "SKILL.md": GRANT}, "none"),
    "own file, far readme": ({"README.md": section("GPL-3.0"), OWN + "LICENSE": MIT}, "MIT"),
    "far readme repeats": ({"README.md": CLOSED, "LICENSE": GPL, OWN + "LICENSE": MIT}, "MIT"),
    "far readme adds": ({"README.md": CLOSED, "LICENSE": MIT, OWN + "LICENSE": MIT}, "restricted"),
    "package": ({"package.json": manifest({"type": "ISC"})}, "ISC"),
    "old package": ({"package.json": '{"licenses": [{"type": "GPL-2.0"}]}'}, "restricted"),
    "unlicensed package": ({"LICENSE": MIT, "package.json": manifest("UNLICENSED")}, "restricted"),
    "nearest manifest": ({"package.json": manifest("GPL"), OWN + PLUGIN: manifest("MIT")}, "MIT"),
    "silent manifest": ({PLUGIN: manifest("MIT"), OWN + "package.json": "{}"}, "MIT"),
    "hidden plugin": (
        {PLUGIN: manifest("GPL"), OWN + "package.json": manifest("ISC")},
        "restricted",
    ),
    "manifest points": (
        {"package.json": manifest("SEE LICENSE IN LICENSE"), "LICENSE": MIT},
        "MIT",
    ),
    "manifest points away": ({"package.json": manifest("SEE LICENSE IN EULA.md")}, "unresolved"),
    "broken manifest": ({"LICENSE": MIT, PLUGIN: '{"license": "Proprietary",}'}, "unresolved"),
    "manifest with a mark": ({PLUGIN: manifest("MIT").encode("utf-8-sig")}, "MIT"),
    "tag in the skill": ({OWN + "SKILL.md": f"<!-- {TAG} MIT -->\nSteps."}, "MIT"),
    "tag in a script": ({OWN + "scripts/run.py": f"# {TAG} MIT"}, "MIT"),
    "tag in a library": ({OWN + "scripts/vendor/a.js": f"// {TAG} MIT"}, "none"),
    "tag, unclear readme": (
        {OWN + "run.py": f"# {TAG} MIT", "README.md": section("MIT, if you ask first.")},
        "unresolved",
    ),
    "a copy without its LICENSE": ({OWN + "README.md": section("MIT, see LICENSE")}, "unresolved"),
    "label": ({"README.md": "# Craft\n\n**License:** MIT"}, "MIT"),
    "label in a footer": ({"README.md": "# Craft\n## Use\nSew.\n\n---\nLicense: MIT"}, "MIT"),
    "label of a subject": ({"README.md": "# Craft\n\n## Parser\n\nLicense: MIT"}, "none"),
    "marketplace": ({"LICENSE": MIT, MARKET: market(source="./skills")}, "restricted"),
    "listed skill": (
        {"LICENSE": MIT, MARKET: market(source="./", skills=["./skills/quilt"])},
        "restricted",
    ),
    "other plugin": ({"LICENSE": MIT, MARKET: market(source="./", skills=["./pro"])}, "MIT"),
    "remote plugin": ({"LICENSE": MIT, MARKET: market(source={"repo": "a/b"})}, "MIT"),
    "a marketplace grants nothing": ({MARKET: market("MIT", source="./")}, "none"),
    "nested body": ({"LICENSE": MIT, NESTED + "SKILL.md": CLOSED}, "restricted"),
    "nested manifest": (
        {"LICENSE": MIT, NESTED + "SKILL.md": "", NESTED + PLUGIN: manifest("Proprietary")},
        "restricted",
    ),
    "nested grant": ({NESTED + "SKILL.md": "", NESTED + "README.md": GRANT}, "none"),
    "starter project": ({"LICENSE": MIT, NESTED + "package.json": manifest("UNLICENSED")}, "MIT"),
    "no ending in licenses": ({"LICENSES/Apache-2.0": APACHE}, "Apache-2.0"),
    "a choice in other words": (
        {
            "LICENSE": "It is dual-licensed: choose either the MIT license or GPL-3.0.",
            "LICENSE-MIT": MIT,
            "COPYING": GPL,
        },
        "GPL-3.0-only OR MIT",
    ),
    "no choice": (
        {"LICENSE": "Either MIT or GPL-3.0 applies, depending on the file.", "COPYING": GPL},
        "restricted",
    ),
    "page on copyright": (
        {
            "LICENSE": MIT,
            OWN + "docs/copyright.md": "# Copyright law\n\nA copyright map may not be sold.",
        },
        "MIT",
    ),
    "tag adds": ({"LICENSE": MIT, OWN + "a.c": f"/* {TAG} ISC */\r\n"}, "ISC AND MIT"),
    "tag restricts": ({"LICENSE": MIT, OWN + "a.bat": f"REM {TAG} AGPL-3.0-only"}, "restricted"),
    "unknown tag": ({"LICENSE": MIT, OWN + "a.js": f"// {TAG} LicenseRef-Example"}, "unresolved"),
    "tag as example": ({"LICENSE": MIT, OWN + "a.md": f"```\n// {TAG} GPL-3.0\n```"}, "MIT"),
    "tag as string": ({"LICENSE": MIT, OWN + "a.py": f'header = "# {TAG} GPL-3.0"'}, "MIT"),
    "github folder": ({".github/LICENSE": MIT}, "MIT"),
    "own licenses folder": ({"LICENSE": GPL, OWN + "LICENSES/MIT.txt": MIT}, "MIT"),
    "two in licenses": ({"LICENSES/MIT.txt": MIT, "LICENSES/GPL-3.0.txt": GPL}, "restricted"),
    "outer": ({"../LICENSE": MIT, "../../LICENSE": GPL}, "MIT"),
    "outer, through a link": ({OWN + "../LICENSE": GPL, OWN + "LICENSE": MIT}, "MIT"),
    "outer pointer": ({"../LICENSE": MIT, OWN + "LICENSE": "See the root LICENSE"}, "MIT"),
    "outer readme": ({"../LICENSE": MIT, "../README.md": section("`pack/`: GPL")}, "restricted"),
    "own copyright": ({"LICENSE": MIT, OWN + "COPYRIGHT.txt": RESERVED}, "MIT"),
    "copyright alone": ({"COPYRIGHT": RESERVED}, "none"),
    "holders only": ({"LICENSE": MIT, OWN + "LICENSE": "© 2025 Example\n© 2026 Other"}, "MIT"),
    "all that a LICENSE says": ({"LICENSE": MIT, OWN + "LICENSE": RESERVED}, "restricted"),
    "copyright with terms": ({"LICENSE": MIT, "COPYRIGHT": RESERVED + " No resale."}, "restricted"),
    "a choice": (
        {"LICENSE": "Use it under MIT or GPL-3.0.", "LICENSE-MIT": MIT, "COPYING": GPL},
        "GPL-3.0-only OR MIT",
    ),
    "a listed choice": (
        {
            "LICENSE.md": "Licensed under either of\n\n* Apache License, Version 2.0 "
            "([LICENSE-APACHE](LICENSE-APACHE))\n* MIT license ([LICENSE-MIT](LICENSE-MIT))\n\n"
            "at your option.",
            "LICENSE-MIT": MIT,
            "LICENSE-APACHE": APACHE,
        },
        "Apache-2.0 OR MIT",
    ),
    "article": ({"LICENSE": MIT, OWN + "docs/license.md": ARTICLE}, "MIT"),
    "terms among pages": ({"LICENSE": MIT, OWN + "docs/license.md": CLOSED}, "restricted"),
    "terms of a part": ({"LICENSE": MIT, OWN + "lib/license.md": "Ask me."}, "unresolved"),
    "font": ({"LICENSE": MIT, OWN + "fonts/LICENSE.txt": OFL}, "MIT"),
    "font beside the skill": ({"LICENSE": GPL, OWN + "OFL.txt": OFL}, "restricted"),
    "font among licences": ({"LICENSES/MIT.txt": MIT, "LICENSES/OFL-1.1.txt": OFL}, "MIT"),
    "font alone": ({OWN + "OFL.txt": OFL}, "none"),
    "font with a rider": ({"LICENSE": MIT, OWN + "OFL.txt": OFL + "\nNo resale."}, "restricted"),
}


@pytest.mark.parametrize(("files", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(files, expected):
    found = verdict(files)
    assert (found.license if found.status == "allowed" else found.status) == expected


@pytest.mark.parametrize(
    ("field", "files", "expected"),
    [
        ("Apache", {OWN + "LICENSE": APACHE}, "Apache-2.0"),
        ("BSD license", {OWN + "LICENSE": BSD}, "BSD-3-Clause"),
        ("https://choosealicense.com/licenses/mit/", {OWN + "LICENSE": MIT}, "MIT"),
        ("Apache", {"LICENSE": APACHE}, "unresolved"),
        ("BSD", {OWN + "LICENSE": MIT}, "unresolved"),
        ("not BSD", {OWN + "LICENSE": BSD}, "unresolved"),
    ],
)
def test_a_loose_name_needs_the_text_in_the_skills_folder(field, files, expected):
    found = verdict(files, field)
    assert (found.license if found.status == "allowed" else found.status) == expected


@pytest.mark.parametrize(
    "files",
    [
        {"README.md": GRANT},
        {PLUGIN: manifest("MIT")},
        {"LICENSES/MIT.txt": MIT},
        {"../LICENSE": MIT},
    ],
)
def test_what_an_aggregator_says_at_its_root_is_no_evidence(files):
    assert verdict(files, tier="aggregator").status == "none"


@pytest.mark.parametrize(
    ("place", "own"), [(OWN + "SKILL.md", True), (OWN + "README.md", True), ("README.md", False)]
)
def test_a_restriction_holds_without_readme_grants_and_knows_whose_it_is(place, own):
    found = verdict({"LICENSE": MIT, place: CLOSED}, policy=Policy(False, readmes=False))
    assert (found.status, found.own) == ("restricted", own)


def test_a_summary_adds_nothing_to_a_licence_that_the_user_allows():
    readme = section("CC BY-NC 4.0\n\n- You may not use the material for commercial purposes.")
    policy = Policy(False, allowed=frozenset({"CC-BY-NC-4.0"}))
    assert verdict({"README.md": readme}, "CC-BY-NC-4.0", policy=policy).status == "allowed"


def test_a_font_licence_can_be_denied():
    policy = Policy(False, denied=frozenset({"OFL-1.1"}))
    assert verdict({OWN + "OFL.txt": OFL}, "MIT", policy=policy).reason == "license_denied"


PIECES = [*TALK, *SECTION_RESTRICTIONS, "## License", "MIT", "```", "---", "(", "`", "or", "|"]


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=9)), st.sampled_from([" ", "\n", "\n\n"])
)
def test_no_text_after_a_restriction_lifts_it(parts, separator):
    text = f"This skill is proprietary.\n\n{separator.join(parts)}"
    assert verdict({"LICENSE": MIT, "README.md": text}).status == "restricted"
