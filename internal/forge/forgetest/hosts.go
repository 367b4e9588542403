package forgetest

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// GitHub starts a stand-in for GitHub Enterprise. An App's installation tokens
// are issued so near their end that each use must ask for another.
func GitHub(t testing.TB, repos ...Repo) *Server {
	s, mux := start(t, false, repos)
	mux.Handle("GET /api/v3/orgs/{org}/repos", api(s, gitHubFault, s.gitHubRepos))
	mux.Handle("GET /api/v3/orgs/{org}/teams/{team}/repos", api(s, nil, s.gitHubRepos))
	mux.Handle("GET /api/v3/orgs/{org}/teams", api(s, nil, s.gitHubTeams))
	mux.HandleFunc("POST /api/v3/app/installations/{id}/access_tokens", s.issueToken)
	return s
}

// GitLab starts a stand-in for a self-managed GitLab.
func GitLab(t testing.TB, repos ...Repo) *Server {
	s, mux := start(t, true, repos)
	mux.Handle("GET /api/v4/groups/{group}/projects", api(s, gitLabFault, s.gitLabProjects))
	return s
}

func (s *Server) gitHubRepos(r *http.Request) (found []object) {
	team := r.PathValue("team")
	for _, repo := range s.repos {
		writes := slices.Contains(repo.Teams, team)
		if path.Dir(repo.Name) == r.PathValue("org") && (team == "" || writes || slices.Contains(repo.Readers, team)) {
			found = append(found, object{
				"id": repo.ID, "full_name": repo.Name, "default_branch": cmp.Or(repo.Branch, "main"),
				"html_url": s.URL + "/" + repo.Name, "clone_url": s.URL + "/" + repo.Name + ".git",
				"topics": repo.Topics, "archived": repo.Archived, "fork": repo.Fork,
				"permissions": object{"pull": true, "push": writes},
			})
		}
	}
	return found
}

func (s *Server) gitHubTeams(r *http.Request) (found []object) {
	var slugs []string
	for _, repo := range s.repos {
		if path.Dir(repo.Name) == r.PathValue("org") {
			slugs = append(append(slugs, repo.Teams...), repo.Readers...)
		}
	}
	slices.Sort(slugs)
	for _, slug := range slices.Compact(slugs) {
		found = append(found, object{"slug": slug})
	}
	return found
}

// issueToken wants something shaped like a JWT. It does not check the signature.
func (s *Server) issueToken(w http.ResponseWriter, r *http.Request) {
	if strings.Count(r.Header.Get("Authorization"), ".") != 2 {
		reply(w, http.StatusUnauthorized, object{"message": "A JSON web token could not be decoded"})
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	token := rand.Text()
	s.tokens = append(s.tokens, token)
	reply(w, http.StatusCreated, object{"token": token, "expires_at": time.Now().Add(30 * time.Second)})
}

// AppKey writes a new private key for a GitHub App, and returns its path.
func AppKey(t testing.TB) string {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "app.pem")
	block := &pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}
	if err := os.WriteFile(file, pem.EncodeToMemory(block), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func nextSecond() string { return strconv.FormatInt(time.Now().Unix()+1, 10) }

func gitHubFault(w http.ResponseWriter, f Fault) {
	status, body := http.StatusForbidden, object{"message": "Forbidden"}
	switch f {
	case Unavailable:
		status = http.StatusServiceUnavailable
	case RateLimit:
		w.Header().Set("X-RateLimit-Limit", "5000")
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.Header().Set("X-RateLimit-Reset", nextSecond())
	case SecondaryLimit:
		w.Header().Set("Retry-After", "1")
		body["documentation_url"] = "https://docs.github.com/rest/overview/rate-limits-for-the-rest-api#about-secondary-rate-limits"
	}
	reply(w, status, body)
}

func (s *Server) gitLabProjects(r *http.Request) (found []object) {
	group, deep := r.PathValue("group"), r.FormValue("include_subgroups") == "true"
	for _, repo := range s.repos {
		if path.Dir(repo.Name) == group || deep && strings.HasPrefix(repo.Name, group+"/") {
			found = append(found, s.project(repo))
		}
	}
	return found
}

func (s *Server) project(repo Repo) object {
	const reporter, developer = 20, 30
	var shares []object
	for _, g := range repo.Teams {
		shares = append(shares, object{"group_full_path": g, "group_access_level": developer})
	}
	for _, g := range repo.Readers {
		shares = append(shares, object{"group_full_path": g, "group_access_level": reporter})
	}
	project := object{
		"id": repo.ID, "path_with_namespace": repo.Name, "default_branch": cmp.Or(repo.Branch, "main"),
		"web_url": s.URL + "/" + repo.Name, "http_url_to_repo": s.URL + "/" + repo.Name + ".git",
		"topics": repo.Topics, "archived": repo.Archived, "shared_with_groups": shares,
	}
	if repo.Fork {
		project["forked_from_project"] = object{"id": 1}
	}
	return project
}

func gitLabFault(w http.ResponseWriter, f Fault) {
	status := map[Fault]int{Denied: http.StatusForbidden, Unavailable: http.StatusServiceUnavailable}[f]
	if status == 0 {
		status = http.StatusTooManyRequests
		w.Header().Set("RateLimit-Reset", nextSecond())
	}
	reply(w, status, object{"message": http.StatusText(status)})
}

// Push returns the webhook that this host would post to url for a push to ref,
// such as refs/heads/main. It can be sent, or handed to a handler.
func (s *Server) Push(url, secret string, repo Repo, ref, commit string) *http.Request {
	s.t.Helper()
	payload := object{"ref": ref, "after": commit, "repository": object{"id": repo.ID, "html_url": s.URL + "/" + repo.Name}}
	if s.gitLab {
		payload["repository"], payload["project"] = object{"name": path.Base(repo.Name)}, s.project(repo)
	}
	body, err := json.Marshal(payload)
	if err != nil {
		s.t.Fatal(err)
	}
	r, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	r.Header.Set("Content-Type", "application/json")
	if s.gitLab {
		r.Header.Set("X-Gitlab-Event", "Push Hook")
		r.Header.Set("X-Gitlab-Token", secret)
		r.Header.Set("Idempotency-Key", rand.Text())
		return r
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	r.Header.Set("X-GitHub-Event", "push")
	r.Header.Set("X-GitHub-Delivery", rand.Text())
	r.Header.Set("X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	return r
}
