package sandbox

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Bundle is a tar.gz of dependencies that a team's CI made for one lockfile.
type Bundle struct {
	// Key identifies the content. It is unpacked once per key.
	Key string
	// Lockfile is the lockfile's path in the snapshot.
	Lockfile string
	// Open is called by the first Run that needs the bundle.
	Open func(ctx context.Context) (io.ReadCloser, error)
}

// A large node_modules has about 200,000 entries and 2 GiB.
const (
	maxBundleBytes   = 8 << 30
	maxBundleEntries = 1_000_000
	maxBundleNames   = 256 << 20 // all paths together, which are kept in memory
	maxBundlePath    = 1024
)

var bundleFolders = []string{"node_modules", ".venv", "vendor", "site-packages", "gomodcache"}

// CheckBundle reads a bundle to its end and returns why it would be refused,
// if it would. It writes nothing.
func CheckBundle(r io.Reader) error {
	return readBundle(r, func(*tar.Header, io.Reader) error { return nil })
}

// readBundle hands each entry to put once it has been found safe, with clean
// names. No entry lies below a link or a file, and none is given twice.
func readBundle(r io.Reader, put func(*tar.Header, io.Reader) error) error {
	unzipped, err := gzip.NewReader(bufio.NewReader(r))
	if err != nil {
		return fmt.Errorf("the bundle is not a tar.gz: %w", err)
	}
	// Headers, and anything after the archive's end, are bounded too.
	stream := &io.LimitedReader{R: unzipped, N: maxBundleBytes + 2048*maxBundleEntries}
	archive := tar.NewReader(stream)
	index := bundleIndex{kinds: map[string]byte{".": tar.TypeDir}}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("the bundle is damaged: %w", err)
		}
		if header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		if err = index.admit(header); err == nil {
			err = put(header, archive)
		}
		if err != nil {
			return fmt.Errorf("bundle entry %.200q: %w", header.Name, err)
		}
	}
	if _, err := io.Copy(io.Discard, stream); err != nil { // verifies the checksum
		return fmt.Errorf("the bundle is damaged: %w", err)
	}
	if stream.N == 0 {
		return errBundleSize
	}
	if !slices.ContainsFunc(bundleFolders, func(name string) bool { return index.kinds[name] == tar.TypeDir }) {
		return fmt.Errorf("the bundle needs one of these folders at its top level: %s", strings.Join(bundleFolders, ", "))
	}
	return nil
}

var errBundleSize = fmt.Errorf("a bundle may unpack to at most %d GiB and %d entries", maxBundleBytes>>30, maxBundleEntries)

// bundleIndex is what a bundle has held so far.
type bundleIndex struct {
	kinds        map[string]byte // tar's type flag, by path
	bytes, names int64
}

func (x *bundleIndex) admit(h *tar.Header) error {
	if !filepath.IsLocal(h.Name) || len(h.Name) > maxBundlePath {
		return fmt.Errorf("a path must be relative, stay inside the bundle and have at most %d bytes", maxBundlePath)
	}
	h.Name = path.Clean(h.Name)
	switch h.Typeflag {
	case tar.TypeDir:
	case tar.TypeReg:
		if h.Size > maxBundleBytes-x.bytes {
			return errBundleSize
		}
		x.bytes += h.Size
	case tar.TypeLink:
		if h.Linkname = path.Clean(h.Linkname); x.kinds[h.Linkname] != tar.TypeReg {
			return errors.New("a hard link must point to an earlier file of the bundle")
		}
	case tar.TypeSymlink:
		if !allowedLink(h.Name, h.Linkname) {
			return fmt.Errorf("its link to %.200q leaves the bundle", h.Linkname)
		}
	default:
		return errors.New("only files, folders and links are allowed")
	}
	return x.add(h.Name, h.Typeflag)
}

func (x *bundleIndex) add(name string, kind byte) error {
	if had, ok := x.kinds[name]; ok {
		if had != tar.TypeDir || kind != tar.TypeDir {
			return fmt.Errorf("%.200q is given twice, or is used as a folder though it is a link or a file", name)
		}
		return nil
	}
	x.kinds[name] = kind
	if x.names += int64(len(name)); len(x.kinds) > maxBundleEntries || x.names > maxBundleNames {
		return errBundleSize
	}
	return x.add(path.Dir(name), tar.TypeDir)
}

// allowedLink permits links within the bundle, and those to an interpreter
// that a virtual environment or node-gyp leaves. Links are only ever followed
// inside the sandbox, so this catches mistakes rather than keeps anything out.
func allowedLink(name, target string) bool {
	if path.IsAbs(target) {
		return strings.HasPrefix(path.Base(name), "python") && strings.HasPrefix(path.Base(target), "python")
	}
	return target != "" && filepath.IsLocal(path.Join(path.Dir(name), target))
}

func (b Bundle) unpack(ctx context.Context, dir string) error {
	body, err := b.Open(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return readBundle(body, func(h *tar.Header, content io.Reader) error {
		if err := cmp.Or(ctx.Err(), root.MkdirAll(path.Dir(h.Name), 0o755)); err != nil {
			return err
		}
		switch h.Typeflag {
		case tar.TypeDir:
			return root.MkdirAll(h.Name, 0o755)
		case tar.TypeLink:
			return root.Link(h.Linkname, h.Name)
		case tar.TypeSymlink:
			return root.Symlink(h.Linkname, h.Name)
		}
		f, err := root.OpenFile(h.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644|fs.FileMode(h.Mode&0o111))
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, f.Close())
	})
}

// mounts places the folders of the session's nth bundle, unpacked in dir.
func (b Bundle) mounts(dir string, n int) []Mount {
	var mounts []Mount
	for _, name := range bundleFolders {
		m := Mount{Source: filepath.Join(dir, name), Target: filepath.Join(filepath.Dir(b.Lockfile), name)}
		if info, err := os.Lstat(m.Source); err != nil || !info.IsDir() {
			continue
		}
		apart := filepath.Join(depsDir, strconv.Itoa(n), name)
		switch name {
		case "site-packages":
			m.Target, m.Env = apart, map[string]string{"PYTHONPATH": apart}
		case "gomodcache":
			m.Target, m.Env = apart, map[string]string{"GOMODCACHE": apart}
		case ".venv":
			// Its interpreter is seldom where CI had it, so the system's gets its packages.
			if found, _ := fs.Glob(os.DirFS(m.Source), "lib/python*/site-packages"); len(found) > 0 {
				m.Env = map[string]string{"PYTHONPATH": filepath.Join(m.location(), found[0])}
			}
		}
		mounts = append(mounts, m)
	}
	return mounts
}

// sortedBundles puts the lockfile nearest the source root first.
func sortedBundles(bundles []Bundle) []Bundle {
	return slices.SortedStableFunc(slices.Values(bundles), func(a, b Bundle) int {
		return cmp.Or(cmp.Compare(strings.Count(a.Lockfile, "/"), strings.Count(b.Lockfile, "/")), cmp.Compare(a.Lockfile, b.Lockfile))
	})
}
