package sweeps_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/notify"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

const (
	hostToken  = "dummy-host-token"
	pushSecret = "dummy-push-secret"
)

// host stands in for a GitHub server whose organisation has one private repository, number 7.
type host struct {
	url string
	// name is the repository's. "" lists none, and "!" makes the listing fail.
	name atomic.Value
}

func (r *rig) host(name string) *host {
	git, err := exec.LookPath("git")
	if err != nil {
		r.t.Fatal(err)
	}
	h, mux := &host{}, http.NewServeMux()
	h.name.Store(name)
	mux.HandleFunc("/api/v3/orgs/acme/repos", func(w http.ResponseWriter, _ *http.Request) {
		repos := []map[string]any{}
		if name := "acme/" + h.name.Load().(string); name == "acme/!" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if name != "acme/" {
			repos = append(repos, map[string]any{"id": 7, "full_name": name, "default_branch": "main", "clone_url": h.url + "/" + name, "html_url": h.url + "/" + name})
		}
		_ = json.NewEncoder(w).Encode(repos)
	})
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + r.Path("repos"), "GIT_HTTP_EXPORT_ALL=1"}}
	mux.HandleFunc("/acme/", func(w http.ResponseWriter, req *http.Request) {
		if _, password, _ := req.BasicAuth(); password != hostToken {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, req)
	})
	server := httptest.NewServer(mux)
	r.t.Cleanup(server.Close)
	h.url, r.Env = server.URL, append(r.Env, "HOST_TOKEN="+hostToken, "PUSH_SECRET="+pushSecret)
	return h
}

// push delivers a webhook, and returns the answer's status.
func (r *rig) push(h *host, secret, branch, commit string) int {
	r.t.Helper()
	body := fmt.Sprintf(`{"ref": "refs/heads/%s", "after": %q, "repository": {"id": 7, "html_url": "%s/acme/%s"}}`, branch, commit, h.url, h.name.Load())
	signature := hmac.New(sha256.New, []byte(secret))
	signature.Write([]byte(body))
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.fleet.URL+"/webhooks/push", strings.NewReader(body))
	if err != nil {
		r.t.Fatal(err)
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "X-Github-Event": {"push"}, "X-Hub-Signature-256": {fmt.Sprintf("sha256=%x", signature.Sum(nil))}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestAHostedRepositoryFromListingToPurge(t *testing.T) {
	t.Parallel()
	r := newRig(t, sim.Options{})
	r.addRepos("pay", 1)
	dir := r.Repo("acme/shop", source("shop", "plain"))
	h := r.host("shop")
	inbox, receivers := r.inbox()
	yaml := fmt.Sprintf("  - github: {org: acme, url: %q, token_env: HOST_TOKEN, webhook_secret_env: PUSH_SECRET}\n", h.url) + receivers +
		"teams: {web: {repos: [acme/shop]}, pay: {repos: [acme/till], quota: {usd: 50}}}\nsweeps: {all: {}}\n"
	r.serve(yaml)
	r.sweep(0, "all")
	id := r.repo("acme/shop").ID

	r.Commit(dir, source("shop", "SIM:confirmed"))
	commit := r.Git(dir, "rev-parse", "HEAD")
	if status := r.push(h, "another-secret", "main", commit); status != http.StatusUnauthorized {
		t.Fatalf("a push with a wrong signature got %d", status)
	}
	r.push(h, pushSecret, "topic", strings.Repeat("a", 40))
	r.push(h, pushSecret, "main", commit)
	testbed.Eventually(t, "the push is audited", func() bool { return r.repo(id).LastCommit == commit })
	if status := r.push(h, pushSecret, "main", commit); status >= 300 || len(call(r, api.ListRuns, fleet.RunQuery{Repo: id}).Items) != 2 {
		t.Errorf("a repeated push got %d, or started a run", status)
	}
	testbed.Eventually(t, "the finding is told", func() bool { return len(inbox.of(notify.NewFinding)) > 0 })
	if told := inbox.of(notify.NewFinding)[0]; told.Count != 1 || told.Team != "web" || !strings.HasSuffix(told.Link, "/findings?repo="+id) || strings.Contains(inbox.text(), "app.py") {
		t.Errorf("notifications: %s", inbox.text())
	}

	r.Write(r.Dir, map[string]string{"fleet.yaml": r.configure(strings.Replace(yaml, "HOST_TOKEN", "UNSET_TOKEN", 1))})
	testbed.Eventually(t, "a reload without its credential is refused", func() bool { return strings.Contains(r.fleet.Stderr(), "reload refused") })

	h.name.Store("!")
	r.admin.Run("repos", "sync").Expect(3, "keeps its 1 last known")
	if s := r.sweep(3, "all"); s.examined() != 2 || s.Problem == "" {
		t.Errorf("with a failed listing the outcomes are %v, and the problem is %q", s.Outcomes, s.Problem)
	}

	if err := os.Rename(dir, r.Path("repos", "acme", "till")); err != nil {
		t.Fatal(err)
	}
	h.name.Store("till")
	calls := r.Sim.Stats().Requests
	r.sweep(0, "all")
	if till := r.repo("acme/till"); till.ID != id || till.Team != "pay" || r.Sim.Stats().Requests != calls || len(inbox.of(notify.NewFinding)) != 1 {
		t.Errorf("after a rename the repository is %+v, and was paid for or announced again", till)
	}
	if left := call(r, api.ListRuns, fleet.RunQuery{Team: "web"}).Items; len(left) > 0 {
		t.Errorf("its former team still sees %d runs", len(left))
	}

	h.name.Store("")
	r.admin.Run("repos", "sync").Expect(0)
	r.admin.Run("repos", "--absent").Expect(0, "acme/till")
	r.admin.Run("audit", "acme/till").Expect(2, "no source")
	r.admin.Run("findings", "--repo", "acme/till").Expect(0, "app.py")
	checkPurge(r, id)
}

// stored returns the files of the data folder's object store whose path holds any of the words.
func (r *rig) stored(words ...string) (paths []string) {
	err := filepath.WalkDir(r.Path("data", "objects"), func(path string, entry os.DirEntry, err error) error {
		for _, word := range words {
			if err == nil && !entry.IsDir() && strings.Contains(path, word) {
				paths = append(paths, path)
			}
		}
		return err
	})
	if err != nil {
		r.t.Fatal(err)
	}
	return paths
}

func checkPurge(r *rig, id string) {
	t, names := r.t, []string{id}
	for _, run := range call(r, api.ListRuns, fleet.RunQuery{Repo: id}).Items {
		names = append(names, run.ID)
	}
	statement, objects := r.admin.Run("quota", "statement").Expect(0).Stdout, len(r.stored(names...))
	r.admin.Run("repos", "purge", id).Expect(2, "--yes")
	r.admin.Run("repos", "purge", id, "--yes").Expect(0, "4 runs")
	mirrors, _ := filepath.Glob(r.Path("data", "mirrors", "*.git"))
	if left := r.stored(names...); objects == 0 || len(left)+len(mirrors) > 0 {
		t.Errorf("of %d objects, the purge left %v, and the mirrors %v", objects, left, mirrors)
	}
	runs, findings := call(r, api.ListRuns, fleet.RunQuery{Repo: id}).Items, r.admin.Run("findings", "--json").Expect(0).Stdout
	if len(runs) > 0 || strings.Contains(findings, id) || r.repo(id).Coverage != catalog.NeverExamined {
		t.Errorf("the purge left %d runs, and %s", len(runs), findings)
	}
	if r.admin.Run("quota", "statement").Expect(0).Stdout != statement {
		t.Error("the purge changed what was spent")
	}
	calls := r.Sim.Stats().Requests
	if r.sweep(0, "all"); r.Sim.Stats().Requests != calls {
		t.Error("the purge took another repository's work")
	}
}
