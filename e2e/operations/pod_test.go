package operations_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/e2e/testbed"
)

// secrets holds the keys of each Secret.
type secrets map[string]map[string]string

// pod is a process with the arguments, variables, volumes, user and read-only root of a rendered
// Deployment. This machine's /usr and /etc stand in for the image, and the test for tini.
type pod struct {
	*testbed.Process
	t         testing.TB
	container gjson.Result
}

// startPod returns once every probe passes. Sockets appear in /sockets.
func startPod(b *testbed.Bed, objects map[string]gjson.Result, component string, known secrets, sockets ...string) *pod {
	spec := objects["Deployment/auditfleet-"+component].Get("spec.template.spec")
	p := &pod{t: b.T, container: spec.Get("containers.0")}
	args := []string{"--ro-bind", "/usr", "/usr", "--ro-bind", "/etc", "/etc", "--dev", "/dev", "--bind", "/proc", "/proc", "--dir", "/sys",
		"--perms", "0755", "--dir", "/image", "--ro-bind", testbed.Binary(b.T, component), "/image/" + component, "--chdir", "/"}
	b.Write(b.Dir, map[string]string{"passwd": fmt.Sprintf("auditfleet:x:%s:0::/tmp/home:/bin/sh\n%s", spec.Get("securityContext.runAsUser").Raw, readText(b.T, "/etc/passwd"))})
	args = append(args, "--ro-bind", b.Path("passwd"), "/etc/passwd", "--perms", "0755", "--dir", "/sockets")
	for _, socket := range sockets {
		args = append(args, "--bind", socket, "/sockets/"+filepath.Base(socket))
	}
	for _, dir := range []string{"/bin", "/sbin", "/lib", "/lib64"} {
		args = append(args, "--symlink", "usr"+dir, dir)
	}
	for _, mount := range p.container.Get("volumeMounts").Array() {
		bind, path := "--bind", mount.Get("mountPath").String()
		if mount.Get("readOnly").Bool() {
			bind = "--ro-bind"
		}
		volume := spec.Get(fmt.Sprintf("volumes.#(name==%q)", mount.Get("name")))
		args = append(args, "--perms", "0755", "--dir", path, bind, makeVolume(b, volume, objects, known), path)
	}
	args = append(args, "--remount-ro", "/", "--")
	if user := spec.Get("securityContext"); os.Getuid() == 0 {
		args = append(args, "setpriv", "--reuid="+user.Get("runAsUser").Raw, "--regid="+user.Get("runAsGroup").Raw, "--clear-groups", "--bounding-set=-all", "--inh-caps=-all", "--")
	}
	for _, word := range slices.Concat(p.container.Get("command").Array()[len([]string{"tini", "--"}):], p.container.Get("args").Array()) {
		args = append(args, word.String())
	}
	inside := *b
	inside.Env = p.environment(known)
	p.Process = inside.Exec("bwrap", args...)
	b.T.Cleanup(func() {
		if p.signal(syscall.SIGKILL); b.T.Failed() {
			b.T.Logf("%s:\n%s", component, p.Stderr())
		}
	})
	for _, probe := range []string{"startupProbe", "livenessProbe", "readinessProbe"} {
		request := p.container.Get(probe + ".httpGet")
		whileRunning(b.T, p.Process, "the "+probe+" passes", func() bool {
			status, _ := get(p.url(request.Get("port").String()) + request.Get("path").String())
			return status == http.StatusOK
		})
	}
	return p
}

func makeVolume(b *testbed.Bed, volume gjson.Result, objects map[string]gjson.Result, known secrets) string {
	dir := b.T.TempDir()
	check(b.T, os.Chmod(dir, 0o777))
	b.Write(dir, known[volume.Get("secret.secretName").String()])
	for name, text := range objects["ConfigMap/"+volume.Get("configMap.name").String()].Get("data").Map() {
		check(b.T, os.WriteFile(filepath.Join(dir, name), []byte(text.String()), 0o644))
	}
	return dir
}

func (p *pod) environment(known secrets) []string {
	env := []string{"PATH=/image:/usr/local/bin:/usr/bin"}
	for _, name := range p.container.Get("envFrom.#.secretRef.name").Array() {
		for key, value := range known[name.String()] {
			env = append(env, key+"="+value)
		}
	}
	for _, variable := range p.container.Get("env").Array() {
		value := variable.Get("value").String()
		if ref := variable.Get("valueFrom.secretKeyRef"); ref.Exists() {
			value = known[ref.Get("name").String()][ref.Get("key").String()]
		}
		env = append(env, variable.Get("name").String()+"="+value)
	}
	return env
}

func (p *pod) url(port string) string {
	return "http://127.0.0.1:" + p.container.Get(fmt.Sprintf("ports.#(name==%q).containerPort", port)).Raw
}

// signal goes to bubblewrap's child, since bubblewrap passes none on.
func (p *pod) signal(signal syscall.Signal) {
	select {
	case <-p.Done():
		return
	default:
	}
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", p.Cmd.Process.Pid))
	if pid, err := strconv.Atoi(strings.TrimSpace(string(children))); err == nil {
		_ = syscall.Kill(pid, signal)
	}
}

// drain stops it as a kubelet does.
func (p *pod) drain() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	p.Wait().Expect(0)
}
