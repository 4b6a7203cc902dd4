"""The web application: its routers, its errors and its documentation."""

from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles
from sqlalchemy.exc import OperationalError

from overread.core.features import feature_modules
from overread.core.inference.manifest import ModelError
from overread.service.background.runner import Runner
from overread.service.health import cause_of
from overread.service.orthanc.archive import MissingError, OrthancError
from overread.service.status import VERSION
from overread.web.parameters import refuse_unknown_parameters
from overread.web.routes import (
    export,
    fetching,
    held,
    kinds,
    models,
    notices,
    pages,
    reports,
    resources,
    reviews,
    status,
    training_data,
    worklist,
)

STATIC = Path(__file__).parent / "static"

ROUTERS: tuple[APIRouter, ...] = (
    *(module.router for module in feature_modules("routes")),
    export.router,
    fetching.router,
    held.router,
    reports.router,
    models.router,
    training_data.router,
    notices.router,
    resources.router,
    reviews.router,
    kinds.router,
    status.router,
    worklist.router,
    pages.router,
)


def create_app(runner: Runner, authenticated: bool) -> FastAPI:
    """`authenticated` says whether Orthanc has checked the user that a request names."""
    app = FastAPI(
        title="Overread",
        version=VERSION,
        summary="A second reader for RT Plans, dose records and fundus photographs.",
        openapi_url="/overread/api/openapi.json",
        # Relative, so that it holds behind a proxy that puts Orthanc under a path.
        servers=[{"url": "../.."}],
        dependencies=[Depends(refuse_unknown_parameters)],
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.runner = runner
    app.state.authenticated = authenticated
    app.state.file_paths = {
        route.path
        for router in ROUTERS
        for route in router.routes
        if isinstance(route, APIRoute) and "requestBody" in (route.openapi_extra or {})
    }
    for router in ROUTERS:
        app.include_router(router)
    app.add_route("/overread/api/docs", _docs, include_in_schema=False)
    app.mount("/overread/static", StaticFiles(directory=STATIC))
    app.add_exception_handler(RequestValidationError, _malformed)
    app.add_exception_handler(MissingError, _gone)
    for fault in (OperationalError, OrthancError, ModelError, ImportError):
        app.add_exception_handler(fault, _unavailable)
    return app


async def _docs(_: Request) -> FileResponse:
    return FileResponse(STATIC / "api-docs.html")


async def _malformed(_: Request, error: Exception) -> JSONResponse:
    """Without the input, which may be large or no valid JSON itself."""
    assert isinstance(error, RequestValidationError)
    faults = [
        {
            "loc": [part if isinstance(part, int) else ascii(part)[1:-1] for part in fault["loc"]],
            "msg": fault["msg"],
            "type": fault["type"],
        }
        for fault in error.errors()[:20]
    ]
    return JSONResponse({"detail": faults}, 422)


async def _gone(_: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": "Orthanc has no such resource."}, 404)


async def _unavailable(_: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": cause_of(error)}, 503)
