package checkout

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
)

// safeConfig overrides whatever configuration applies.
var safeConfig = []string{
	"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "core.untrackedCache=false",
	"submodule.recurse=false", "gc.autoDetach=false", "maintenance.autoDetach=false",
}

// git runs commands in a git directory that this package made.
type git struct {
	dir      string
	workTree string
	config   []string
	env      []string
	hide     string // a password to keep out of errors
}

// offline returns a git that reads no configuration but dir's own and can reach no remote.
func offline(dir string) git {
	return git{dir: dir, env: append(environ(func(name string) bool { return strings.HasPrefix(name, "GIT_") }),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_ALLOW_PROTOCOL=none", "GIT_OPTIONAL_LOCKS=0")}
}

func environ(drop func(name string) bool) []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return drop(name)
	})
}

// makeGitDir lays out an empty repository, which is faster than git init and uses no template.
// Of objects and refs, it makes only what dir lacks.
func makeGitDir(dir, head, config string) error {
	return errors.Join(
		os.MkdirAll(filepath.Join(dir, "objects"), 0o700),
		os.MkdirAll(filepath.Join(dir, "refs"), 0o700),
		os.WriteFile(filepath.Join(dir, "config"), []byte("[core]\nrepositoryformatversion = 1\n"+config), 0o600),
		os.WriteFile(filepath.Join(dir, "HEAD"), []byte(head), 0o600),
	)
}

// stream runs git and hands its output to read, stopping git if read fails.
func (g git) stream(ctx context.Context, stdin io.Reader, read func(*bufio.Reader) error, args ...string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	options := []string{"--no-replace-objects", "--git-dir=" + g.dir}
	if g.workTree != "" {
		options = append(options, "--work-tree="+g.workTree)
	}
	for _, setting := range slices.Concat(safeConfig, g.config) {
		options = append(options, "-c", setting)
	}
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	if cmd.Dir = g.workTree; cmd.Dir == "" {
		cmd.Dir = g.dir
	}
	var stderr tail
	cmd.Env, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = slices.Concat(g.env, []string{"LC_ALL=C"}), stdin, &stderr, time.Second
	detach(cmd)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("run git, which must be installed (2.32 or later): %w", err)
	}
	readErr := read(bufio.NewReaderSize(stdout, 64<<10))
	if readErr != nil && !errors.Is(readErr, io.ErrUnexpectedEOF) {
		cancel()
		_ = cmd.Wait() // killed just now
		return readErr
	}
	// ErrWaitDelay means that git succeeded and a shared SSH connection kept its pipe.
	if err := cmd.Wait(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("git %s: %s (%w)", args[0], stderr.message(g.hide), err)
	}
	return readErr
}

// records calls visit for each of git's output records, without its separator.
func (g git) records(ctx context.Context, separator byte, visit func(string) error, args ...string) error {
	return g.stream(ctx, nil, func(r *bufio.Reader) error {
		for {
			record, err := r.ReadString(separator)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err == nil {
				err = visit(record[:len(record)-1])
			}
			if err != nil {
				return err
			}
		}
	}, args...)
}

// line returns the last line that git prints.
func (g git) line(ctx context.Context, args ...string) (last string, err error) {
	err = g.records(ctx, '\n', func(line string) error { last = line; return nil }, args...)
	return last, err
}

// commit returns the commit that rev names, or "" if there is none.
func (g git) commit(ctx context.Context, rev string) (string, error) {
	id, err := g.line(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", rev+"^{commit}")
	if exitCode(err) == 1 || strings.HasPrefix(id, "^") {
		return "", nil
	}
	return id, err
}

func (g git) badRef(format, ref string) error {
	remedy := "check the name, and fetch it if it exists only on the remote"
	if _, err := os.Stat(filepath.Join(g.dir, "shallow")); err == nil {
		remedy = "this clone is shallow, so run `git fetch --unshallow` and fetch that branch " +
			"(fetch-depth: 0 in GitHub Actions, GIT_DEPTH: 0 in GitLab CI)"
	}
	return fmt.Errorf("%w: %s: %s", ErrBadRef, fmt.Sprintf(format, ref), remedy)
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return 0
}

// tail keeps the last whole lines written to it, since a remote may print without end.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	const keep = 2048
	if t.data = append(t.data, p...); len(t.data) > keep {
		_, t.data, _ = bytes.Cut(t.data[len(t.data)-keep:], []byte("\n"))
	}
	return len(p), nil
}

// message is one printable line.
func (t *tail) message(hide string) string {
	text := string(t.data)
	if hide != "" {
		text = strings.ReplaceAll(text, hide, "***")
	}
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}
