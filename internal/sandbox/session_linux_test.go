package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestChanged(t *testing.T) {
	h := readyHost(t, Config{})
	src := source(map[string]string{"a": "a", "d/b": "b", "d/e/c": "c", "link": "-> a", "odd\xff/f": "f"})
	for script, want := range map[string]string{
		"cat a d/b; echo >new; mkdir d/e/n; echo >d/e/n/x; mv new d; rm d/new": "",
		"echo x >>a":                        "a",
		"echo x >link":                      "a",
		"cp -p a ~; echo x >a; cp -p ~/a .": "a",
		"ln a hard; echo x >hard; rm hard":  "a",
		"sed -i s/b/x/ d/b":                 "d/b",
		"mv a z; mv z a":                    "a",
		"rm d/e/c":                          "d/e/c",
		"ln -sf d/b link":                   "link",
		"rm a; mkdir a":                     "a",
		"mv d z; mv z d":                    "d/b d/e/c",
		"rm -r d; mkdir -p d/e":             "d/b d/e/c",
		"rm -r d/e; ln -s /scratch d/e":     "d/e/c",
		"echo x >d/b; chmod 0 d":            "d/b d/e/c",
		"rm -r odd*":                        "odd\xff/f",
		`rm -r d; mkdir d; python3 -c 'import os; os.removexattr("d", "user.overlay.opaque")' || true`: "d/b d/e/c",
	} {
		result, changed, err := h.Once(t.Context(), src, Command{Script: "set -e; " + script}, Overrides{})
		if err != nil || result.Exit != 0 || strings.Join(changed, " ") != want {
			t.Errorf("%s: changed %q, want %q (%+v, %v)", script, changed, want, result, err)
		}
	}
	wantOutput(t, open(t, h, src), "cat a d/b d/e/c link", "abca")
}

func TestOverrides(t *testing.T) {
	h := readyHost(t, Config{})
	outside := folder(t, nil)
	src := source(map[string]string{"a": "a", "d/b": "b", "d/c": "c", "out": "-> " + outside})
	o := Overrides{Write: map[string]string{"a": "A", "n/new": "N", "out/x": "X"}, Delete: []string{"d/b"}}
	result, changed, err := h.Once(t.Context(), src, Command{Script: "cat a n/new out/x; ls d; echo >d/b"}, o)
	if err != nil || result.Output != "ANXc\n" || changed != nil {
		t.Errorf("got %+v, changed %q, %v", result, changed, err)
	}
	if names, _ := os.ReadDir(outside); len(names) != 0 {
		t.Error("an override followed a link out of the source")
	}
	_, changed, err = h.Once(t.Context(), src, Command{Script: "echo >a; rm -r n"}, o)
	if err != nil || !slices.Equal(changed, []string{"a", "n/new"}) {
		t.Errorf("changed %q, %v", changed, err)
	}
	for _, bad := range []Overrides{{Write: map[string]string{"../x": ""}}, {Delete: []string{"/a"}}, {Delete: []string{"absent"}}} {
		if _, _, err := h.Once(t.Context(), src, Command{}, bad); !errors.Is(err, ErrInvalid) {
			t.Errorf("%+v: %v", bad, err)
		}
	}
}

func TestScratchFiles(t *testing.T) {
	h := readyHost(t, Config{})
	outside := folder(t, map[string]string{"secret": "hidden"})
	s := open(t, h, source(nil))
	wantOutput(t, s, "cd; d/run; echo more >>d/run; echo kept >/src/new; echo 12345 >plain; echo >one; ln one two; mkfifo pipe; "+
		"ln -s plain near; ln -s d dir; ln -s "+outside+" far; ln -s "+outside+"/secret secret", "ran", File{"d/run", "echo ran\n"})
	wantOutput(t, s, "cat new ~/plain", "kept\n12345")
	wantOutput(t, open(t, h, source(nil)), "find /src /scratch /tmp -mindepth 1", "")

	if data, err := s.ReadFile("/scratch/plain", 6); err != nil || string(data) != "12345\n" {
		t.Errorf("got %q, %v", data, err)
	}
	for _, name := range []string{"plain", "one", "pipe", "near", "dir/run", "far/secret", "secret", "d", "absent", "../etc/passwd", "/etc/passwd", ""} {
		limit := int64(100)
		if name == "plain" {
			limit = 5
		}
		if data, err := s.ReadFile(name, limit); !errors.Is(err, ErrInvalid) {
			t.Errorf("ReadFile(%q) = %q, %v", name, data, err)
		}
	}
	for _, name := range []string{"far/secret", "far/new", "../src.upper/x", "/etc/x", "d", ""} {
		if _, err := s.Run(t.Context(), Command{Files: []File{{name, "x"}}}); !errors.Is(err, ErrInvalid) {
			t.Errorf("writing %q: %v", name, err)
		}
	}
	wantOutput(t, s, "cat ~/pipe ~/secret", "xy", File{"pipe", "x"}, File{"secret", "y"})
	if data, _ := os.ReadFile(outside + "/secret"); string(data) != "hidden" {
		t.Error("a write followed a link out of scratch")
	}
}

func TestSourcesAreLazySharedAndEvicted(t *testing.T) {
	h := readyHost(t, Config{})
	var calls atomic.Int32
	src := Source{ID: "counted", Extract: func(dir string) error {
		if calls.Add(1) == 1 {
			return errors.New("store is down")
		}
		return writeTree(dir, map[string]string{"a": "a"})
	}}
	var sessions []*Session
	for range 300 {
		sessions = append(sessions, open(t, h, src))
	}
	if calls.Load() != 0 {
		t.Fatal("Open extracted the source")
	}
	if _, err := sessions[0].Run(t.Context(), Command{}); err == nil {
		t.Fatal("a failed extraction went unreported")
	}
	var wg sync.WaitGroup
	for _, s := range sessions[:4] {
		wg.Go(func() {
			if got, err := s.Run(t.Context(), Command{Script: "cat a"}); err != nil || got.Output != "a" {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
	wg.Wait()
	for i := range 2 * maxIdleTrees {
		other, err := h.cache.acquire(t.Context(), fmt.Sprint(i), func(string) error { return nil })
		must(t, err)
		must(t, h.cache.release(other))
	}
	wantOutput(t, sessions[4], "cat a", "a")
	if dirs, _ := os.ReadDir(h.cache.dir); calls.Load() != 2 || len(dirs) != maxIdleTrees+1 {
		t.Errorf("%d extractions, %d trees kept", calls.Load(), len(dirs))
	}
}

func TestReplay(t *testing.T) {
	h := readyHost(t, Config{})
	src := source(map[string]string{
		"flawed.sh": `greet() { eval "echo hello $1"; }`,
		"safe.sh":   `greet() { echo "hello $1"; }`,
	})
	const attack = `; greet '$((6*7))'`
	for name, c := range map[string]struct{ script, cited, reason string }{
		"real flaw":          {". ./flawed.sh" + attack, "flawed.sh", ""},
		"safe look-alike":    {". ./safe.sh" + attack, "safe.sh", "did not appear"},
		"echoed":             {". ./safe.sh; echo hello 42", "safe.sh", "also appears"},
		"wrong file cited":   {". ./flawed.sh" + attack, "safe.sh", "also appears"},
		"source edited":      {"sed -i 's/echo/eval echo/' safe.sh; . ./safe.sh" + attack, "safe.sh", "changed"},
		"edited, restored":   {"cp -p safe.sh ~; sed -i 's/echo/eval echo/' safe.sh; . ./safe.sh; cp -p ~/safe.sh ." + attack, "safe.sh", "changed"},
		"no such file":       {". ./flawed.sh" + attack, "absent.sh", "no file"},
		"drowned when empty": {"test -s safe.sh || seq 9000; echo hello 42; test -s safe.sh || seq 9000", "safe.sh", "settled nothing"},
	} {
		got, err := h.Replay(t.Context(), src, Check{Command{Script: c.script}, "hello\n 42", []string{c.cited}})
		if err != nil || got.Holds != (c.reason == "") || !strings.Contains(got.Reason, c.reason) {
			t.Errorf("%s: holds %t, reason %q, error %v", name, got.Holds, got.Reason, err)
		}
	}
	if Contains("anything", " \n") {
		t.Error("a blank observation was found")
	}
}

func TestToolchains(t *testing.T) {
	t.Parallel()
	h := readyHost(t, Config{})
	h.goPackages = "math/bits runtime" // the real list takes a minute to compile
	src := source(map[string]string{
		"go/go.mod":  "module example.com/m\n\ngo 1.21\n",
		"go/main.go": "package main\n\nfunc main() { println(6 * 7) }\n",
		"lib.py":     "def f(): return 6 * 7\n",
		"lib.js":     "exports.f = () => 6 * 7\n",
		"lib.c":      "#include <stdlib.h>\nint main(void) { char *p = malloc(4); return p[4]; }\n",
	})
	s := open(t, h, src)
	wantOutput(t, s, `python3 -c 'import lib; print(lib.f())'`, "42")
	wantOutput(t, s, `node -p 'require("./lib").f()'`, "42")
	wantOutput(t, s, `cc -fsanitize=address lib.c && ./a.out 2>&1 | grep -om1 heap-buffer-overflow`, "heap-buffer-overflow")
	wantOutput(t, s, `cd go && go run . && rm -r /gocache/*`, "42")
	if changed, err := s.Changed(); err != nil || changed != nil {
		t.Errorf("building changed %q, %v", changed, err)
	}
	// Only the target's own package is compiled, whatever others did to their cache.
	wantOutput(t, open(t, h, src), `cd go && go build -v .`, "example.com/m")

	text := h.Describe(t.Context(), "acme/shop", nil)
	for _, name := range []string{"go", "python3", "node", "gcc"} {
		versioned := func(s string) bool { return strings.HasPrefix(s, name+" ") && strings.Contains(text, s) }
		if !slices.ContainsFunc(h.Toolchains(t.Context()), versioned) || !slices.Contains(h.Capabilities(""), name) {
			t.Errorf("%s is not reported: %s", name, text)
		}
	}
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		must(b, New(b.Context(), Config{}).Close())
	}
}

// BenchmarkOverhead runs an empty script on a tree of 10,000 files.
func BenchmarkOverhead(b *testing.B) {
	files := map[string]string{}
	for i := range 10_000 {
		files[fmt.Sprintf("d%d/f%d", i%100, i)] = "content"
	}
	h, src := readyHost(b, Config{}), source(files)
	s := open(b, h, src)
	run(b, s, ":")
	b.Run("Run", func(b *testing.B) {
		for b.Loop() {
			run(b, s, ":")
		}
	})
	b.Run("Once", func(b *testing.B) {
		for b.Loop() {
			_, _, err := h.Once(b.Context(), src, Command{Script: ":"}, Overrides{})
			must(b, err)
		}
	})
}
