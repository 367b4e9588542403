package s3d_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/blob/blobtest"
	"github.com/auditfleet/auditfleet/internal/embedded/s3d"
)

const (
	childEnv   = "S3D_TEST_DIR"
	objectSize = 1 << 20
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, dir string) blob.Config {
	t.Helper()
	server, err := s3d.Start(dir)
	check(t, err)
	t.Cleanup(server.Close)
	return server.Config()
}

func TestLeavesTheWorkingDirectoryAlone(t *testing.T) {
	work := t.TempDir()
	t.Chdir(work)
	for _, dir := range []string{"short", "with:colon", strings.Repeat("long", 40)} {
		check(t, blobtest.Open(t, start(t, dir)).Put(t.Context(), "a/b", []byte("x")))
		info, err := os.Stat(filepath.Join(dir, "auditfleet", "a", "b"))
		check(t, err)
		if info.Mode().Perm() != 0o600 {
			t.Errorf("mode = %v", info.Mode())
		}
	}
	if entries, _ := os.ReadDir(work); len(entries) != 3 {
		t.Errorf("the working directory holds %v", entries)
	}
}

// cutConn closes after a number of bytes have been written.
type cutConn struct {
	net.Conn
	left   int
	cancel func()
}

func (c *cutConn) Write(p []byte) (int, error) {
	if c.left -= len(p); c.left < 0 {
		c.cancel()
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}

func TestACutUploadKeepsTheOldObject(t *testing.T) {
	dir := t.TempDir()
	t.Run("upload", func(t *testing.T) { // its end waits for the server's last request
		config := start(t, dir)
		check(t, blobtest.Open(t, config).Put(t.Context(), "k", []byte("old")))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		dial := config.Dial
		config.Dial = func(ctx context.Context) (net.Conn, error) {
			conn, err := dial(ctx)
			return &cutConn{conn, objectSize / 2, cancel}, err
		}
		if blobtest.Open(t, config).Put(ctx, "k", make([]byte, objectSize)) == nil {
			t.Error("the cut upload succeeded")
		}
	})
	if got, err := blobtest.Open(t, start(t, dir)).Get(t.Context(), "k"); err != nil || string(got) != "old" {
		t.Errorf("got %d bytes, error %v", len(got), err)
	}
}

// TestChildWrites is the process that TestKilled kills.
func TestChildWrites(t *testing.T) {
	dir := os.Getenv(childEnv)
	if dir == "" {
		return
	}
	s := blobtest.Open(t, start(t, dir))
	for writer := range 8 {
		go func() {
			for i := 0; ; i++ {
				key := fmt.Sprintf("%d/%d", writer, i%3)
				if s.Put(t.Context(), key, bytes.Repeat([]byte{byte(i)}, objectSize)) == nil {
					fmt.Println(key)
				}
			}
		}()
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // until the parent ends
}

func TestKilled(t *testing.T) {
	dir := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestChildWrites$")
	child.Env = append(os.Environ(), childEnv+"="+dir)
	_, err := child.StdinPipe()
	check(t, err)
	stdout, err := child.StdoutPipe()
	check(t, err)
	check(t, child.Start())
	acknowledged := map[string]bool{}
	for lines, n := bufio.NewScanner(stdout), 0; n < 40 && lines.Scan(); n++ {
		acknowledged[lines.Text()] = true
	}
	check(t, child.Process.Kill())
	_ = child.Wait()
	// What a kill leaves between the two steps of replacing an object.
	check(t, os.WriteFile(filepath.Join(dir, "auditfleet", ".1.sgwtmp.123"), nil, 0o600))

	s := blobtest.Open(t, start(t, dir))
	objects, err := s.List(t.Context(), "")
	check(t, err)
	for _, o := range objects {
		data, err := s.Get(t.Context(), o.Key)
		check(t, err)
		if len(data) != objectSize || bytes.Count(data, data[:1]) != objectSize {
			t.Errorf("%s is not whole", o.Key)
		}
		delete(acknowledged, o.Key)
	}
	if len(objects) == 0 || len(acknowledged) > 0 {
		t.Errorf("found %d objects, and lost %v", len(objects), acknowledged)
	}
}
