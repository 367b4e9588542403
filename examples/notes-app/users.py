"""Accounts and profiles."""

import secrets

from auth import hash_password
from core import HTTPError

ROLES = ("member", "admin")


def register(request):
    data = request.json("name", "email", "password")
    if len(data["password"]) < 12:
        raise HTTPError(400, "the password needs 12 characters or more")
    salt = secrets.token_bytes(16)
    password_hash = hash_password(data["password"], salt)
    user = {"phone": "", **data, "role": "member", "salt": salt, "password_hash": password_hash}
    cursor = request.db.execute(
        "INSERT INTO users (name, email, phone, role, salt, password_hash)"
        " VALUES (:name, :email, :phone, :role, :salt, :password_hash)",
        user,
    )
    return {"id": cursor.lastrowid}


def save(request, user_id, user):
    values = (user["email"], user["phone"], user["role"], user_id)
    request.db.execute("UPDATE users SET email = ?, phone = ?, role = ? WHERE id = ?", values)
    return {"id": user_id}


def profile(request):
    return request.user


def update_profile(request):
    return save(request, request.user["id"], {**request.user, **request.json()})


def index(request):
    return request.rows("SELECT id, name, email, phone, role FROM users ORDER BY id")


def set_role(request):
    role = request.json("role")["role"]
    if role not in ROLES:
        raise HTTPError(400, "unknown role")
    user = request.row("SELECT * FROM users WHERE id = ?", (request.params["user_id"],))
    return save(request, user["id"], {**user, "role": role})


def directory(request):
    return request.rows("SELECT name, phone FROM users ORDER BY name")
