// Package blobtest gives tests a real object store.
package blobtest

import (
	"testing"

	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/embedded/s3d"
)

// Config starts an empty embedded server, which ends with the test.
func Config(t testing.TB) blob.Config {
	t.Helper()
	server, err := s3d.Start(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server.Config()
}

// New returns an empty store that no other test shares.
func New(t testing.TB) *blob.Store {
	t.Helper()
	config := Config(t)
	config.Prefix = "test" // so that code which forgets the prefix fails
	return Open(t, config)
}

// Open returns a client that ends with the test.
func Open(t testing.TB, config blob.Config) *blob.Store {
	t.Helper()
	store, err := blob.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	return store
}
