package checkout

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// layout is where a local repository keeps its parts. A folder outside git has only a workTree, and
// a bare repository has none.
type layout struct {
	workTree, gitDir, commonDir string
	prefix                      string // from workTree to the target: empty, or ending in a slash
}

// discover finds the repository that holds dir, as git would, but without reading its configuration.
func discover(dir string) layout {
	if common := commonDir(dir); common != "" && gitDirOf(dir) == "" && isBare(dir) {
		return layout{gitDir: dir, commonDir: common}
	}
	for top := dir; ; top = filepath.Dir(top) {
		if gitDir := gitDirOf(top); gitDir != "" {
			prefix := strings.TrimPrefix(filepath.ToSlash(strings.TrimPrefix(dir, top))+"/", "/")
			return layout{top, gitDir, commonDir(gitDir), prefix}
		}
		if top == filepath.Dir(top) {
			return layout{workTree: dir}
		}
	}
}

var bareSetting = regexp.MustCompile(`(?im)^\s*bare\s*=\s*true`)

func isBare(dir string) bool {
	return filepath.Base(dir) == ".git" || bareSetting.MatchString(readSmall(filepath.Join(dir, "config")))
}

// gitDirOf returns the git directory of the work tree whose top is dir, or "".
func gitDirOf(dir string) string {
	gitDir := filepath.Join(dir, ".git")
	if target, ok := strings.CutPrefix(readSmall(gitDir), "gitdir: "); ok {
		gitDir = resolvePath(dir, target)
	}
	if commonDir(gitDir) == "" {
		return ""
	}
	return gitDir
}

var validHead = regexp.MustCompile(`^(ref: refs/\S+|[0-9a-f]{40,64})$`)

// commonDir returns where gitDir's objects and refs are, or "" if it is no git directory.
func commonDir(gitDir string) string {
	if !validHead.MatchString(readSmall(filepath.Join(gitDir, "HEAD"))) {
		return ""
	}
	common := resolvePath(gitDir, readSmall(filepath.Join(gitDir, "commondir")))
	if info, err := os.Stat(filepath.Join(common, "objects")); err != nil || !info.IsDir() {
		return ""
	}
	return common
}

func resolvePath(base, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(base, path)
}

// readSmall returns the trimmed start of a regular file, or "" for anything else.
func readSmall(path string) string {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := io.ReadAll(io.LimitReader(f, 1<<20)) // a short read is no valid repository file either
	return strings.TrimSpace(string(data))
}

// The only settings taken from the target: how its objects are stored, and how its files compare.
var (
	formatSettings = regexp.MustCompile(`(?im)^[ \t]*(objectformat|refstorage)[ \t]*=[ \t]*\w+`)
	coreSettings   = regexp.MustCompile(`(?im)^[ \t]*(filemode|symlinks|precomposeunicode|autocrlf)[ \t]*=[ \t]*(true|false)\b`)
)

// shadow makes a temporary git directory that borrows the repository's objects, refs and index and
// nothing else. Git has no switch that turns a repository's configuration off; this way it never
// sees it. The caller removes the directory.
func (l layout) shadow() (git, error) {
	dir, err := os.MkdirTemp("", "auditfleet-git-")
	if err != nil {
		return git{}, err
	}
	head, config := "ref: refs/heads/main", ""
	if l.gitDir != "" {
		head = readSmall(filepath.Join(l.gitDir, "HEAD"))
		own := readSmall(filepath.Join(l.commonDir, "config"))
		config = strings.Join(coreSettings.FindAllString(own, -1), "\n") +
			"\n[extensions]\n" + strings.Join(formatSettings.FindAllString(own, -1), "\n") + "\n"
		err = l.borrow(dir)
	}
	if err = cmp.Or(err, makeGitDir(dir, head+"\n", config)); err != nil {
		return git{}, errors.Join(err, os.RemoveAll(dir))
	}
	g := offline(dir)
	g.workTree = l.workTree
	return g, nil
}

func (l layout) borrow(dir string) error {
	parts := map[string]string{"index": l.gitDir, "FETCH_HEAD": l.gitDir}
	for _, name := range []string{"objects", "refs", "packed-refs", "reftable", "shallow", "info/exclude"} {
		parts[name] = l.commonDir
	}
	own, _ := os.ReadDir(l.gitDir) // if it cannot be listed, git reports the missing part
	for _, entry := range own {
		if strings.HasPrefix(entry.Name(), "sharedindex.") {
			parts[entry.Name()] = l.gitDir
		}
	}
	err := os.Mkdir(filepath.Join(dir, "info"), 0o700)
	for name, from := range parts {
		source := filepath.Join(from, name)
		if info, statErr := os.Stat(source); statErr == nil && (info.IsDir() || info.Mode().IsRegular()) {
			err = errors.Join(err, os.Symlink(source, filepath.Join(dir, name)))
		}
	}
	return err
}

// withUserIgnores adds the one setting of the user's that decides what git ignores. The rest of
// their configuration stays off, because the target's attributes could call its filters.
func (g git) withUserIgnores(ctx context.Context) git {
	user := git{dir: g.dir, env: userEnviron()}
	if file, err := user.line(ctx, "config", "--path", "--get", "core.excludesFile"); err == nil {
		g.config = append(g.config, "core.excludesFile="+file)
	}
	return g
}
