package config

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/scan/rules"
)

var (
	orgName = regexp.MustCompile(`^[\w-]+$`)
	// userInURL fits a user or password before a host. An SSH login alone is no secret.
	userInURL = regexp.MustCompile(`^(?i:https?://[^/]*@|[a-z+]+://[^/]*:[^/]*@|[^/@]*:[^/@]*@)`)
)

// HoldsCredential reports whether a git URL has a token, a password or a query in it.
func HoldsCredential(target string) bool {
	return IsRemote(target) && (userInURL.MatchString(target) || strings.Contains(target, "?"))
}

func count(conditions ...bool) (n int) {
	for _, c := range conditions {
		if c {
			n++
		}
	}
	return n
}

func (l *loader) checkSource(key string, s Source, f *Fleet) {
	switch {
	case count(s.GitHub != nil, s.GitLab != nil, s.Git != nil, s.CSV != nil) != 1:
		l.fail(key, "an entry has exactly one of github, gitlab, git and csv: start each with a hyphen")
	case s.GitHub != nil:
		l.checkHost(key+".github", s.GitHub.Host, f)
		l.checkGitHub(key+".github", s.GitHub)
	case s.GitLab != nil:
		l.checkHost(key+".gitlab", s.GitLab.Host, f)
		if strings.Trim(s.GitLab.Group, "/") == "" || strings.ContainsAny(s.GitLab.Group, ": ") {
			l.fail(key+".gitlab.group", "expected the group's path, such as acme/platform")
		}
	case s.Git != nil:
		l.checkGit(key+".git", s.Git, f)
	default:
		l.required(key+".csv.file", s.CSV.File)
	}
}

func (l *loader) checkHost(key string, h Host, f *Fleet) {
	l.secureURL(key+".url", h.URL)
	l.globs(key+".include", h.Include)
	l.globs(key+".exclude", h.Exclude)
	l.team(key+".team", h.Team, f)
}

func (l *loader) checkGitHub(key string, g *GitHub) {
	if !orgName.MatchString(g.Org) {
		l.fail(key+".org", "expected the organisation's name, such as acme")
	}
	if g.App == nil {
		return
	}
	if g.TokenEnv != "" {
		l.fail(key, "has both token_env and app: keep one")
	}
	if g.App.ID <= 0 || g.App.InstallationID <= 0 || g.App.PrivateKeyFile == "" {
		l.fail(key+".app", "needs id, installation_id and private_key_file")
	}
}

func (l *loader) checkGit(key string, g *Git, f *Fleet) {
	l.required(key+".url", g.URL)
	l.team(key+".team", g.Team, f)
	l.branch(key+".branch", g.Branch)
	switch {
	case HoldsCredential(g.URL):
		l.fail(key+".url", "the URL holds a user, a password or a query: use username and token_env")
	case g.TokenEnv != "":
		l.secureURL(key+".url", g.URL)
	case g.Username != "":
		l.fail(key+".username", "needs token_env")
	}
}

func (l *loader) checkNotification(key string, n Notification, f *Fleet) {
	l.allOf(key+".events", "event", n.Events, EventKinds)
	l.allOf(key+".teams", "team", n.Teams, f.TeamNames())
	switch w := n.Webhook; {
	case count(w != nil, n.Slack != nil) != 1:
		l.fail(key, "an entry has exactly one of webhook and slack")
	case w == nil:
		l.required(key+".slack.url_env", n.Slack.URLEnv)
	case count(w.URL != "", w.URLEnv != "") != 1:
		l.fail(key+".webhook", "needs exactly one of url and url_env")
	default:
		l.webURL(key+".webhook.url", w.URL)
		l.required(key+".webhook.secret_env", w.SecretEnv)
	}
}

// checkService leaves the sandbox's mounts alone: they lie on the workers, which check them.
func (l *loader) checkService(f *Fleet) {
	if len(f.Rules.Files)+len(f.Rules.Disable)+len(f.Rules.Allow) > 0 {
		if _, err := rules.Load(f.Rules); err != nil {
			l.fail("rules", "%v", err)
		}
	}
	limits := f.Sandbox
	limits.Mounts = nil
	if err := limits.Validate(); err != nil {
		l.fail("sandbox", "%v", err)
	}
	for i, m := range f.Sandbox.Mounts {
		l.required(index("sandbox.mounts", i)+".source", m.Source)
		l.globs(index("sandbox.mounts", i)+".repos", m.Repos)
	}
	l.webURL("advisories.url", f.Advisories.URL)
	if r := f.Advisories.Refresh; r != 0 && r < time.Minute {
		l.fail("advisories.refresh", "must be 1m or more")
	}
	l.webURL("public_url", f.PublicURL)
	l.positive("worker.slots", int64(f.Worker.Slots))
	l.positive("worker.drain", int64(f.Worker.Drain))
	if f.Worker.LeaseTimeout < time.Second {
		l.fail("worker.lease_timeout", "must be 1s or more")
	}
	if o := f.OIDC; o != nil {
		l.required("oidc.issuer", o.Issuer)
		l.secureURL("oidc.issuer", o.Issuer)
		l.required("oidc.client_id", o.ClientID)
		if f.PublicURL == "" {
			l.fail("oidc", "needs public_url, which the provider sends people back to")
		}
	}
}

// checkStores refuses a store that is half set up, which would silently be embedded.
func (l *loader) checkStores(f *Fleet) {
	if t := f.Temporal; t != (Fleet{}).Temporal {
		if host, port, err := net.SplitHostPort(t.Address); err != nil || host == "" || port == "" || strings.Contains(t.Address, "/") {
			l.fail("temporal.address", "expected host:port, such as temporal.example.com:7233")
		}
	}
	if f.NATS != (Fleet{}).NATS {
		l.required("nats.url", f.NATS.URL)
	}
	if strings.Contains(f.NATS.URL, "@") {
		l.fail("nats.url", "the URL holds a user or a secret: use user with password_env, or token_env")
	}
	if s := f.S3; s.WorkloadIdentity || cmp.Or(s.Endpoint, s.Bucket, s.Prefix, s.Region, s.AccessKeyEnv, s.SecretKeyEnv, s.CAFile) != "" {
		l.required("s3.endpoint", s.Endpoint)
		l.webURL("s3.endpoint", s.Endpoint)
		l.required("s3.bucket", s.Bucket)
	}
	if f.Database.URL != "" {
		l.checkDatabase(f.Database)
	}
}

func (l *loader) checkDatabase(d Database) {
	u, err := url.Parse(d.URL)
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" {
		l.fail("database.url", "expected a URL that starts with postgres://")
		return
	}
	if _, has := u.User.Password(); has || u.Query().Has("password") || u.Query().Has("sslpassword") {
		l.fail("database.url", "the URL holds a password: put the URL in a variable, and give its name as url_env")
	}
	if d.URLEnv != "" {
		l.fail("database", "has both url and url_env: keep one")
	}
}
