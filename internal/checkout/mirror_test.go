package checkout

import (
	"errors"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestLocate(t *testing.T) {
	for target, want := range map[string]Location{
		"https://me@host.test/org/repo.git/": {"https://host.test/org/repo.git", "org/repo", true},
		"git@host.test:org/repo.git":         {"git@host.test:org/repo.git", "org/repo", true},
		"ssh://git@host.test:22/a/b/c":       {"ssh://git@host.test:22/a/b/c", "a/b/c", true},
	} {
		got, err := Locate(target)
		must(t, err)
		equal(t, target, got, want)
	}
	const word = "hunter"
	for _, target := range []string{"https://u:" + word + "@host.test/r", "https://u:" + word + "/x@host.test/r", "u:" + word + "@host.test:r", "https://host.test/r?t=" + word, "ext::true", "ftp://host.test/r"} {
		if _, err := Locate(target); err == nil || strings.Contains(err.Error(), word) {
			t.Errorf("%s: %v", target, err)
		}
	}
}

func TestMirrorOverHTTP(t *testing.T) {
	r := newRepo(t)
	first := r.commit("a.go", "a")
	r.git("tag", "-am", "v1", "v1")
	program, err := exec.LookPath("git")
	must(t, err)
	backend := &cgi.Handler{Path: program, Root: "/repo", Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + r.dir, "GIT_HTTP_EXPORT_ALL=1"}}
	credential := &Credential{"bot", "open $sesame'"}
	var connections atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if _, password, _ := req.BasicAuth(); password != credential.Password {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if req.Method == http.MethodGet {
			connections.Add(1)
		}
		backend.ServeHTTP(w, req)
	}))
	defer server.Close()
	home := repo{t, t.TempDir()}
	t.Setenv("GIT_CONFIG_GLOBAL", home.path("config"))
	t.Setenv("no_proxy", "127.0.0.1")
	req := Request{Target: server.URL + "/repo/.git", MirrorDir: t.TempDir()}

	for _, req.Credential = range []*Credential{nil, {"bot", "mistaken"}} {
		if _, err := Take(t.Context(), req); !errors.Is(err, ErrUnreachable) || strings.Contains(err.Error(), "mistaken") {
			t.Errorf("with %v: %v", req.Credential, err)
		}
	}
	req.Credential = credential
	var group errgroup.Group
	for range 3 {
		group.Go(func() error { _, err := Take(t.Context(), req); return err })
	}
	must(t, group.Wait())
	equal(t, "three listings and one fetch", connections.Load(), 4)

	second := r.commit("b.go", "b")
	r.git("update-ref", "refs/pull/7/head", second)
	for ref, want := range map[string]string{"": second, "v1": first, "refs/pull/7/head": second, first: first, first[:9]: first, "main~1": first} {
		req.Ref = ref
		equal(t, ref, take(t, req).Commit, want)
	}
	if out, err := exec.Command("grep", "-rl", "sesame", req.MirrorDir).Output(); exitCode(err) != 1 {
		t.Errorf("the password is in %s (%v)", out, err)
	}

	home.write("store", "http://bot:open%20%24sesame%27@"+server.Listener.Addr().String()+"\n", "config", "[credential]\nhelper = store --file "+home.path("store")+"\n")
	equal(t, "with the user's helper", take(t, Request{Target: req.Target}).Commit, second)
}
