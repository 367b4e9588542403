"""The request object and the database."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

SCHEMA = """
CREATE TABLE IF NOT EXISTS users (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, email TEXT NOT NULL,
    phone TEXT NOT NULL, role TEXT NOT NULL, salt BLOB NOT NULL, password_hash BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS sessions (
    token_hash TEXT PRIMARY KEY, user_id INTEGER NOT NULL, expires REAL NOT NULL);
CREATE TABLE IF NOT EXISTS notes (
    id INTEGER PRIMARY KEY, author_id INTEGER NOT NULL, title TEXT NOT NULL,
    body TEXT NOT NULL, created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP);
"""


class HTTPError(Exception):
    def __init__(self, status, message):
        self.status, self.message = status, message


@dataclass
class Request:
    db: sqlite3.Connection
    data_dir: Path
    headers: dict
    params: dict
    query: dict
    body: bytes
    user: dict = None

    def json(self, *required):
        data = json.loads(self.body)
        if not isinstance(data, dict) or not all(isinstance(v, str) for v in data.values()):
            raise HTTPError(400, "expected an object of strings")
        for field in required:
            if not data.get(field):
                raise HTTPError(400, f"{field} is required")
        return data

    def rows(self, sql, values=()):
        return [dict(row) for row in self.db.execute(sql, values)]

    def row(self, sql, values=(), error=(404, "not found")):
        rows = self.rows(sql, values)
        if not rows:
            raise HTTPError(*error)
        return rows[0]


def connect(data_dir):
    db = sqlite3.connect(data_dir / "notes.db")
    db.row_factory = sqlite3.Row
    return db


def create_schema(data_dir):
    with closing(connect(data_dir)) as db:
        db.executescript(SCHEMA)
