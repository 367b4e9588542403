package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	namespaceRemedy = "Let the worker create user namespaces and mount in them: on a host, user.max_user_namespaces above 0 and no AppArmor " +
		"restriction on them; in a container, seccomp and AppArmor profiles that allow it, and an unmasked /proc. See docs/sandbox.md."
	controlRemedy = "Use Linux 5.14 or later, with bubblewrap, util-linux and coreutils from the distribution. See docs/sandbox.md."
)

var probeLimits = Limits{TimeSeconds: 30, OutputBytes: 1024, DiskMB: 2, FileSizeMB: 1, Processes: 32, MemoryMB: 256, CPUSeconds: 20}

// insideProbes are shell conditions that are true where a control holds. $1 is
// the worker's cache folder, and $2 its network namespace.
var insideProbes = []struct{ name, condition string }{
	{"files", `[ ! -e "$1" ] && [ ! -e /etc/shadow ] && [ ! -w / ] && [ ! -w /usr ] && [ ! -w /dev ] && [ ! -w /proc/sys/kernel/hostname ]`},
	{"descriptors", `[ "$(echo /proc/1/fd/*)" = "/proc/1/fd/0 /proc/1/fd/1 /proc/1/fd/2" ]`},
	{"network", `ns=$(readlink /proc/self/ns/net) && [ "$ns" != "$2" ]`},
	{"privileges", `[ "$(grep -cE '^(CapEff:.0+|NoNewPrivs:.1|Seccomp:.2)$' /proc/self/status)" = 3 ] && ! unshare -U true`},
	{"process limit", `[ "$(limit processes)" = 32 ] && ! prlimit --nproc=1 timeout 9 true`},
	{"cpu limit", `[ "$(limit 'cpu time')" = 20 ]`},
	{"file size limit", `! head -c 1048577 /dev/zero >/scratch/a && [ -s /scratch/a ]`},
	{"disk limit", `! head -c 1048576 /dev/zero >/src/b && [ -s /src/b ] && rm /scratch/a /src/b`},
}

// probe tries each control on a source of its own, under low limits.
func (h *Host) probe(ctx context.Context) {
	s, err := h.open(Source{ID: "\x00probe", Extract: func(dir string) error {
		return os.WriteFile(filepath.Join(dir, "probe"), nil, 0o644)
	}}, probeLimits)
	var result Result
	if err == nil {
		defer s.Close()
		result, err = s.Run(ctx, h.probeCommand())
	}
	if !h.record("user namespaces", err, namespaceRemedy) {
		return
	}
	expect := func(name string, held bool, err error) {
		if err == nil && !held {
			err = errors.New("the probe showed that it does not hold")
		}
		h.record(name, err, controlRemedy)
	}
	for _, p := range insideProbes {
		expect(p.name, strings.Contains(result.Output, "held: "+p.name+"\n"), nil)
	}
	expect("output limit", result.Truncated, nil)

	environ, err := s.ReadFile("environ", 1<<20)
	expect("environment", onlyOurs(string(environ), environment(h.mountsFor(""))), err)

	changed, err := s.Changed()
	info, statErr := os.Stat(filepath.Join(s.trees[0].dir, "probe"))
	expect("source view", slices.Equal(changed, []string{"probe"}) && statErr == nil && info.Size() == 0, err)

	result, err = s.Run(ctx, Command{Script: "exec sleep 9", Timeout: time.Millisecond})
	expect("time limit", result.Stopped == StoppedTime, err)

	tight := probeLimits
	tight.MemoryMB = 1
	result, err = s.run(ctx, Command{Script: "dd if=/dev/zero bs=2048k count=1 | sleep 9"}, tight)
	expect("memory limit", result.Stopped == StoppedMemory, err)
}

func (h *Host) probeCommand() Command {
	network, _ := os.Readlink("/proc/self/ns/net") // without /proc no space can be made at all
	script := `PATH=` + systemPath + `
read -r dir </scratch/dir; read -r ns </scratch/ns; set -- "$dir" "$ns"
limit() { while read -r line; do case $line in "Max $1"*) set -- ${line#"Max $1"}; echo "$1"; return;; esac; done </proc/self/limits; }
echo changed >probe
cat /proc/[0-9]*/environ >/scratch/environ
`
	for _, p := range insideProbes {
		script += fmt.Sprintf("{ %s; } 2>/dev/null && echo 'held: %s'\n", p.condition, p.name)
	}
	return Command{Script: script + "printf %2000s", Files: []File{{"dir", h.cache.dir + "\n"}, {"ns", network + "\n"}}}
}

// onlyOurs reports whether environ, read from /proc, has no variable but those
// that we set and those that a shell adds.
func onlyOurs(environ string, ours map[string]string) bool {
	for entry := range strings.SplitSeq(strings.TrimSuffix(environ, "\x00"), "\x00") {
		name, _, _ := strings.Cut(entry, "=")
		if _, ok := ours[name]; !ok && !slices.Contains([]string{"PWD", "OLDPWD", "SHLVL", "_"}, name) {
			return false
		}
	}
	return true
}
