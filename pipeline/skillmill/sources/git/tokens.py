"""The token for github.com. It is read where it is used, so no job or record ever holds it."""

import base64
import os
import re

from skillmill.core.errors import UsageError
from skillmill.sources import addresses

VARIABLE = "SKILLMILL_GITHUB_TOKEN"
SITE = addresses.GITHUB


def read() -> str:
    token = os.environ.get(VARIABLE, "").strip().strip("\"'")
    if not re.fullmatch(r"[\w.-]*", token, re.ASCII):
        raise UsageError(f"{VARIABLE} must hold a token and nothing else")
    return token


def is_for(url: str) -> bool:
    return url.startswith(f"{SITE}/")


def settings(url: str) -> dict[str, str]:
    """Return the settings with which git logs in to this one repository, if the token is for it.

    Git would ask a credential helper only after a 401, which a public repository does not give.
    """
    if not is_for(url) or not (token := read()):
        return {}
    login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    return {
        f"http.{url}.extraHeader": f"Authorization: Basic {login}",
        # After a redirect, git would send the header to the new host.
        f"http.{url}.followRedirects": "false",
    }
