"""Sessions, and the guards that routes name."""

import hashlib
import hmac
import ipaddress
import secrets
import time

from core import HTTPError

SESSION_SECONDS = 8 * 3600
OFFICE_NETWORK = ipaddress.ip_network("10.20.0.0/16")


def hash_password(password, salt):
    return hashlib.scrypt(password.encode(), salt=salt, n=1 << 14, r=8, p=5)


def hash_token(token):
    return hashlib.sha256(token.encode()).hexdigest()


def log_in(request):
    data = request.json("name", "password")
    refusal = (401, "wrong name or password")
    user = request.row("SELECT * FROM users WHERE name = ?", (data["name"],), refusal)
    if not hmac.compare_digest(hash_password(data["password"], user["salt"]), user["password_hash"]):
        raise HTTPError(*refusal)
    token = secrets.token_urlsafe(32)
    session = (hash_token(token), user["id"], time.time() + SESSION_SECONDS)
    request.db.execute("INSERT INTO sessions VALUES (?, ?, ?)", session)
    return {"token": token}


def anyone(request):
    pass


def member(request):
    token = request.headers.get("Authorization", "").removeprefix("Bearer ")
    request.user = request.row(
        "SELECT id, name, email, phone, role FROM users JOIN sessions ON user_id = id"
        " WHERE token_hash = ? AND expires > ?",
        (hash_token(token), time.time()),
        (401, "log in first"),
    )


def author(request):
    member(request)
    values = (request.params["note_id"], request.user["id"])
    request.row("SELECT id FROM notes WHERE id = ? AND author_id = ?", values)


def admin(request):
    member(request)
    if request.user["role"] != "admin":
        raise HTTPError(403, "administrators only")


def office(request):
    address = request.headers.get("X-Real-IP")
    if not address or ipaddress.ip_address(address) not in OFFICE_NETWORK:
        raise HTTPError(403, "office network only")
