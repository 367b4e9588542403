package backup

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// pack takes names and contents in turn.
func pack(t *testing.T, entries ...string) []byte {
	var out bytes.Buffer
	packed, err := zstd.NewWriter(&out)
	archive := tar.NewWriter(packed)
	for i := 0; i < len(entries); i += 2 {
		err = errors.Join(err, archive.WriteHeader(&tar.Header{Name: entries[i], Size: int64(len(entries[i+1]))}))
		_, failed := archive.Write([]byte(entries[i+1]))
		err = errors.Join(err, failed)
	}
	if err = errors.Join(err, archive.Close(), packed.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestOnlyAWholeBackupUnpacks(t *testing.T) {
	const current = `{"format": 1}`
	whole := pack(t, manifestName, current, Catalog, "rows", Objects+"a/b", "text", sealName, "")
	wrongSum := bytes.Clone(whole)
	wrongSum[len(whole)-1]++
	for name, c := range map[string]struct {
		data []byte
		says string
	}{
		"whole":      {whole, ""},
		"empty":      {nil, "not a whole"},
		"other file": {[]byte("name,url\n"), "not a whole"},
		"cut":        {whole[:len(whole)-2], "not a whole"},
		"altered":    {wrongSum, "not a whole"},
		"unsealed":   {pack(t, manifestName, current, Catalog, "rows"), "not a whole"},
		"no catalog": {pack(t, manifestName, current, sealName, ""), "not a whole"},
		"escaping":   {pack(t, manifestName, current, Catalog, "rows", Objects+"../out", "x", sealName, ""), "no place"},
		"too new":    {pack(t, manifestName, `{"format": 2, "version": "v9.0.0"}`), "upgrade to auditfleet v9.0.0"},
	} {
		dir := t.TempDir()
		_, err := Unpack(bytes.NewReader(c.data), filepath.Join(dir, "db"), filepath.Join(dir, "bucket"))
		text, _ := os.ReadFile(filepath.Join(dir, "bucket", "a", "b"))
		if c.says == "" && (err != nil || string(text) != "text") || c.says != "" && (err == nil || !strings.Contains(err.Error(), c.says)) {
			t.Errorf("%s: got %v, want %q", name, err, c.says)
		}
	}
}
