package checkout

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// mirror is a bare repository that holds what has been asked of one URL.
type mirror struct {
	url           string
	local, online git
	advertised    map[string]string // full ref name to commit
	defaultRef    string
}

func mirrorPath(parent, address string) string {
	return filepath.Join(parent, shortHash(address)+".git")
}

// RemoveMirror deletes what mirrorDir holds of a target, once no fetch is using it.
func RemoveMirror(ctx context.Context, mirrorDir, target string) error {
	location, err := Locate(target)
	dir := mirrorPath(mirrorDir, location.Target)
	if _, missing := os.Stat(dir); err != nil || missing != nil {
		return nil // it was never fetched
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return fmt.Errorf("lock the mirror: %w", err)
	}
	defer lock.Close()
	return os.RemoveAll(dir)
}

func takeRemote(ctx context.Context, address string, req Request) (Result, error) {
	parent := req.MirrorDir
	if parent == "" {
		var err error
		if parent, err = os.MkdirTemp("", "auditfleet-mirror-"); err != nil {
			return Result{}, err
		}
		defer os.RemoveAll(parent)
	}
	dir, err := filepath.Abs(mirrorPath(parent, address))
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return Result{}, fmt.Errorf("make the mirror: %w", err)
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return Result{}, fmt.Errorf("lock the mirror: %w", err)
	}
	defer lock.Close()

	m := &mirror{url: address, local: offline(dir)}
	if m.online, err = online(dir, address, req.Credential); err != nil {
		return Result{}, err
	}
	if err := m.connect(ctx); err != nil {
		return Result{}, err
	}
	head, err := m.resolve(ctx, cmp.Or(req.Ref, "HEAD"))
	if err != nil {
		return Result{}, err
	}
	return revisions{git: m.local, resolve: m.resolve}.take(ctx, req, head, nil)
}

func shortHash(text string) string { return snapshot.HashBytes([]byte(text))[:32] }

// userEnviron keeps the user's git settings, but not those that point at a repository, as they do
// inside a hook, or that print traffic.
func userEnviron() []string {
	kept := []string{"GIT_CONFIG_", "GIT_SSH", "GIT_SSL_", "GIT_PROXY_", "GIT_HTTP_", "GIT_EXEC_PATH"}
	return environ(func(name string) bool {
		return strings.HasPrefix(name, "GIT_") && !slices.ContainsFunc(kept, func(p string) bool { return strings.HasPrefix(name, p) })
	})
}

// credentialHelper answers from the environment. printf is built into the shell, so the password is
// in no process's arguments.
const credentialHelper = `!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$AUDITFLEET_GIT_USERNAME" "$AUDITFLEET_GIT_PASSWORD"; }; f`

// online returns a git that has the user's credential helpers, proxies and SSH, and never prompts.
func online(dir, address string, credential *Credential) (git, error) {
	g := git{
		dir:    dir,
		config: []string{"http.lowSpeedLimit=1", "http.lowSpeedTime=300", "credential.interactive=false"},
		env: append(userEnviron(), "GIT_ALLOW_PROTOCOL="+strings.Join(protocols, ":"),
			"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never"),
	}
	u, err := url.Parse(address)
	if credential == nil || err != nil || !strings.HasPrefix(u.Scheme, "http") {
		return g, nil
	}
	if strings.ContainsAny(credential.Username+credential.Password, "\r\n\x00") {
		return g, fmt.Errorf("%w: the git credential holds a line break; remove it", ErrBadTarget)
	}
	// The helper is bound to this host, so that a redirect to another gets nothing.
	g.config = append(g.config, "credential.helper=", "credential."+u.Scheme+"://"+u.Host+".helper="+credentialHelper)
	g.env = append(g.env, "AUDITFLEET_GIT_USERNAME="+cmp.Or(credential.Username, "git"), "AUDITFLEET_GIT_PASSWORD="+credential.Password)
	g.hide = credential.Password
	return g, nil
}

// connect learns the remote's refs, and makes the mirror's default branch and hash format match.
func (m *mirror) connect(ctx context.Context) error {
	if err := makeGitDir(m.local.dir, "ref: refs/heads/main\n", "bare = true\n"); err != nil {
		return err
	}
	m.advertised = map[string]string{}
	format := "sha1"
	err := m.online.records(ctx, '\n', func(line string) error {
		value, name, _ := strings.Cut(line, "\t")
		if target, ok := strings.CutPrefix(value, "ref: "); !ok {
			m.advertised[strings.TrimSuffix(name, "^{}")] = value // a tag's commit follows the tag
			if len(value) == 64 {
				format = "sha256"
			}
		} else if name == "HEAD" {
			m.defaultRef = target
		}
		return nil
	}, "ls-remote", "--symref", "--", m.url)
	if err != nil {
		return remoteError(err)
	}
	return makeGitDir(m.local.dir, "ref: "+cmp.Or(m.defaultRef, "refs/heads/main")+"\n", "bare = true\n[extensions]\nobjectformat = "+format+"\n")
}

var (
	missingRepository = regexp.MustCompile(`(?i)not found|does not appear to be a git repository|could not be found|not exported|does not exist`)
	fullCommitID      = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
)

func remoteError(err error) error {
	switch {
	case exitCode(err) == 0: // git did not run
		return err
	case missingRepository.MatchString(err.Error()):
		return fmt.Errorf("%w: check the URL, and that the credentials may read it: %w", ErrNotFound, err)
	}
	return fmt.Errorf("%w: check the URL, the network and the git credentials: %w", ErrUnreachable, err)
}

func (m *mirror) resolve(ctx context.Context, ref string) (revision, error) {
	for _, name := range []string{ref, "refs/" + ref, "refs/tags/" + ref, "refs/heads/" + strings.TrimPrefix(ref, "origin/")} {
		if id, ok := m.advertised[name]; ok {
			commit, err := m.update(ctx, name, id)
			if name == "HEAD" {
				name = m.defaultRef
			}
			return revision{commit, branchName(name), name == m.defaultRef}, err
		}
	}
	if ref == "HEAD" {
		return revision{}, fmt.Errorf("%w: the default branch has no commits; push one, or name a branch with --ref", ErrEmpty)
	}
	if fullCommitID.MatchString(ref) {
		if commit, err := m.update(ctx, ref, ref); err == nil { // not every server hands out commits by id
			return revision{commit: commit}, nil
		}
	}
	// An abbreviated id or an expression such as main~2 needs the whole history.
	if err := m.fetch(ctx, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"); err != nil {
		return revision{}, err
	}
	commit, err := m.local.commit(ctx, ref)
	if err != nil || commit == "" {
		return revision{}, m.local.badRef("there is no branch, tag or commit %q", ref)
	}
	return revision{commit: commit}, nil
}

// update fetches source unless the mirror has it at id, and returns its commit.
func (m *mirror) update(ctx context.Context, source, id string) (string, error) {
	// Flat names, because a branch a/b cannot be stored beside a deleted branch a.
	local := "refs/fetched/" + shortHash(source)
	if commit, _ := m.local.commit(ctx, local); commit == id {
		return commit, nil
	}
	_ = os.Remove(filepath.Join(m.local.dir, local+".lock")) // left if a fetch was killed; the mirror is ours now
	if err := m.fetch(ctx, "+"+source+":"+local); err != nil {
		return "", err
	}
	commit, err := m.local.commit(ctx, local)
	if err == nil && commit == "" {
		err = m.local.badRef("%q is not a commit", source)
	}
	return commit, err
}

func (m *mirror) fetch(ctx context.Context, refspecs ...string) error {
	args := []string{"fetch", "--quiet", "--prune", "--no-tags", "--update-shallow", "--no-recurse-submodules", "--no-write-fetch-head", "--", m.url}
	if _, err := m.online.line(ctx, append(args, refspecs...)...); err != nil {
		return remoteError(err)
	}
	return nil
}
