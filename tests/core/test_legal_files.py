import pytest

from skillmill.core.legal_files import is_legal_file, is_license_file


@pytest.mark.parametrize(
    "path",
    [
        "LICENSE",
        "a/b/license.txt",
        "Licence.md",
        "COPYING",
        "COPYING.LESSER",
        "UNLICENSE",
        "MIT-LICENSE.txt",
        "LICENSE-APACHE",
        "LICENSE.APACHE2",
        "license-apache-2.0.txt",
        "LICENSE-CC-BY-NC-SA",
        "LICENSE.upstream",
        "LICENSE.ACME",
        "LICENSE.zh-CN.md",
        "EULA.txt",
        "LICENSES/GPL-3.0-only.txt",
        "fonts/Lora-OFL.txt",
    ],
)
def test_licence_files(path):
    assert is_license_file(path)
    assert is_legal_file(path)


@pytest.mark.parametrize("path", ["NOTICE", "notice.txt", "a/NOTICE.md", "THIRD_PARTY_NOTICES.md"])
def test_notices_are_legal_files_and_no_licences(path):
    assert is_legal_file(path)
    assert not is_license_file(path)


@pytest.mark.parametrize(
    "path",
    [
        "scripts/license.py",
        "LICENSE.py",
        "LICENSE.PY",
        "license.ts",
        "license.json",
        "license_checker.sh",
        "references/license-compliance.md",
        "licensing.md",
        "license/SKILL.md",
        "notice.js",
        "templates/eviction-notice.md",
        "copywriting.md",
    ],
)
def test_code_and_articles_are_not_legal_files(path):
    assert not is_legal_file(path)
