"""A Hugging Face hub on loopback, with the two routes that a download uses."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c" * 40


class MockHub(ThreadingHTTPServer):
    """Serves `files` as every repository but those with `misspelt`, `gated` or `busy` in the name.

    It sends only the first byte of the file named `stalled`, and sets `stalling`.
    """

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests, self.stalled = files, [], None
        self.stalling, self.closing = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def downloads(self):
        return [
            path.split("/")[-1]
            for verb, path in self.requests
            if verb == "GET" and "/resolve/" in path
        ]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        hub.requests.append((self.command, path))
        name = path.split("/")[-1]
        if "misspelt" in path:
            self._answer(401, error="RepoNotFound")
        elif "busy" in path:
            self._answer(503)
        elif "/revision/" in path and len(name) != len(COMMIT):
            self._answer(404, error="RevisionNotFound")
        elif path.startswith("/api/"):
            siblings = [{"rfilename": file} for file in hub.files]
            self._answer(
                200, json.dumps({"id": "a/b", "sha": COMMIT, "siblings": siblings}).encode()
            )
        elif "gated" in path:
            self._answer(403, error="GatedRepo")
        elif name in hub.files:
            self._answer(200, hub.files[name], stall=name == hub.stalled)
        else:
            self._answer(404, error="EntryNotFound")

    do_HEAD = do_GET

    def _answer(self, status, body=b"", error=None, stall=False):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        revision = self.path.split("/")[-2]
        self.send_header("X-Repo-Commit", revision if len(revision) == len(COMMIT) else COMMIT)
        if error:
            self.send_header("X-Error-Code", error)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:1] if stall else body)
            if stall:
                self.server.stalling.set()
                self.server.closing.wait()

    def log_message(self, *_):
        pass
