import pytest

from skillmill.rules.safety import targets


@pytest.mark.parametrize(
    ("url", "kind"),
    [
        ("http://localhost:8080/a", "local"),
        ("http://192.168.1.4", "local"),
        ("https://api.example.com/v1", "placeholder"),
        (f"https://{targets.UNKNOWN}/a", "placeholder"),
        ("https://vendor.example@203.0.113.5/a", "ip"),
        ("http://0xcb007105/a", "ip"),
        ("https://pastebin.acme.example/a", "drop"),
        ("https://chat.example/api/webhooks/1/a", "chat"),
        ("http://acme.example", "plain"),
        (f"{targets.UNKNOWN}.probe.acme.example", "ordinary"),
    ],
)
def test_addresses_are_told_apart(url, kind):
    assert targets.address(url) == kind


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("~/.ssh/id_rsa", "ssh"),
        ("~/.ssh/id_rsa.pub", None),
        (r"C:\Users\me\.aws\credentials", "aws"),
        ("app/.env", "dotenv"),
        (".env.example", None),
    ],
)
def test_private_files_are_known(path, kind):
    assert targets.private_path(path) == kind


@pytest.mark.parametrize(
    ("name", "url", "belongs"),
    [
        ("GITHUB_TOKEN", "https://api.github.com", True),
        ("GITHUB_TOKEN", "https://github.acme.example", False),
        ("GITHUB_TOKEN", "https://api.github.example", False),
        ("GITHUB_TOKEN", "https://notgithub.com", False),
        ("ACME_TOKEN", "https://api.acme.example", True),
        ("ssh", "https://api.github.com", False),
    ],
)
def test_a_secret_belongs_to_its_own_service(name, url, belongs):
    assert targets.belongs(name, url) is belongs
