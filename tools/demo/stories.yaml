# The source files of the demo's repositories, and what the simulated agents say about each.
# A line with a marker is the flaw, and `mended` is that line once it is fixed.

- file: api/refunds.py
  surface: POST /refunds
  classes: [Access control, Business logic, Injection]
  cwe: CWE-639
  title: Any merchant can refund another merchant's charge
  cause: The charge is loaded by its id alone. The session proves who is calling, but nothing compares that merchant with the charge's owner.
  reason: A signed-in merchant who knows a charge's id can refund it in full, and the money leaves the other merchant's balance.
  attacker: Any merchant with an account, using their own session.
  fix: Load the charge by its id and the caller's merchant id, and answer 404 when there is none.
  steps:
    - {quote: "def create_refund", note: "Takes the charge's id from the request's body"}
    - {quote: "merchant = require_session", note: "Identifies the caller, who is not used again"}
  sink: Loads the charge without checking its owner
  mended: "    charge = Charge.get(body[\"charge_id\"], merchant_id=merchant.id)"
  code: |
    """Refunds of settled charges."""
    from flask import Blueprint, abort, jsonify, request

    from .auth import require_session
    from .models import Charge, Refund

    refunds = Blueprint("refunds", __name__)


    @refunds.post("/refunds")
    def create_refund():
        body = request.get_json()
        if "charge_id" not in body:
            abort(400, "charge_id is required")
        merchant = require_session(request)
        charge = Charge.get(body["charge_id"])  # SIM:confirmed severity=critical
        if charge is None or not charge.settled:
            abort(404)
        refund = Refund.create(charge, amount=charge.amount)
        return jsonify(refund.as_dict()), 201

- file: api/search.py
  surface: GET /search
  classes: [Injection, Feature abuse and data leakage]
  cwe: CWE-89
  title: The sort parameter reaches SQL unquoted
  cause: The search term is bound, but the sort column is formatted into the statement, and no list of columns limits it.
  reason: A signed-in user can put a subquery in the sort parameter, and read any table one bit at a time from the order of the results.
  attacker: Any signed-in user.
  fix: Look the sort parameter up in a fixed map of columns, and refuse anything else.
  steps:
    - {quote: "sort = request.args.get", note: "Reads the sort column from the query string"}
  sink: Formats it into the statement
  mended: "    sql = \"SELECT id, name FROM items WHERE name LIKE ? ORDER BY \" + COLUMNS[sort]"
  code: |
    """Search across a customer's items."""
    from flask import Blueprint, jsonify, request

    from .db import connection

    search = Blueprint("search", __name__)
    COLUMNS = {"name": "name", "newest": "created DESC"}


    @search.get("/search")
    def find_items():
        sort = request.args.get("sort", "name")
        term = request.args.get("q", "")
        sql = f"SELECT id, name FROM items WHERE name LIKE ? ORDER BY {sort}"  # SIM:confirmed severity=high
        rows = connection().execute(sql, [f"%{term}%"]).fetchmany(50)
        return jsonify([dict(row) for row in rows])

- file: api/hooks.py
  surface: POST /hooks/test
  classes: [Resource and file handling, Chained vulnerabilities and trust boundaries]
  cwe: CWE-918
  title: The webhook tester fetches any address it is given
  cause: The URL's scheme is checked, but not the address that its host resolves to.
  reason: A customer can make the service call an internal address and read the start of the answer, unless the network forbids it.
  priority: soon
  question: Does the egress proxy refuse private addresses for this service?
  lookup: Look up the service's egress policy in the cluster's network configuration.
  fix: Resolve the host, refuse private addresses, and connect to the address that was checked.
  steps:
    - {quote: "url = request.get_json", note: "Takes the URL from the customer"}
  sink: Calls it from inside the network
  code: |
    """Lets a customer try their webhook before saving it."""
    import requests
    from flask import Blueprint, abort, request

    hooks = Blueprint("hooks", __name__)


    @hooks.post("/hooks/test")
    def test_hook():
        url = request.get_json()["url"]
        if not url.startswith("https://"):
            abort(400, "use https")
        answer = requests.post(url, json={"event": "ping"}, timeout=5)  # SIM:needs_validation
        return {"status": answer.status_code, "body": answer.text[:200]}

- file: api/health.py
  surface: GET /healthz
  classes: [Feature abuse and data leakage, Access control]
  code: |
    """Liveness, for the load balancer."""
    from flask import Blueprint

    health = Blueprint("health", __name__)


    @health.get("/healthz")
    def alive():
        return {"ok": True}

- file: server/download.go
  surface: GET /files/{name}
  classes: [Resource and file handling, Access control]
  cwe: CWE-22
  title: A file name with dot segments reads other tenants' files
  cause: The name is joined to the tenant's folder, and joining resolves dot segments instead of refusing them.
  reason: A tenant can download any file that the service can read, including other tenants' exports.
  attacker: Any tenant with an API key.
  fix: Open the file through os.OpenInRoot, with the tenant's folder as the root.
  steps:
    - {quote: "name := r.URL.Query()", note: "Takes the file's name from the request"}
  sink: Opens the joined path, which may lie outside the folder
  mended: "\tfile, err := os.OpenInRoot(s.folder(r), name)"
  code: |
    package server

    import (
    	"io"
    	"net/http"
    	"os"
    	"path/filepath"
    )

    // download sends one of the tenant's files.
    func (s *Server) download(w http.ResponseWriter, r *http.Request) {
    	name := r.URL.Query().Get("name")
    	file, err := os.Open(filepath.Join(s.folder(r), name)) // SIM:confirmed severity=high
    	if err != nil {
    		http.NotFound(w, r)
    		return
    	}
    	defer file.Close()
    	io.Copy(w, file)
    }

- file: server/reset.go
  surface: POST /password/reset
  classes: [Cryptography and secrets, Business logic]
  cwe: CWE-338
  title: Password reset codes can be predicted from the time
  cause: The code comes from a generator that is seeded with the present second.
  reason: Someone who asks for a reset of another account can work out its code in a few guesses.
  attacker: Anyone who knows an account's address.
  fix: Take the code from crypto/rand.
  steps:
    - {quote: "func (s *Server) reset", note: "Anyone may ask for a reset"}
  sink: Derives the code from the clock
  mended: "\tcode := s.secureCode()"
  code: |
    package server

    import (
    	"math/rand"
    	"net/http"
    	"time"
    )

    // reset mails a code with which to choose a new password.
    func (s *Server) reset(w http.ResponseWriter, r *http.Request) {
    	account := r.FormValue("email")
    	code := rand.New(rand.NewSource(time.Now().Unix())).Intn(1e6) // SIM:confirmed severity=medium
    	s.codes.Put(account, code, 15*time.Minute)
    	s.mail.SendCode(account, code)
    	w.WriteHeader(http.StatusAccepted)
    }

- file: server/admin.go
  surface: /admin routes
  classes: [Access control, Chained vulnerabilities and trust boundaries]
  cwe: CWE-290
  title: A request header alone grants the admin routes
  cause: The service believes a header that the gateway is expected to set, and cannot tell who set it.
  reason: Anyone becomes an administrator if their own copy of the header reaches the service.
  priority: now
  question: Does the gateway strip X-Staff from incoming requests?
  lookup: Look up the gateway's header rules for this route.
  fix: Verify a token that the gateway signs, in place of the header.
  sink: Trusts the header
  code: |
    package server

    import "net/http"

    // staffOnly guards the admin routes.
    func staffOnly(next http.Handler) http.Handler {
    	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
    		if r.Header.Get("X-Staff") != "true" { // SIM:needs_validation
    			http.Error(w, "staff only", http.StatusForbidden)
    			return
    		}
    		next.ServeHTTP(w, r)
    	})
    }

- file: server/orders.go
  surface: GET /orders
  classes: [Injection, Access control, Business logic]
  cwe: CWE-89
  title: The order list builds its query from text
  cause: The page size is concatenated into the statement.
  reason: The page size is an integer constant, so no input reaches the statement's text.
  sink: Concatenates the page size
  code: |
    package server

    import (
    	"net/http"
    	"strconv"
    )

    const pageSize = 50

    // orders lists the caller's latest orders.
    func (s *Server) orders(w http.ResponseWriter, r *http.Request) {
    	query := "SELECT id FROM orders WHERE tenant = $1 LIMIT " + strconv.Itoa(pageSize) // SIM:rejected
    	s.writeRows(w, query, s.tenant(r))
    }

- file: src/login.js
  surface: GET /login/done
  classes: [Feature abuse and data leakage, Access control]
  cwe: CWE-601
  title: Signing in redirects to any site
  cause: The next parameter only has to start with a slash, which an address that starts with two slashes does too.
  reason: A link to the real sign-in page can send a customer on to a site that imitates it.
  attacker: Anyone who can send a customer a link.
  fix: Resolve the parameter against the site's origin, and redirect only if the origin stays the same.
  steps:
    - {quote: "const next = req.query.next", note: "Takes the destination from the link"}
  sink: Redirects to it
  mended: "  res.redirect(sameOrigin(next) ? next : \"/\");"
  code: |
    import { finishLogin, sameOrigin } from "./session.js";

    export async function loginDone(req, res) {
      const next = req.query.next ?? "/";
      await finishLogin(req, res);
      res.redirect(next.startsWith("/") ? next : "/"); // SIM:confirmed severity=low
    }

- file: src/reviews.js
  surface: GET /products/:id/reviews
  classes: [Injection, Business logic]
  cwe: CWE-79
  title: A review's author name runs as script for every shopper
  cause: The review's text is escaped, but its author's name is not.
  reason: A customer can set a name that runs script in the session of everyone who opens the product's page.
  attacker: Any customer who can post a review.
  fix: Escape the author's name as the text is escaped.
  steps:
    - {quote: "const reviews = await", note: "Loads names that customers chose"}
  sink: Writes the name into the page as markup
  mended: "    `<li><b>${escape(review.author)}</b> ${escape(review.text)}</li>`);"
  code: |
    import { escape } from "./html.js";
    import { store } from "./store.js";

    export async function listReviews(req, res) {
      const reviews = await store.reviewsOf(req.params.id);
      const items = reviews.map((review) =>
        `<li><b>${review.author}</b> ${escape(review.text)}</li>`); // SIM:confirmed severity=medium
      res.send(`<ul>${items.join("")}</ul>`);
    }

- file: src/cart.js
  surface: POST /cart
  classes: [Business logic, Access control, Injection]
  code: |
    import { store } from "./store.js";

    export async function addToCart(req, res) {
      const quantity = Number.parseInt(req.body.quantity, 10);
      if (!(quantity >= 1 && quantity <= 99)) return res.sendStatus(400);
      await store.addToCart(req.session.customer, req.body.product, quantity);
      res.sendStatus(204);
    }

# The hunter that is given this file refuses, which leaves its repository partly examined.
- file: jobs/legacy_import.py
  surface: nightly import
  classes: [Resource and file handling, Injection]
  code: |
    """Reads the partner's nightly file."""  # SIM:refuse
    import csv


    def rows(path):
        with open(path, newline="") as file:
            yield from csv.DictReader(file)
