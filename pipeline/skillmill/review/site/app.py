"""The web application: who is answered, and how a page becomes HTML.

A skill's text is escaped on its way in. Should that fail, the policy still allows no script or
style but this package's, and no request to anywhere else.
"""

import re
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl

import jinja2
from markupsafe import Markup
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from skillmill.core.errors import SkillmillError, UsageError
from skillmill.core.rubric import CATEGORIES
from skillmill.review import evidence, rulings
from skillmill.review.site import pages, text
from skillmill.review.site.desk import Desk
from skillmill.review.site.listing import FACETS, QUEUES, Selection
from skillmill.review.site.pages import Fields, Page
from skillmill.rules.safety.credentials import redact

# Any port, since a tunnel may arrive on another. It is the name that DNS rebinding cannot fake.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_LARGEST_FORM = 16_384
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}

Handler = Callable[[Desk, Fields], Page | str]
"""Returns a page, or the address to go on to."""


def make_app(desk: Desk) -> Starlette:
    templates = _templates(desk)

    def endpoint(handler: Handler) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            form = parse_qsl((await request.body()).decode(errors="replace"))
            try:
                desk.refresh()
                page = handler(desk, {**request.query_params, **dict(form), **request.path_params})
            except SkillmillError as error:
                status = 400 if isinstance(error, UsageError) else 500
                page = Page("error.html", {"message": str(error)}, status)
            if isinstance(page, str):
                return RedirectResponse(page, 303)
            html = templates.get_template(page.template).render(page.context)
            return HTMLResponse(html, page.status, {"Cache-Control": "no-store"})

        return answer

    routes = [
        Route("/", endpoint(pages.skills)),
        Route("/queues", endpoint(pages.queues)),
        Route("/rulings", endpoint(pages.rulings)),
        Route("/skills/{id}", endpoint(pages.skill)),
        Route("/skills/{id}", endpoint(pages.rule), methods=["POST"]),
        Route("/withdraw", endpoint(pages.withdraw), methods=["POST"]),
        Route("/undo", endpoint(pages.undo), methods=["POST"]),
        Mount("/static", StaticFiles(packages=[(__package__, "static")])),
        Route("/{path:path}", endpoint(_not_found)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=_guard)])


def _not_found(desk: Desk, fields: Fields) -> Page:
    return Page("error.html", {"message": f"there is no page /{fields['path']}"}, 404)


async def _guard(request: Request, proceed: RequestResponseEndpoint) -> Response:
    response = _refusal(request) or await proceed(request)
    response.headers.update(_HEADERS)
    return response


def _refusal(request: Request) -> Response | None:
    """A browser names the origin of every form that it sends, and a page cannot forge it."""
    headers = request.headers
    host, reads = headers.get("host", ""), request.method in ("GET", "HEAD")
    if not _OWN_HOST.fullmatch(host):
        return PlainTextResponse("This page answers only to 127.0.0.1 and localhost.", 403)
    if headers.get("origin", f"http://{host}" if reads else None) != f"http://{host}":
        return PlainTextResponse("This page takes no request from another origin.", 403)
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > _LARGEST_FORM:
        return PlainTextResponse(f"A form may hold {_LARGEST_FORM:,} bytes.", 413)
    return None


def _templates(desk: Desk) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_harmless,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "visible": lambda value, most=None: text.visible(redact(value or "")[:most]),
        "words": lambda code: code.replace("_", " "),
    }
    environment.globals |= {
        "desk": desk,
        "selection": Selection(),
        "Selection": Selection,
        "CATEGORIES": CATEGORIES,
        "FACETS": FACETS,
        "QUEUES": QUEUES,
        "ROWS_A_PAGE": pages.ROWS_A_PAGE,
        "RISK_MEANINGS": evidence.RISK_MEANINGS,
        "APPLIED": rulings.APPLIED,
        "WAITING": rulings.WAITING,
    }
    return environment


def _harmless(value: object) -> object:
    """Every value of every template passes here, so that none can be forgotten."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return text.plain(value)
    return "" if value is None else value
