"""The viewer's routes. It has no login, so it listens on loopback and answers only to its own host names."""

from collections.abc import Callable, Sequence
from typing import Annotated
from urllib.parse import quote, urlencode

import uvicorn
from pydantic import BeforeValidator, Field
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from detslice.model import advice, links
from detslice.model.errors import InputError
from detslice.model.selection import Selection
from detslice.model.settings import Strict
from detslice.query.subject import Subject
from detslice.report import crops, exports
from detslice.report.page import html
from detslice.report.page.answers import ADDRESS, QUESTIONS, as_json
from detslice.report.page.night import live_page
from detslice.store import damage
from detslice.viewer.home import SCRIPTS, home_page
from detslice.viewer.nights import Nights, NoSuchNightError

OWN_HOSTS = (links.HOST, "localhost")
MOST_PIXELS = 4096  # along a side
# No other site may frame a page, or embed an image and so learn of it.
_HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}

Share = Annotated[float, Field(ge=0, le=1)]
Handler = Callable[[Nights, Request], Response]


class _Pixels(Strict):
    image: str  # its id. No path ever comes from an address.
    part: Annotated[tuple[Share, Share, Share, Share], BeforeValidator(lambda text: text.split(","))]
    side: Annotated[int, Field(ge=1, le=MOST_PIXELS)]


def _home(nights: Nights, request: Request) -> Response:
    nights.refresh()
    return HTMLResponse(home_page(nights.history))


def _compare(nights: Nights, request: Request) -> Response:
    candidate, baseline = (request.query_params.get(name, "") for name in ("candidate", "baseline"))
    return RedirectResponse(f"night/{quote(candidate, safe='')}?{urlencode({'baseline': baseline})}")


def _night(nights: Nights, request: Request) -> Response:
    nights.refresh()
    subject, _ = _opened(nights, request)
    live = nights.around(request.path_params["evaluation"], request.query_params.get("baseline"))
    return HTMLResponse(live_page(subject, live))


def _ask(nights: Nights, request: Request) -> Response:
    answer = QUESTIONS.get(request.path_params["question"])
    if answer is None:
        return PlainTextResponse("There is no such question.", 404)
    return Response(as_json(answer(*_opened(nights, request))), media_type="application/json")


def _pixels(nights: Nights, request: Request) -> Response:
    subject, parameters = _opened(nights, request)
    asked = _Pixels.parse(parameters, ADDRESS)
    part, images = crops.covered(crops.Corners(*asked.part), crops.WHOLE), subject.catalog.images.filter(id=asked.image)
    picture = None
    if subject.image_folder and part and len(images):
        picture = crops.cut(subject.image_folder, images.row(0, named=True), part, asked.side)
    if picture is None:
        return PlainTextResponse("There is no such image file.", 404)
    return Response(crops.jpeg(picture), headers={"Cache-Control": "private, max-age=300"}, media_type="image/jpeg")


def _export(nights: Nights, request: Request) -> Response:
    subject, parameters = _opened(nights, request)
    format = parameters.pop("format", "csv")
    selection = Selection.parse(parameters, ADDRESS)
    export = exports.export(subject, selection, format)
    attachment = {"Content-Disposition": f'attachment; filename="{quote(export.file_name, safe="=")}"'}
    return Response(export.content, headers=attachment, media_type="application/octet-stream")


def _opened(nights: Nights, request: Request) -> tuple[Subject, dict[str, str]]:
    """The night that the address names, and its other parameters."""
    parameters = dict(request.query_params)
    return nights.subject(request.path_params["evaluation"], parameters.pop("baseline", None)), parameters


def _route(path: str, handler: Handler, nights: Nights, *, is_a_page: bool = False) -> Route:
    """What the user can put right is answered with its message: as a page, or as text for the page to show."""

    def refusal(message: str, status: int) -> Response:
        if not is_a_page:
            return PlainTextResponse(message, status)
        context = {"message": message, "home": "../" * (path.count("/") - 1) or "."}
        return HTMLResponse(html.render("problem.html", SCRIPTS, context), status)

    def endpoint(request: Request) -> Response:
        try:
            with advice.spelled(advice.as_flags):
                response = handler(nights, request)
        except InputError as error:
            response = refusal(str(error), 404 if isinstance(error, NoSuchNightError) else 400)
        except damage.SIGNS as error:
            advice_words = "If the night has just been pruned, reload the page. `detslice run` rebuilds damaged files."
            response = refusal(f"A file of the results cannot be read: {error}. {advice_words}", 500)
        response.headers.update(_HEADERS)
        return response

    return Route(path, endpoint)


def application(nights: Nights, more_hosts: Sequence[str] = ()) -> Starlette:
    """`more_hosts` are the names of a proxy in front of it. Another site's name for this address gets no answer."""
    night = links.night("{evaluation}")
    routes = [
        _route("/", _home, nights, is_a_page=True),
        _route("/compare", _compare, nights, is_a_page=True),
        _route(night, _night, nights, is_a_page=True),
        _route(night + "/ask/{question}", _ask, nights),
        _route(night + "/pixels", _pixels, nights),
        _route(night + "/export", _export, nights),
    ]
    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=[*OWN_HOSTS, *more_hosts], www_redirect=False)
    return Starlette(routes=routes, middleware=[hosts])


def server(app: Starlette) -> uvicorn.Server:
    """Its `run` takes the sockets to listen on."""
    return uvicorn.Server(
        uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=2)
    )
