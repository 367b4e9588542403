package osv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/scan/deps"
)

// DefaultBaseURL is OSV's public bucket, which has ECOSYSTEM/all.zip for each ecosystem.
const DefaultBaseURL = "https://osv-vulnerabilities.storage.googleapis.com"

// maxArchive bounds one download, about ten times above npm's, the largest.
const maxArchive = 2 << 30

// Download saves the archive of each ecosystem in dir and returns the paths, for Build. An empty
// baseURL is DefaultBaseURL, and no ecosystems means all. A failed download leaves no partial file.
func Download(ctx context.Context, client *http.Client, baseURL string, ecosystems []string, dir string) ([]string, error) {
	known := deps.Ecosystems()
	if len(ecosystems) == 0 {
		ecosystems = known
	}
	var names, files []string
	for _, name := range ecosystems {
		i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, name) })
		if i < 0 {
			return nil, fmt.Errorf("unknown ecosystem %q: choose from %s", name, strings.Join(known, ", "))
		}
		names = append(names, known[i])
	}
	for _, name := range unique(names) {
		address, err := url.JoinPath(cmp.Or(baseURL, DefaultBaseURL), name, "all.zip")
		if err != nil {
			return nil, fmt.Errorf("the address of the advisories: %w", err)
		}
		file := filepath.Join(dir, name+".zip")
		if err := fetch(ctx, client, address, file); err != nil {
			return nil, fmt.Errorf("download the %s advisories (offline, use `coordinator advisories import FILE`): %w", name, err)
		}
		files = append(files, file)
	}
	return files, nil
}

func fetch(ctx context.Context, client *http.Client, address, file string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered with status %d", req.URL.Redacted(), resp.StatusCode)
	}
	part, err := os.CreateTemp(filepath.Dir(file), ".download-*")
	if err != nil {
		return err
	}
	defer os.Remove(part.Name())
	_, err = io.Copy(part, http.MaxBytesReader(nil, resp.Body, maxArchive))
	if err := errors.Join(err, part.Close()); err != nil {
		return err
	}
	return os.Rename(part.Name(), file)
}
