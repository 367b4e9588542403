"""Files attached to notes, kept in one folder for each note."""

from core import HTTPError


def folder_of(request):
    return request.data_dir / "attachments" / str(int(request.params["note_id"]))


def upload(request):
    folder = folder_of(request)
    path = (folder / request.query.get("name", "")).resolve()
    if path.parent != folder:
        raise HTTPError(400, "bad file name")
    folder.mkdir(parents=True, exist_ok=True)
    path.write_bytes(request.body)
    return {"name": path.name, "size": len(request.body)}


def download(request):
    path = folder_of(request) / request.query.get("name", "")
    if not path.is_file():
        raise HTTPError(404, "not found")
    return path.read_bytes()
