"""A JSON API for private notes. Run `python3 app.py DATA_DIR` behind the office gateway."""

import json
import re
import sqlite3
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import attachments
import auth
import notes
import users
from core import HTTPError, Request, connect, create_schema

MAX_BODY = 1 << 20
NOTE = r"/notes/(?P<note_id>[0-9]{1,9})"

ROUTES = [
    ("POST", "/users", auth.anyone, users.register),
    ("POST", "/sessions", auth.anyone, auth.log_in),
    ("GET", "/me", auth.member, users.profile),
    ("PATCH", "/me", auth.member, users.update_profile),
    ("GET", "/notes", auth.member, notes.index),
    ("POST", "/notes", auth.member, notes.create),
    ("GET", "/search", auth.member, notes.search),
    ("GET", NOTE, auth.author, notes.show),
    ("PUT", NOTE, auth.author, notes.update),
    ("GET", NOTE + "/export", auth.member, notes.export),
    ("PUT", NOTE + "/attachment", auth.author, attachments.upload),
    ("GET", NOTE + "/attachment", auth.author, attachments.download),
    ("GET", "/admin/users", auth.admin, users.index),
    ("PUT", r"/admin/users/(?P<user_id>[0-9]{1,9})/role", auth.admin, users.set_role),
    ("GET", "/directory", auth.office, users.directory),
]


class App:
    def __init__(self, data_dir):
        self.data_dir = Path(data_dir).resolve()
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        create_schema(self.data_dir)

    def handle(self, method, target, headers, body=b""):
        """Return the status and either bytes or a value to send as JSON."""
        url = urlsplit(target)
        for verb, pattern, guard, handler in ROUTES:
            match = re.fullmatch(pattern, url.path)
            if verb != method or not match:
                continue
            try:
                with closing(connect(self.data_dir)) as db, db:
                    query = dict(parse_qsl(url.query))
                    request = Request(db, self.data_dir, headers, match.groupdict(), query, body)
                    guard(request)
                    return 200, handler(request)
            except HTTPError as error:
                return error.status, {"error": error.message}
            except (ValueError, OSError, sqlite3.Error):
                return 400, {"error": "bad request"}
        return 404, {"error": "not found"}


class Handler(BaseHTTPRequestHandler):
    timeout = 10

    def respond(self):
        length = self.headers.get("Content-Length", "0")
        if not re.fullmatch("[0-9]{1,9}", length) or int(length) > MAX_BODY:
            return self.send_error(413)
        body = self.rfile.read(int(length))
        status, result = self.server.app.handle(self.command, self.path, self.headers, body)
        binary = isinstance(result, bytes)
        payload = result if binary else json.dumps(result).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/octet-stream" if binary else "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST = do_PUT = do_PATCH = respond


def make_server(data_dir, port):
    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    server.app = App(data_dir)
    return server


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python3 app.py DATA_DIR")
    make_server(sys.argv[1], 8000).serve_forever()
