// Package forgetest has stand-ins for GitHub Enterprise and GitLab, on loopback.
//
// Each serves the listing API, with paging and scripted faults, and real git
// over HTTP. Both want a credential for everything.
package forgetest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// Repo is a repository on a stand-in.
type Repo struct {
	ID int64
	// Name is its full path, such as acme/pay-api.
	Name string
	// Branch is the default branch, and main if empty.
	Branch string
	Topics []string
	// Teams can write to it and Readers only read: GitHub slugs, or GitLab group paths.
	Teams, Readers []string
	Archived, Fork bool
	// Dir is a git repository to serve at its clone URL. Without one a fetch gets 404.
	Dir string
}

// Fault is a way in which a page of repositories can fail.
type Fault int

// The faults.
const (
	// Denied is a 403, which no retry mends.
	Denied Fault = iota + 1
	// Unavailable is a 503.
	Unavailable
	// RateLimit is the primary limit, which resets in a second.
	RateLimit
	// SecondaryLimit asks for a second's wait.
	SecondaryLimit
)

// Server is a running stand-in. It stops when the test ends.
type Server struct {
	// URL goes into the source's url.
	URL string
	// Token goes into the variable that the source's token_env names.
	Token string

	t      testing.TB
	gitLab bool

	mu       sync.Mutex
	repos    []Repo
	faults   map[int][]Fault
	tokens   []string
	requests int
}

func start(t testing.TB, gitLab bool, repos []Repo) (*Server, *http.ServeMux) {
	s := &Server{Token: rand.Text(), t: t, gitLab: gitLab, repos: repos, faults: map[int][]Fault{}}
	s.tokens = []string{s.Token}
	mux := http.NewServeMux()
	mux.HandleFunc("/", s.serveGit)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s, mux
}

// SetRepos replaces the repositories. Keep an ID and change the Name to rename one.
func (s *Server) SetRepos(repos ...Repo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.repos = repos
}

// Fail makes the next requests for a page of repositories fail, one for each fault. Pages count from 1.
func (s *Server) Fail(page int, faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[page] = append(s.faults[page], faults...)
}

// Requests counts the calls to the listing API so far.
func (s *Server) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

func (s *Server) accepts(r *http.Request) bool {
	_, token, ok := r.BasicAuth()
	if !ok {
		_, token, _ = strings.Cut(r.Header.Get("Authorization"), " ")
		token += r.Header.Get("Private-Token")
	}
	return slices.Contains(s.tokens, token)
}

// api serves one page of what list returns. The lock is held while list runs.
func api[T any](s *Server, fail func(http.ResponseWriter, Fault), list func(*http.Request) []T) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests++
		page, size := number(r, "page", 1), min(100, number(r, "per_page", 20))
		if !s.accepts(r) {
			reply(w, http.StatusUnauthorized, object{"message": "Bad credentials"})
			return
		}
		if faults := s.faults[page]; len(faults) > 0 && fail != nil {
			s.faults[page] = faults[1:]
			fail(w, faults[0])
			return
		}
		items := list(r)
		if page*size < len(items) {
			w.Header().Set("X-Next-Page", strconv.Itoa(page+1))
			w.Header().Set("Link", fmt.Sprintf(`<%s%s?page=%d&per_page=%d>; rel="next"`, s.URL, r.URL.EscapedPath(), page+1, size))
		}
		reply(w, http.StatusOK, append([]T{}, items[min(len(items), (page-1)*size):min(len(items), page*size)]...))
	}
}

func number(r *http.Request, name string, usual int) int {
	if n, err := strconv.Atoi(r.FormValue(name)); err == nil && n > 0 {
		return n
	}
	return usual
}

type object = map[string]any

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}

func (s *Server) serveGit(w http.ResponseWriter, r *http.Request) {
	name, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), ".git/")
	s.mu.Lock()
	accepted, repos := s.accepts(r), s.repos
	s.mu.Unlock()
	i := slices.IndexFunc(repos, func(repo Repo) bool { return repo.Name == name && repo.Dir != "" })
	git, err := exec.LookPath("git")
	switch {
	case err != nil:
		s.t.Error(err)
	case !accepted:
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
	case i < 0:
		http.NotFound(w, r)
	default:
		r.URL.Path = "/" + rest
		backend := cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + repos[i].Dir, "GIT_HTTP_EXPORT_ALL=1"}}
		backend.ServeHTTP(w, r)
	}
}
