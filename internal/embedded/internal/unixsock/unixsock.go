// Package unixsock reaches unix sockets whose paths are too long for a socket
// address.
package unixsock

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// maxAddress fits both Linux (107 bytes) and macOS (103).
const maxAddress = 103

// With calls use with an address for the socket at the absolute path. Where
// the path itself will not do, the address leads through a link in a private
// temporary folder, which lasts only until use returns.
func With(path string, use func(address string) error) error {
	if usable(path) {
		return use(path)
	}
	folder, name := filepath.Split(path)
	temp := os.TempDir()
	if !usable(filepath.Join(temp, "af-0123456789", "d", name)) {
		temp = "/tmp"
	}
	alias, err := os.MkdirTemp(temp, "af-")
	if err == nil {
		defer os.RemoveAll(alias)
		err = os.Symlink(folder, filepath.Join(alias, "d"))
	}
	if err != nil {
		return fmt.Errorf("make a short name for the socket %s: %w", path, err)
	}
	return use(filepath.Join(alias, "d", name))
}

// usable also rules out a colon, which some servers take for host and port.
func usable(path string) bool { return len(path) <= maxAddress && !strings.Contains(path, ":") }

// Dial connects to the socket at the absolute path.
func Dial(ctx context.Context, path string) (conn net.Conn, err error) {
	err = With(path, func(address string) error {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", address)
		return err
	})
	return conn, err
}
