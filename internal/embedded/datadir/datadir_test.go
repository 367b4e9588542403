package datadir_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/embedded/datadir"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mode(t *testing.T, path string) os.FileMode {
	t.Helper()
	info, err := os.Stat(path)
	check(t, err)
	return info.Mode().Perm()
}

func TestLock(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.MkdirAll("volume/lost+found", 0o755))
	d, err := datadir.Lock("volume")
	check(t, err)
	if !filepath.IsAbs(d.Path()) || mode(t, d.Path()) != 0o700 {
		t.Errorf("%s has mode %v", d.Path(), mode(t, d.Path()))
	}
	check(t, os.WriteFile(d.Path("state"), nil, 0o600))
	if _, err := datadir.Lock("volume"); !errors.Is(err, datadir.ErrLocked) {
		t.Errorf("second lock: %v", err)
	}
	check(t, d.Close())
	d, err = datadir.Lock("volume")
	check(t, err)
	check(t, d.Close())
}

func TestARefusedFolderIsUntouched(t *testing.T) {
	for _, tc := range []struct{ file, content, want string }{
		{"thesis.txt", "", "holds other files"},
		{"auditfleet.format", "2\r\n", "upgrade"},
		{"auditfleet.format", "", "damaged"},
	} {
		dir := t.TempDir()
		check(t, os.Chmod(dir, 0o755))
		check(t, os.WriteFile(filepath.Join(dir, tc.file), []byte(tc.content), 0o600))
		if _, err := datadir.Lock(dir); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("error = %v, want it to say %q", err, tc.want)
		}
		if entries, _ := os.ReadDir(dir); len(entries) != 1 || mode(t, dir) != 0o755 {
			t.Errorf("the folder now has mode %v and holds %v", mode(t, dir), entries)
		}
	}
}

func TestSocket(t *testing.T) {
	for _, name := range []string{"short", strings.Repeat("long", 50)} {
		path := filepath.Join(t.TempDir(), name)
		d, err := datadir.Lock(path)
		check(t, err)
		check(t, os.WriteFile(d.Path("api.sock"), nil, 0o600)) // left by a crash
		l, err := d.Listen()
		check(t, err)
		client, err := datadir.Dial(t.Context(), path)
		check(t, err)
		server, err := l.Accept()
		check(t, err)
		check(t, errors.Join(client.Close(), server.Close(), d.Close()))
		if _, err := datadir.Dial(t.Context(), path); err == nil {
			t.Error("connected after Close")
		}
	}
}

func TestDefault(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	const fallback = "/home/u/.local/share/auditfleet"
	for xdg, want := range map[string]string{"/data": "/data/auditfleet", "": fallback, "relative": fallback} {
		t.Setenv("XDG_DATA_HOME", xdg)
		if got, err := datadir.Default(); got != want || err != nil {
			t.Errorf("XDG_DATA_HOME=%q: got %q, error %v", xdg, got, err)
		}
	}
}
