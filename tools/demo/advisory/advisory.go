// Package advisory writes a made-up advisory archive. A fleet with no advisories at all calls every
// audit partial, so the demo and the dashboard's tests import this one.
package advisory

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"
)

// WriteArchive writes a zip file in OSV's format, with one advisory for a package that does not exist.
func WriteArchive(path string) error {
	var archive bytes.Buffer
	z := zip.NewWriter(&archive)
	w, err := z.Create("DEMO-1.json")
	if err == nil {
		_, err = fmt.Fprintf(w, `{"id": "DEMO-1", "modified": %q, "summary": "A made-up flaw",
			"affected": [{"package": {"ecosystem": "PyPI", "name": "acme-demo-templates"}, "versions": ["1.0"]}]}`, time.Now().UTC().Format(time.RFC3339))
	}
	return errors.Join(err, z.Close(), os.WriteFile(path, archive.Bytes(), 0o600))
}
