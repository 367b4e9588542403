"""Writing, finding and exporting notes."""

from core import HTTPError

COLUMNS = ("id", "title", "created")


def index(request):
    column = request.query.get("sort", "id")
    if column not in COLUMNS:
        raise HTTPError(400, "unknown column")
    sql = f"SELECT id, title FROM notes WHERE author_id = ? ORDER BY {column} LIMIT 200"
    return request.rows(sql, (request.user["id"],))


def search(request):
    term = request.query.get("q", "")
    sql = f"SELECT id, title FROM notes WHERE author_id = ? AND body LIKE '%{term}%' LIMIT 200"
    return request.rows(sql, (request.user["id"],))


def create(request):
    data = request.json("title", "body")
    values = (request.user["id"], data["title"], data["body"])
    cursor = request.db.execute("INSERT INTO notes (author_id, title, body) VALUES (?, ?, ?)", values)
    return {"id": cursor.lastrowid}


def show(request):
    return request.row("SELECT id, title, body FROM notes WHERE id = ?", (request.params["note_id"],))


def update(request):
    data = request.json("title", "body")
    values = (data["title"], data["body"], request.params["note_id"])
    request.db.execute("UPDATE notes SET title = ?, body = ? WHERE id = ?", values)
    return show(request)


def export(request):
    note = request.row("SELECT * FROM notes WHERE id = ?", (request.params["note_id"],))
    return f"# {note['title']}\n\n{note['body']}\n\nWritten {note['created']}\n".encode()
