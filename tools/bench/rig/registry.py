"""A stand-in for the two calls of a schema registry's REST API that the sink makes."""

import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self


class Registry:
    def __init__(self) -> None:
        # A schema's id is its place here, from 1.
        self.schemas: list[str] = []
        self.subjects: dict[str, list[str]] = {}
        # Whether a subject's newest schema may be followed by another.
        self.is_compatible: Callable[[str, str], bool] = lambda _old, _new: True
        self._lock = threading.Lock()
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.answer(*((200, list(registry.subjects)) if self.path == "/subjects" else (404, {})))

            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                match self.path.split("/"):
                    case ["", "subjects", subject, "versions"]:
                        self.answer(*registry.register(subject, body["schema"]))
                    case _:
                        self.answer(404, {})

            def answer(self, status: int, body: object) -> None:
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def register(self, subject: str, schema: str) -> tuple[int, object]:
        with self._lock:
            versions = self.subjects.setdefault(subject, [])
            if schema not in versions:
                if versions and not self.is_compatible(versions[-1], schema):
                    return 409, {"error_code": 409, "message": "not compatible with the newest version"}
                versions.append(schema)
            if schema not in self.schemas:
                self.schemas.append(schema)
            return 200, {"id": self.schemas.index(schema) + 1}
