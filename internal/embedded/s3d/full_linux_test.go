package s3d_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/blob/blobtest"
)

// TestFullDisk runs itself again in a sandbox that has a disk of 1 MiB.
func TestFullDisk(t *testing.T) {
	dir := os.Getenv(childEnv)
	if dir == "" {
		dir = t.TempDir()
		child := exec.CommandContext(t.Context(), "bwrap", "--ro-bind", "/", "/", "--size", "1048576", "--tmpfs", dir,
			"--setenv", childEnv, dir, os.Args[0], "-test.run=^TestFullDisk$")
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	s := blobtest.Open(t, start(t, dir))
	check(t, s.Put(t.Context(), "k", []byte("old")))
	for _, key := range []string{"k", "new"} {
		if err := s.Put(t.Context(), key, make([]byte, 2*objectSize)); err == nil || !strings.Contains(strings.ToLower(err.Error()), "space") {
			t.Errorf("error = %v, want it to name the lack of space", err)
		}
	}
	if objects, err := s.List(t.Context(), ""); err != nil || len(objects) != 1 || objects[0].Size != 3 {
		t.Errorf("objects = %v, error %v", objects, err)
	}
	check(t, s.Put(t.Context(), "fits", make([]byte, objectSize/2)))
}
