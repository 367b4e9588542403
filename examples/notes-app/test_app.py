import json
import tempfile
import unittest

from app import App


class AppTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.app = App(folder.name)
        self.ann = self.sign_up("ann")
        self.call("POST", "/notes", self.ann, {"title": "Shopping", "body": "oat milk"})

    def call(self, method, target, headers, body=b""):
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self.app.handle(method, target, headers, payload)

    def sign_up(self, name):
        account = {"name": name, "email": f"{name}@example.com", "password": name * 6}
        self.call("POST", "/users", {}, account)
        _, session = self.call("POST", "/sessions", {}, account)
        return {"Authorization": "Bearer " + session["token"]}

    def test_login_is_required(self):
        self.assertEqual(self.call("GET", "/notes", {})[0], 401)
        self.assertEqual(self.call("POST", "/sessions", {}, {"name": "ann", "password": "x"})[0], 401)

    def test_edit_and_export(self):
        self.call("PUT", "/notes/1", self.ann, {"title": "Shopping", "body": "rye bread"})
        self.assertIn(b"rye bread", self.call("GET", "/notes/1/export", self.ann)[1])

    def test_sort_and_search(self):
        self.call("POST", "/notes", self.ann, {"title": "Books", "body": "an atlas"})
        self.assertEqual([n["id"] for n in self.call("GET", "/notes?sort=title", self.ann)[1]], [2, 1])
        self.assertEqual(self.call("GET", "/search?q=milk", self.ann)[1], [{"id": 1, "title": "Shopping"}])

    def test_notes_are_private(self):
        self.assertEqual(self.call("GET", "/notes", self.sign_up("bob")), (200, []))

    def test_attachment(self):
        self.call("PUT", "/notes/1/attachment?name=list.txt", self.ann, b"eggs")
        self.assertEqual(self.call("GET", "/notes/1/attachment?name=list.txt", self.ann), (200, b"eggs"))

    def test_profile(self):
        self.call("PATCH", "/me", self.ann, {"phone": "555-0100"})
        self.assertEqual(self.call("GET", "/me", self.ann)[1]["phone"], "555-0100")

    def test_restricted_pages(self):
        self.assertEqual(self.call("GET", "/admin/users", self.ann)[0], 403)
        self.assertEqual(self.call("GET", "/directory", self.ann)[0], 403)
