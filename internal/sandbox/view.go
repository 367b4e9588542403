package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Paths as a command sees them.
const (
	srcDir     = "/src"
	scratchDir = "/scratch"
	goCacheDir = "/gocache"
	depsDir    = "/deps"
	scriptFile = "/run/script"
	systemPath = "/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
)

var systemDirs = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"}

// systemFiles are the parts of /etc that toolchains need. None holds a secret.
var systemFiles = []string{
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/ld-musl-*.path", "/etc/protocols", "/etc/services",
	"/etc/java-*/security", "/etc/java-*/jvm-*.cfg", "/etc/java-*/logging.properties", "/etc/php/*/mods-available", "/etc/php/*/cli/conf.d",
}

// etcFiles stand in for the host's, so that user and host names resolve.
var etcFiles = map[string]string{
	"passwd": "sandbox:x:1000:1000::/scratch:/bin/sh\n",
	"group":  "sandbox:x:1000:\n",
	"hosts":  "127.0.0.1 localhost sandbox\n::1 localhost\n",
}

func inSystemDir(p string) bool {
	return slices.ContainsFunc(systemDirs, func(dir string) bool { return p != dir && within(p, dir) })
}

// systemView returns bubblewrap's arguments for the system's toolchains.
// A private folder that lies among them is covered with an empty one.
func systemView(private []string) []string {
	var args []string
	for _, dir := range systemDirs {
		if target, err := os.Readlink(dir); err == nil {
			args = append(args, "--symlink", target, dir)
		} else {
			args = append(args, "--ro-bind-try", dir, dir)
		}
	}
	for _, pattern := range systemFiles {
		names, _ := filepath.Glob(pattern) // the patterns are well formed
		for _, name := range names {
			args = append(args, "--ro-bind-try", name, name)
		}
	}
	hidden := []string{"/usr/local/etc", "/usr/etc"}
	for _, dir := range private {
		hidden = append(hidden, realPath(dir))
	}
	slices.Sort(hidden) // a folder comes before those inside it
	var covered []string
	for _, dir := range hidden {
		info, err := os.Lstat(dir)
		if err == nil && info.IsDir() && inSystemDir(dir) && !slices.ContainsFunc(covered, func(c string) bool { return within(dir, c) }) {
			covered = append(covered, dir)
			args = append(args, "--tmpfs", dir, "--remount-ro", dir)
		}
	}
	return args
}

// environment returns all of a command's variables.
func environment(mounts []Mount) map[string]string {
	env := map[string]string{
		"HOME": scratchDir, "TMPDIR": scratchDir, "USER": "sandbox", "LANG": "C.UTF-8", "TZ": "UTC", "NO_COLOR": "1",
		"GOCACHE": goCacheDir, "GOFLAGS": "-buildvcs=false -vet=off", "GOPROXY": "off", "GOSUMDB": "off", "GOTOOLCHAIN": "local",
		"GOMAXPROCS":              "4", // keeps a build within the process limit on a large host
		"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1",
		"CARGO_NET_OFFLINE": "true", "npm_config_offline": "true", "PIP_NO_INDEX": "1",
	}
	var path, pythonPath []string
	for _, m := range slices.Backward(mounts) { // the first mount wins
		maps.Copy(env, m.Env)
	}
	for _, m := range mounts {
		for _, dir := range m.Path {
			path = append(path, below(m.location(), dir))
		}
		if dirs := m.Env["PYTHONPATH"]; dirs != "" {
			pythonPath = append(pythonPath, dirs)
		}
	}
	env["PATH"] = strings.Join(append(path, systemPath), ":")
	if pythonPath != nil {
		env["PYTHONPATH"] = strings.Join(pythonPath, ":")
	}
	return env
}

// bwrapArgs returns the options for one command of a session. extra holds the
// session's mounts and variables. Every mount point is one that commands
// cannot alter, so no link of theirs is followed while the sandbox is built.
func (h *Host) bwrapArgs(extra []string) []string {
	args := strings.Fields(`--unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts --unshare-cgroup-try
		--uid 1000 --gid 1000 --cap-drop ALL --hostname sandbox --as-pid-1 --die-with-parent --new-session --clearenv
		--info-fd 5 --seccomp 6 --perms 0444 --file 7 ` + scriptFile + ` --proc /proc --dev /dev --chdir /`)
	if h.tools.disableUserns {
		args = append(args, "--disable-userns")
	}
	args = append(args, h.view...)
	for name := range etcFiles {
		args = append(args, "--ro-bind", stage+"/etc/"+name, "/etc/"+name)
	}
	for _, dir := range []string{srcDir, scratchDir, goCacheDir, "/tmp", "/dev/shm"} {
		args = append(args, "--bind", stage+dir, dir)
	}
	// The root and /dev are tmpfs without a cap, and a writable /proc would
	// give access to the memory of process 1.
	return slices.Concat(args, extra, strings.Fields("--remount-ro /proc --remount-ro /dev --remount-ro /"))
}
