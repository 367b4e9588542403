package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/snapshot"
)

const (
	// maxFile has room for a source and a rule for each of 10,000 repositories.
	maxFile = 8 << 20
	// maxErrors is a screenful. More are mostly the same mistake again.
	maxErrors = 20
)

// Load reads the file, then the variables that override it, and checks the
// result. An empty path gives the defaults and the variables. A fault in
// either is an *Error. Load reads no secret and no file that the
// configuration names, except rule files.
func Load(path string, getenv func(string) string) (*Fleet, error) {
	f := defaults()
	l := &loader{file: path, lines: map[string]int{}, variables: map[string]string{}}
	if path != "" {
		text, err := ReadText(path)
		if err != nil {
			return nil, fmt.Errorf("read the configuration: %w", err)
		}
		if f.Path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
		l.decode(text, f)
		f.resolvePaths()
	}
	l.readEnvironment(f, getenv)
	if len(l.faults) == 0 { // or the checks would trip over what was left unread
		l.check(f)
	}
	if len(l.faults) > 0 {
		return nil, l.err()
	}
	f.fillDefaults()
	return f, nil
}

// ReadText reads a file of up to 8 MiB that an operator wrote, and returns it
// as UTF-8 with LF. It may have a byte order mark, which UTF-16 must have.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFile {
		return "", &Error{File: path, Cause: fmt.Sprintf("the file is larger than %d MiB", maxFile>>20)}
	}
	text := strings.ReplaceAll(snapshot.ToText(string(data)), "\r", "\n")
	if i := strings.IndexAny(text, "\x00\uFFFD"); i >= 0 {
		return "", &Error{File: path, Line: 1 + strings.Count(text[:i], "\n"), Cause: "this is not UTF-8 text: save the file as UTF-8"}
	}
	return text, nil
}

// loader remembers where each key came from, so that a fault can point there.
type loader struct {
	file      string
	lines     map[string]int
	variables map[string]string
	faults    []*Error
}

// fail records a fault at key, or at the nearest key above it that was written.
func (l *loader) fail(key, format string, args ...any) {
	if name, ok := l.variables[key]; ok {
		l.faults = append(l.faults, &Error{Key: name, Cause: fmt.Sprintf(format, args...)})
		return
	}
	at := key
	for at != "" && l.lines[at] == 0 {
		at = at[:max(0, strings.LastIndexAny(at, ".["))]
	}
	l.failAt(l.lines[at], key, format, args...)
}

func (l *loader) failAt(line int, key, format string, args ...any) {
	l.faults = append(l.faults, &Error{File: l.file, Line: line, Key: key, Cause: fmt.Sprintf(format, args...)})
}

// given reports whether the file or a variable set key.
func (l *loader) given(key string) bool { return l.lines[key] > 0 || l.variables[key] != "" }

func (l *loader) err() error {
	slices.SortFunc(l.faults, func(a, b *Error) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Cause, b.Cause))
	})
	var errs []error
	for _, e := range l.faults[:min(len(l.faults), maxErrors)] {
		errs = append(errs, e)
	}
	if len(l.faults) > maxErrors {
		errs = append(errs, errors.New("and more"))
	}
	return errors.Join(errs...)
}

// remote fits a URL, and git's host:path. A host has two characters or more, so that C:\src is a path.
var remote = regexp.MustCompile(`^[^/\\]{2,}:`)

// IsRemote reports whether a git target is a URL and not a path.
func IsRemote(target string) bool { return remote.MatchString(target) }

// PathFrom makes a path that was written in file absolute. Either slash separates.
func PathFrom(file, p string) string {
	if p == "" || filepath.IsAbs(p) {
		return p
	}
	return filepath.Join(filepath.Dir(file), strings.ReplaceAll(p, `\`, "/"))
}

func (f *Fleet) resolvePaths() {
	resolve := func(paths ...*string) {
		for _, p := range paths {
			*p = PathFrom(f.Path, *p)
		}
	}
	resolve(&f.Sandbox.Dir, &f.S3.CAFile, &f.Temporal.CAFile, &f.Temporal.CertFile, &f.Temporal.KeyFile,
		&f.NATS.CredentialsFile, &f.NATS.CAFile, &f.NATS.CertFile, &f.NATS.KeyFile)
	for i := range f.Sandbox.Mounts {
		resolve(&f.Sandbox.Mounts[i].Source)
	}
	for i := range f.Rules.Files {
		resolve(&f.Rules.Files[i])
	}
	for name, e := range f.Models {
		resolve(&e.CAFile)
		if e.Identity != nil {
			resolve(&e.Identity.TokenFile)
		}
		f.Models[name] = e
	}
	for _, s := range f.Sources {
		switch {
		case s.GitHub != nil && s.GitHub.App != nil:
			resolve(&s.GitHub.App.PrivateKeyFile)
		case s.Git != nil && !IsRemote(s.Git.URL):
			resolve(&s.Git.URL)
		case s.CSV != nil:
			resolve(&s.CSV.File)
		}
	}
	for _, r := range f.Repos {
		for i, part := range r.Paths {
			r.Paths[i].Path = strings.TrimPrefix(path.Clean(strings.ReplaceAll(part.Path, `\`, "/")), "/")
		}
	}
}
