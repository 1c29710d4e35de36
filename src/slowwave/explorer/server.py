"""The explorer's server: one page and its answers, on loopback. It opens no file for a request."""

import errno
import socket
import threading
import webbrowser
from collections.abc import Callable

from slowwave.core.errors import InputError, needs_extra
from slowwave.explorer.api import answer
from slowwave.explorer.page import render

with needs_extra("explore"):
    import uvicorn
    from fastapi import FastAPI, Request, Response
    from fastapi.middleware.trustedhost import TrustedHostMiddleware
    from fastapi.responses import HTMLResponse, JSONResponse

HOST = "127.0.0.1"


def create_app() -> FastAPI:
    app, page = FastAPI(openapi_url=None), render()
    # Otherwise another site could reach this server by pointing its own name at loopback.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])

    @app.get("/")
    def show_page() -> Response:
        return HTMLResponse(page)

    @app.get("/api/{topic}")
    def ask(topic: str, request: Request) -> Response:
        try:
            return Response(answer(topic, request.url.query), media_type="application/json")
        except InputError as error:
            return JSONResponse({"error": str(error)}, status_code=400)

    return app


def serve(port: int, announce: Callable[[str], None], *, open_browser: bool) -> None:
    """Serve until Ctrl-C. Port 0 takes any free one; `announce` is told the address."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        fault = "is in use" if error.errno == errno.EADDRINUSE else f"is refused ({error.strerror})"
        advice = "Choose another with --port, or any free one with --port 0."
        raise InputError(f"Port {port} {fault}. {advice}") from error
    with listener:
        server = uvicorn.Server(uvicorn.Config(create_app(), log_level="warning"))
        answer("night", "overlap=13")  # Loads the kernel before the first reader waits for it.
        address = f"http://{HOST}:{listener.getsockname()[1]}/"
        announce(address)
        if open_browser:
            # A text-mode browser would not return until it is closed.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.run([listener])
