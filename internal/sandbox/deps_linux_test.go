package sandbox

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestMounts(t *testing.T) {
	tool := folder(t, map[string]string{"bin/tool": "echo $GREETING"})
	must(t, os.Chmod(tool+"/bin/tool", 0o755))
	modules := folder(t, map[string]string{"pad.js": "padded"})
	must(t, os.Chmod(modules, 0o777))
	outside := folder(t, nil)
	h := readyHost(t, Config{Mounts: []Mount{
		{Source: tool, Target: "/opt/tool", Path: []string{"bin"}, Env: map[string]string{"GREETING": "hi"}, Description: "a tool"},
		{Source: modules, Target: "web/node_modules", Repos: []string{"Acme/*"}},
		{Source: modules, Target: "vendor"},
		{Source: modules, Target: "out/node_modules"},
	}})
	src := source(map[string]string{"web/app.js": "", "vendor/own": "own", "out": "-> " + outside})
	s := open(t, h, src)
	wantOutput(t, s, "tool; cat web/node_modules/pad.js vendor/*", "hi\npaddedown")
	if changed, err := s.Changed(); err != nil || changed != nil {
		t.Errorf("mounting changed %q, %v", changed, err)
	}
	wantFailure(t, s, "touch /opt/tool/x", "touch web/node_modules/x", "rmdir web/node_modules", "ls out/node_modules")
	src.Repo = "other/shop"
	wantOutput(t, open(t, h, src), "ls web", "app.js")

	const name = "mount:/src/web/node_modules"
	if !slices.Contains(h.Capabilities("acme/shop"), name) || slices.Contains(h.Capabilities("other/shop"), name) {
		t.Errorf("capabilities %q and %q", h.Capabilities("acme/shop"), h.Capabilities("other/shop"))
	}
	if text := h.Describe(t.Context(), "other/shop", nil); !strings.Contains(text, "/opt/tool (sets GREETING): a tool") || strings.Contains(text, "web/") {
		t.Error(text)
	}
}

func TestUnsafeMountsAreRefused(t *testing.T) {
	base := folder(t, map[string]string{"users/me/.cache/f": "", "srv/data/db/f": "", "ok/f": "", "root": "-> /"})
	t.Setenv("HOME", base+"/users/me")
	validate := func(m Mount) error {
		if m.Target == "" {
			m.Target = "/opt/x"
		}
		return Config{Mounts: []Mount{m}, Private: []string{base + "/srv/data"}}.Validate()
	}
	must(t, validate(Mount{Source: base + "/users/me/.cache"}))
	ok := base + "/ok"
	for _, m := range []Mount{
		{Source: "/"}, {Source: base + "/root"}, {Source: "/etc"}, {Source: "/proc/self"}, {Source: "ok"}, {Source: base + "/absent"},
		{Source: base + "/users"}, {Source: base + "/users/me/"}, {Source: base + "/srv"}, {Source: base + "/srv/data/db"},
		{Source: ok, Target: "/"}, {Source: ok, Target: "/src/x"}, {Source: ok, Target: "../x"}, {Source: ok, Target: "/usr/absent"},
		{Source: ok, Env: map[string]string{"PATH": "x"}}, {Source: ok, Repos: []string{"["}},
	} {
		if validate(m) == nil {
			t.Errorf("%+v was accepted", m)
		}
	}
	h := New(t.Context(), Config{Mounts: []Mount{{Source: "/"}}})
	if h.Status().Missing != "configuration" {
		t.Errorf("got %+v", h.Status())
	}
	must(t, h.Close())
}

// file's content is its name.
func file(name string) tar.Header {
	return tar.Header{Name: name, Size: int64(len(name)), Mode: 0o4755}
}

func link(kind byte, name, target string) tar.Header {
	return tar.Header{Typeflag: kind, Name: name, Linkname: target}
}

func archive(t *testing.T, headers ...tar.Header) []byte {
	var b bytes.Buffer
	zipped := gzip.NewWriter(&b)
	w := tar.NewWriter(zipped)
	for _, h := range headers {
		must(t, w.WriteHeader(&h))
		if h.Size > 0 {
			_, err := io.WriteString(w, h.Name)
			must(t, err)
		}
	}
	_ = w.Close() // fails for an entry that only claims to be large
	must(t, zipped.Close())
	return b.Bytes()
}

func TestBundles(t *testing.T) {
	data := archive(t, link(tar.TypeDir, "./", ""), file("./node_modules/a/f"), link(tar.TypeSymlink, "node_modules/.bin/a", "../a/f"),
		link(tar.TypeLink, "node_modules/b", "./node_modules/a/f"), file("site-packages/m.py"), file("gomodcache/g"),
		file(".venv/lib/python3.11/site-packages/v.py"), link(tar.TypeSymlink, ".venv/bin/python", "/opt/ci/python3"))
	must(t, CheckBundle(bytes.NewReader(data)))
	opened := 0
	src := source(map[string]string{"web/lock": ""})
	src.Bundles = []Bundle{{Key: "k", Lockfile: "web/lock", Open: func(context.Context) (io.ReadCloser, error) {
		opened++
		return io.NopCloser(bytes.NewReader(data)), nil
	}}}
	h := readyHost(t, Config{})
	for range 2 {
		s := open(t, h, src)
		wantOutput(t, s, "cat web/node_modules/{.bin/a,b}; echo; stat -c %A web/node_modules/b | tr -cd sx; echo; ls $GOMODCACHE; IFS=:; for d in $PYTHONPATH; do ls $d; done",
			"./node_modules/a/f./node_modules/a/f\nxxx\ng\nv.py\nm.py")
		wantFailure(t, s, "echo >web/node_modules/b", "touch $GOMODCACHE/x")
	}
	if text := h.Describe(t.Context(), "", src.Bundles); opened != 1 || !strings.Contains(text, "web/lock") {
		t.Errorf("opened %d times; %s", opened, text)
	}
}

func TestBadBundlesAreRefused(t *testing.T) {
	good := file("vendor/f")
	whole := archive(t, good)
	for reason, data := range map[string][]byte{
		"not a tar.gz":          []byte("PK, a zip file"),
		"damaged":               whole[:len(whole)-4],
		"top level":             archive(t, file("app/node_modules/f")),
		`"../f": a path`:        archive(t, good, file("../f")),
		`"/f": a path`:          archive(t, good, file("/f")),
		`"/etc" leaves`:         archive(t, good, link(tar.TypeSymlink, "vendor/l", "/etc")),
		`"../../x" leaves`:      archive(t, good, link(tar.TypeSymlink, "vendor/l", "../../x")),
		"is used as a folder":   archive(t, good, link(tar.TypeSymlink, "vendor/l", ".."), file("vendor/l/f")),
		"given twice":           archive(t, good, good),
		"hard link":             archive(t, good, link(tar.TypeLink, "vendor/l", "/etc/passwd")),
		"only files":            archive(t, good, link(tar.TypeFifo, "vendor/p", "")),
		"may unpack to at most": archive(t, tar.Header{Name: "vendor/big", Size: maxBundleBytes + 1}),
	} {
		b := Bundle{Open: func(context.Context) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }}
		for _, err := range []error{CheckBundle(bytes.NewReader(data)), b.unpack(t.Context(), t.TempDir())} {
			if err == nil || !strings.Contains(err.Error(), reason) {
				t.Errorf("want %q, got %v", reason, err)
			}
		}
	}
}
