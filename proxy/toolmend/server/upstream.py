"""The one upstream, and the pool of connections to it."""

from __future__ import annotations

import ssl
import urllib.request
from collections.abc import AsyncIterator, Callable
from itertools import pairwise

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from multidict import CIMultiDict
from yarl import URL

from toolmend.server.settings import Settings, SetupError
from toolmend.wire.errors import Refusal

_CONNECT_TIMEOUT = 10
_WRITE_SLICE = 1024 * 1024
# A TLS connection keeps a buffer as large as its largest backlog, for as long as it lives.
_TLS_SLICE = 16 * 1024


class SentOnce(aiohttp.Payload):
    """A body that is let go as soon as it is written, and not held for the length of the stream."""

    _autoclose = True

    def __init__(self, body: bytes, on_sent: Callable[[], None]) -> None:
        super().__init__(body)
        self._size = len(body)
        self._on_sent = on_sent

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        raise TypeError("A request body is never shown.")

    async def write(self, writer: AbstractStreamWriter) -> None:
        view, self._value = memoryview(self._value), None
        transport = getattr(writer, "transport", None)
        size = _WRITE_SLICE
        if transport and transport.get_extra_info("sslcontext"):
            size = _TLS_SLICE
            transport.set_write_buffer_limits(size // 2)
        # The first write is kept small, since it is copied to be joined to the headers.
        for start, end in pairwise([0, *range(_TLS_SLICE, len(view), size), len(view)]):
            if start:
                await writer.drain()
            await writer.write(view[start:end])
        self._on_sent()


def parse_upstream(text: str) -> URL:
    try:
        url = URL(text)
        usable = url.scheme in ("http", "https") and url.host and url.port and " " not in text
    except ValueError:
        usable = False
    if not usable:
        raise SetupError("The upstream must be an http or https URL, such as https://api.anthropic.com.")
    if url.query_string or url.fragment or url.user or url.password:
        raise SetupError("The upstream URL may have a path, but no query, fragment or credentials.")
    return url


def _tls(ca_file: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context()
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
    except OSError as error:
        raise SetupError(f"Cannot read certificates from {ca_file}: {error.strerror}.") from None
    return context


def _forward_proxy(url: URL) -> URL | None:
    proxies = urllib.request.getproxies()
    chosen = proxies.get(url.scheme)
    if not chosen or urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
        return None
    return URL(chosen if "://" in chosen else f"http://{chosen}")


class Upstream:
    def __init__(self, settings: Settings) -> None:
        self.url = parse_upstream(settings.upstream)
        self._base = str(self.url).rstrip("/")
        self._tls = _tls(settings.ca_file) if self.url.scheme == "https" or settings.ca_file else True
        self._proxy = _forward_proxy(self.url)
        self._session: aiohttp.ClientSession | None = None

    def _open(self) -> aiohttp.ClientSession:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls),
            cookie_jar=aiohttp.DummyCookieJar(),  # or one caller's cookies would go out with another's
            skip_auto_headers=("User-Agent", "Accept", "Accept-Encoding", "Content-Type"),
            timeout=aiohttp.ClientTimeout(total=None, connect=_CONNECT_TIMEOUT),
            proxy=self._proxy,
            requote_redirect_url=False,
        )
        return self._session

    async def send(
        self,
        method: str,
        target: str,
        headers: CIMultiDict[str],
        body: SentOnce | AsyncIterator[bytes] | None,
        *,
        decode: bool,
    ) -> aiohttp.ClientResponse:
        """Returns once the reply's headers are in. `decode` undoes its Content-Encoding."""
        if decode:
            headers["accept-encoding"] = "identity"
        url = URL(self._base + target, encoded=True)
        try:
            return await (self._session or self._open()).request(
                method, url, headers=headers, data=body, allow_redirects=False, auto_decompress=decode
            )
        except TimeoutError:
            raise Refusal(
                504, f"The upstream did not accept a connection in {_CONNECT_TIMEOUT} seconds."
            ) from None
        except aiohttp.ClientError as error:
            raise Refusal(502, _explain(error)) from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None


def _explain(error: aiohttp.ClientError) -> str:
    # aiohttp's own messages can quote the request's URL and headers.
    if isinstance(error, aiohttp.ClientSSLError):
        return "TLS to the upstream failed. If a company CA signs its certificate, give it with --ca-file."
    if isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
        return "The forward proxy named by HTTPS_PROXY or HTTP_PROXY did not connect us to the upstream."
    if isinstance(error, aiohttp.ClientConnectorError):
        return "Could not connect to the upstream."
    if isinstance(error, aiohttp.ClientResponseError):
        return "The upstream's reply was not valid HTTP."
    return "The upstream closed the connection before it replied. The request may have reached it."
