package sandbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// versionArgs makes each known toolchain print its version.
var versionArgs = map[string]string{
	"go": "version", "python3": "--version", "node": "--version", "gcc": "-dumpfullversion", "g++": "-dumpfullversion",
	"clang": "-dumpversion", "make": "--version", "java": "-version", "javac": "-version", "ruby": "--version",
	"php": "--version", "perl": "--version", "rustc": "--version", "cargo": "--version", "dotnet": "--version",
	"git": "--version", "sqlite3": "--version", "curl": "--version",
}

var versionNumber = regexp.MustCompile(`\d+(\.\d+)+`)

// Toolchains lists, sorted, the toolchains that work in every repository's
// sandbox, each as "name version". The first call runs them.
func (h *Host) Toolchains(ctx context.Context) []string {
	found, _ := h.toolchains(ctx, "") // none is known to work if the sandbox does not
	return slices.Clone(found)
}

func (h *Host) toolchains(ctx context.Context, repo string) ([]string, error) {
	if !h.status.Ready {
		return nil, ErrUnavailable
	}
	return shared(ctx, h, h.versions, h.mountsKey(repo), func(ctx context.Context) ([]string, error) {
		var script strings.Builder
		for _, name := range slices.Sorted(maps.Keys(versionArgs)) {
			fmt.Fprintf(&script, "v=$(%s %s 2>&1) && printf '%%s %%.200s\\n' %[1]s \"$(echo $v)\"\n", name, versionArgs[name])
		}
		output, err := h.inquire(ctx, repo, script.String())
		var found []string
		for line := range strings.Lines(output) {
			if name, text, _ := strings.Cut(line, " "); versionArgs[name] != "" {
				found = append(found, strings.TrimSpace(name+" "+versionNumber.FindString(text)))
			}
		}
		return found, err
	})
}

// pythonPackages lists what the system's Python can import, which saves agents a turn of probing.
func (h *Host) pythonPackages(ctx context.Context, repo string) []string {
	names, _ := shared(ctx, h, h.versions, h.mountsKey(repo)+"python", func(ctx context.Context) ([]string, error) {
		output, err := h.inquire(ctx, repo,
			`python3 -c 'import importlib.metadata as m; print(*sorted({d.name.lower()+"=="+d.version for d in m.distributions()})[:150])' 2>/dev/null`)
		return strings.Fields(output), err
	})
	return names // without the list, agents can still look
}

// inquire runs a script of our own with the repository's mounts, and returns its output.
func (h *Host) inquire(ctx context.Context, repo, script string) (string, error) {
	s, err := h.open(emptySource(repo), Limits{}.withDefaults())
	if err != nil {
		return "", err
	}
	defer s.Close()
	result, err := s.Run(ctx, Command{Script: script})
	return result.Output, err
}

// emptySource is for our own commands, which must see no target's code.
func emptySource(repo string) Source {
	return Source{Repo: repo, Extract: func(string) error { return nil }}
}

// mountsKey is the same for repositories that have the same mounts.
func (h *Host) mountsKey(repo string) string { return digest(h.mountsFor(repo)) }

func digest[T any](value T) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", value))
	return fmt.Sprintf("%x", sum[:8])
}

// Capabilities names, sorted, the toolchains and mounts that repo's commands
// have. It runs nothing, and is empty without a sandbox.
func (h *Host) Capabilities(repo string) []string {
	if !h.status.Ready {
		return nil
	}
	names := []string{"sh"}
	for name := range versionArgs {
		if systemProgram(name) != "" {
			names = append(names, name)
		}
	}
	for _, m := range h.mountsFor(repo) {
		names = append(names, "mount:"+m.location())
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Describe tells an agent what its commands will find. The text depends only
// on the configuration, the toolchains and the arguments.
func (h *Host) Describe(ctx context.Context, repo string, bundles []Bundle) string {
	if !h.status.Ready {
		return fmt.Sprintf("This worker has no sandbox (missing: %s), so no command can be run.\n", h.status.Missing)
	}
	var b strings.Builder
	l := h.config.Limits
	fmt.Fprintf(&b, "Scripts run under %s in %s, a writable view of the source. Add files there if you need to, but a check that writes, "+
		"moves, touches or changes the mode of an existing one proves nothing. Your files go to %s (also HOME and TMPDIR). "+
		"Both last for this task; processes end with each command. The only network is a private loopback, and nothing can be installed.\n",
		h.tools.shell, srcDir, scratchDir)
	fmt.Fprintf(&b, "Limits: %d s, %d s of CPU, %d MB of memory, %d processes and threads, %d MB of disk, %d MB a file, %d bytes of output.\n",
		l.TimeSeconds, l.CPUSeconds, l.MemoryMB, l.Processes, l.DiskMB, l.FileSizeMB, l.OutputBytes)
	found, err := h.toolchains(ctx, repo)
	switch {
	case err != nil:
		b.WriteString("Toolchains: unknown; try `command -v NAME`.\n")
	case len(found) == 0:
		b.WriteString("Toolchains: none.\n")
	default:
		fmt.Fprintf(&b, "Toolchains: %s.\n", strings.Join(found, ", "))
	}
	if packages := h.pythonPackages(ctx, repo); len(packages) > 0 {
		fmt.Fprintf(&b, "Python has these packages: %s.\n", strings.Join(packages, " "))
	}
	if goVersion(found) != "" {
		b.WriteString("For Go, copy a new _test.go file into the package and use `go test -run`. A go.mod directly in /scratch is ignored: use a subfolder.\n")
	}
	describeDependencies(&b, h.mountsFor(repo), bundles)
	return b.String()
}

func describeDependencies(b *strings.Builder, mounts []Mount, bundles []Bundle) {
	if len(mounts)+len(bundles) == 0 {
		b.WriteString("No dependencies are provided beyond the source and what comes with the toolchains.\n")
	}
	for _, m := range mounts {
		fmt.Fprintf(b, "Read-only mount %s", m.location())
		if len(m.Env) > 0 {
			fmt.Fprintf(b, " (sets %s)", strings.Join(slices.Sorted(maps.Keys(m.Env)), ", "))
		}
		if m.Description != "" {
			fmt.Fprintf(b, ": %s", m.Description)
		}
		b.WriteString("\n")
	}
	for _, bundle := range sortedBundles(bundles) {
		fmt.Fprintf(b, "The dependencies of %q are installed, read-only: beside it, or through PYTHONPATH or GOMODCACHE.\n", bundle.Lockfile)
	}
}
