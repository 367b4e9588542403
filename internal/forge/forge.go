package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/auditfleet/auditfleet/internal/checkout"
	"github.com/auditfleet/auditfleet/internal/config"
)

const (
	pageSize = 100 // the most that either host gives
	// maxPages stops a host whose pages never end, at 200,000 repositories.
	maxPages = 2000
	// hostsAtOnce keeps one host's rate limit from delaying the other sources.
	hostsAtOnce    = 4
	requestTimeout = time.Minute
)

// Forges lists the configured sources. It is safe for concurrent use.
type Forges struct {
	sources []source
	byKey   map[string]source
}

type source struct {
	key string
	// home is the URL of its organisation, group or repository.
	home string
	// host is nil for a git or CSV source.
	host *config.Host
	list func(context.Context) ([]Repo, error)
	// credential is nil for a source that has none.
	credential func(context.Context) (*checkout.Credential, error)
}

// Listing is what one source holds.
type Listing struct {
	// Source is a key that stays the same while the source's address does.
	Source string
	Repos  []Repo
	// Err means that Repos is incomplete. Those in it are right, but one that is
	// absent may still exist: keep what was known of the source.
	Err error
}

// New reads the sources' credentials, and fails if one is missing. It calls no host.
func New(cfg *config.Fleet, getenv func(string) string) (*Forges, error) {
	f := &Forges{byKey: map[string]source{}}
	uses := map[string]int{}
	for i, c := range cfg.Sources {
		s, err := newSource(c, cfg, getenv)
		if err != nil {
			return nil, fmt.Errorf("sources[%d]: %w", i, err)
		}
		if uses[s.key]++; uses[s.key] > 1 { // one organisation, listed again with other filters
			s.key += fmt.Sprintf("#%d", uses[s.key])
		}
		f.sources, f.byKey[s.key] = append(f.sources, s), s
	}
	return f, nil
}

func newSource(c config.Source, cfg *config.Fleet, getenv func(string) string) (source, error) {
	switch {
	case c.GitHub != nil:
		return gitHubSource(c.GitHub, cfg, getenv)
	case c.GitLab != nil:
		return gitLabSource(c.GitLab, getenv)
	case c.Git != nil:
		return gitSource(c.Git, getenv)
	}
	return source{key: "csv:" + c.CSV.File, list: func(context.Context) ([]Repo, error) { return ReadCSV(c.CSV.File) }}, nil
}

// home is the URL of a GitHub organisation or a GitLab group.
func home(c config.Source) string {
	if c.GitHub != nil {
		return c.GitHub.URL + "/" + c.GitHub.Org
	}
	return c.GitLab.URL + "/" + c.GitLab.Group
}

func hostSource(kind Kind, c config.Source) source {
	return source{key: string(kind) + ":" + strings.ToLower(normalize(home(c))), home: home(c), host: c.Host()}
}

func gitSource(c *config.Git, getenv func(string) string) (source, error) {
	r, err := plainRepo(c.URL)
	if err != nil {
		return source{}, err
	}
	if c.Name != "" {
		r.Name = c.Name
	}
	r.Team, r.Branch = c.Team, c.Branch
	s := source{key: "git:" + r.ID, home: c.URL, list: func(context.Context) ([]Repo, error) { return []Repo{r}, nil }}
	_, err = s.useToken(getenv, c.TokenEnv, c.Username)
	return s, err
}

// useToken makes the token in a variable the source's credential, if one is named.
func (s *source) useToken(getenv func(string) string, variable, username string) (string, error) {
	if variable == "" {
		return "", nil
	}
	token, err := config.Secret(getenv, variable)
	s.credential = func(context.Context) (*checkout.Credential, error) {
		return &checkout.Credential{Username: username, Password: token}, nil
	}
	return token, err
}

// List returns one listing for each source, in the file's order. It waits out
// a host's rate limit, which can take an hour; end ctx to stop it sooner.
func (f *Forges) List(ctx context.Context) []Listing {
	listings := make([]Listing, len(f.sources))
	var group errgroup.Group
	group.SetLimit(hostsAtOnce)
	for i, s := range f.sources {
		group.Go(func() error {
			listings[i] = s.listing(ctx)
			return nil
		})
	}
	_ = group.Wait() // each failure is in its listing
	return listings
}

// ErrNotAsked is the error of a host's listing in ListLocal.
var ErrNotAsked = errors.New("the host has not been asked yet")

// ListLocal is List without the network: it reads only the git and CSV sources.
func (f *Forges) ListLocal(ctx context.Context) []Listing {
	listings := make([]Listing, len(f.sources))
	for i, s := range f.sources {
		if listings[i] = (Listing{Source: s.key, Err: ErrNotAsked}); s.host == nil {
			listings[i] = s.listing(ctx)
		}
	}
	return listings
}

func (s source) listing(ctx context.Context) Listing {
	repos, err := s.list(ctx)
	if err != nil {
		err = fmt.Errorf("the listing of %s is incomplete: %w", s.key, err)
	}
	if s.host != nil {
		repos = slices.DeleteFunc(repos, func(r Repo) bool { return !passes(r, s.host) })
	}
	for i := range repos {
		repos[i].Source = s.key
		if s.host != nil {
			repos[i].Team = s.host.Team
		}
	}
	return Listing{Source: s.key, Repos: repos, Err: err}
}

func passes(r Repo, h *config.Host) bool {
	return (h.Archived || !r.Archived) && (h.Forks || !r.Fork) &&
		(len(h.Topics) == 0 || overlap(h.Topics, r.Topics)) &&
		(len(h.Include) == 0 || h.Include.Match(r.Name)) && !h.Exclude.Match(r.Name)
}

// Credential returns what fetches the repository, or nil if nothing is
// configured. Ask before each fetch, because an App's token expires. A git or
// CSV entry without one gets that of a source whose organisation or group holds it.
func (f *Forges) Credential(ctx context.Context, r Repo) (*checkout.Credential, error) {
	if s := f.byKey[r.Source]; s.credential != nil {
		if !sameOrigin(s.home, r.CloneURL) {
			return nil, fmt.Errorf("%s is not fetched from the host of %s, so it gets no credential: set the source's url to the address that the host calls itself", r.Name, s.key)
		}
		return s.credential(ctx)
	}
	for _, s := range f.sources {
		if s.host != nil && s.credential != nil && within(r.CloneURL, s.home) {
			return s.credential(ctx)
		}
	}
	return nil, nil
}

// sameOrigin reports whether two URLs have one scheme, host and port.
func sameOrigin(a, b string) bool {
	origin := func(address string) string {
		u, err := url.Parse(address)
		if err != nil || u.Host == "" {
			return ""
		}
		return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), ":"+usualPorts[u.Scheme])
	}
	return origin(a) != "" && origin(a) == origin(b)
}

// within reports whether a URL lies below that of an organisation or group.
func within(address, home string) bool {
	return sameOrigin(address, home) && strings.HasPrefix(strings.ToLower(normalize(address)), strings.ToLower(normalize(home))+"/")
}

// newHTTPClient follows no redirect to another host, which would be sent the token.
func newHTTPClient(transport http.RoundTripper) *http.Client {
	const maxRedirects = 5
	return &http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: func(req *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects || !sameOrigin(req.URL.String(), via[0].URL.String()) {
			return http.ErrUseLastResponse // both clients report the status, and neither retries it
		}
		return nil
	}}
}

// eachPage calls fetch, from page 1, until it returns no next page.
func eachPage(fetch func(page int) (next int, err error)) error {
	for page := 1; page <= maxPages; {
		next, err := fetch(page)
		switch {
		case err != nil:
			return fmt.Errorf("page %d: %w", page, err)
		case next == 0:
			return nil
		case next != page+1:
			return fmt.Errorf("the host goes from page %d to page %d", page, next)
		}
		page = next
	}
	return fmt.Errorf("the host has more than %d pages", maxPages)
}
