//go:build !linux

package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
)

func checkPlatform() error { return fmt.Errorf("there is no sandbox on %s", runtime.GOOS) }

// New stops at checkPlatform, so nothing reaches the rest.

func newNamespaces() *syscall.SysProcAttr { return nil }
func sealDescriptors() error              { return ErrUnavailable }
func memoryFile([]byte) (*os.File, error) { return nil, ErrUnavailable }
func whiteout(*os.File, string) error     { return ErrUnavailable }
func syscallFilter() ([]byte, error)      { return nil, ErrUnavailable }
