"""Stands before every route: it refuses other sites and large bodies, and words every error."""

import ipaddress
import json
import logging
import traceback
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from onnxpipe.errors import InputError, MissingLibraryError, ModelError, OnnxpipeError
from onnxpipe.server.settings import RefusalError, Settings

AUDIO_ROUTE = "/v1/audio/transcriptions"
_KINDS = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error"}
log = logging.getLogger("onnxpipe.server")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _refusal(error: Exception) -> RefusalError:
    if isinstance(error, RefusalError):
        return error
    if isinstance(error, HTTPException):
        return RefusalError(error.status_code, f"{error.detail.rstrip('.')}.")
    # A model's error with a cause is its graph's. One without is a request that it can't take.
    unfit = isinstance(error, ModelError) and not error.__cause__
    if unfit or isinstance(error, InputError | MissingLibraryError):
        return RefusalError(400, str(error))
    # Another library's message might quote the user's text, so only the places are logged.
    detail = f": {error}" if isinstance(error, OnnxpipeError) else ""
    places = "".join(traceback.format_tb(error.__traceback__))
    log.error("A request failed with %s%s\n%s", type(error).__name__, detail, places)
    return RefusalError(500, "The server failed. Its log has the cause.")


def worded(error: Exception, path: str) -> tuple[int, dict[str, Any]]:
    """The status, and the body in the shape of the path's protocol."""
    refusal = _refusal(error)
    if not path.startswith("/v1/"):
        return refusal.status, {"error": str(refusal)}
    kind = _KINDS.get(refusal.status, "invalid_request_error")
    details = {"message": str(refusal), "type": kind, "param": refusal.param, "code": refusal.code}
    return refusal.status, {"error": details}


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._hosts = {urlsplit(origin).netloc for origin in settings.origins}

    def _check_site(self, headers: Headers) -> None:
        """A page elsewhere can post a form here, or point its own name at this address."""
        host, origin, allowed = (
            headers.get("host", ""),
            headers.get("origin"),
            self._settings.origins,
        )
        name = host.rpartition(":")[0] if host.rpartition(":")[2].isdigit() else host
        strange = is_loopback(self._settings.host) and not is_loopback(name.strip("[]").lower())
        foreign = origin and origin not in allowed and origin.partition("://")[2] != host
        if "*" not in allowed and (foreign or (strange and host not in self._hosts)):
            site = origin if foreign else f"http://{host}"
            raise RefusalError(403, f"{site!s:.100} isn't allowed. Give it to --allow-origin.")

    def _limited(self, scope: Scope, headers: Headers, receive: Receive) -> Receive:
        audio = scope["path"] == AUDIO_ROUTE and "multipart/" in headers.get("content-type", "")
        most, size = self._settings.max_audio_mb if audio else self._settings.max_body_mb, 0
        too_large = RefusalError(413, f"The body is over the limit of {most:g} MB. Split it.")
        if float(headers.get("content-length", 0)) > most * 1e6:
            raise too_large

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > most * 1e6:
                raise too_large
            return message

        return counted

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._check_site(headers := Headers(scope=scope))
            await self._app(scope, self._limited(scope, headers, receive), send)
        except ClientDisconnect:
            await Response(status_code=499)(scope, receive, send)
        except Exception as error:
            status, body = worded(error, scope["path"])
            extra = {"retry-after": "1"} if status == 429 else {"x-should-retry": "false"}
            response = Response(json.dumps(body), status, extra, "application/json")
            await response(scope, receive, send)
        finally:
            if form := scope.get("state", {}).get("form"):
                await form.close()
