package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
)

// harness lets the end-to-end test bed run outside `go test`. It has the methods that the bed calls.
type harness struct {
	testing.TB
	cleanups []func()
	err      error
	skipped  error
}

// unavailable says why a trial cannot measure a contender.
type unavailable string

func (u unavailable) Error() string { return "n/a: " + string(u) }

// within calls do, ends whatever that started, and returns its failures, or else why it was unavailable.
func within(do func(*harness)) error {
	h, done := &harness{}, make(chan struct{})
	go func() {
		defer close(done)
		do(h)
	}()
	<-done
	for _, cleanup := range slices.Backward(h.cleanups) {
		cleanup()
	}
	return cmp.Or(h.err, h.skipped)
}

func (h *harness) Helper() {}

func (h *harness) Cleanup(cleanup func()) { h.cleanups = append(h.cleanups, cleanup) }

func (h *harness) Errorf(format string, args ...any) {
	h.err = errors.Join(h.err, fmt.Errorf(format, args...))
}

func (h *harness) Fatalf(format string, args ...any) {
	h.Errorf(format, args...)
	runtime.Goexit()
}

func (h *harness) Fatal(args ...any) { h.Fatalf("%s", fmt.Sprint(args...)) }

// Skipf ends a trial as unavailable.
func (h *harness) Skipf(format string, args ...any) {
	h.skipped = unavailable(fmt.Sprintf(format, args...))
	runtime.Goexit()
}

func (h *harness) TempDir() string {
	dir, err := os.MkdirTemp("", "bench")
	h.must(err)
	h.Cleanup(func() { h.err = errors.Join(h.err, os.RemoveAll(dir)) })
	return dir
}

func (h *harness) must(err error) {
	if err != nil {
		h.Fatal(err)
	}
}
