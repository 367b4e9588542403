package s3d_test

import (
	"errors"
	"io"
	"maps"
	"os"
	"testing"

	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/embedded/s3d"
)

func TestAnExportIsOfOneInstant(t *testing.T) {
	ctx := t.Context()
	server, err := s3d.Start(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	store, err := blob.Open(ctx, server.Config())
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	want := map[string]string{"a/first": "1", "b/replaced": "2", "c/deleted/with/folder": "3", "d/same": "4"}
	for key, text := range want {
		if err := store.Put(ctx, key, []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	meddle := func() error {
		if err := server.Export(nil, nil); !errors.Is(err, s3d.ErrExporting) {
			t.Errorf("a second export gave %v", err)
		}
		later := []byte("later")
		return errors.Join(store.Put(ctx, "a/first", later), store.Put(ctx, "b/replaced", later), store.Put(ctx, "b/replaced", later),
			store.Delete(ctx, "c/deleted/with/folder"), store.Put(ctx, "d/new", later))
	}
	got := map[string]string{}
	err = server.Export(func() error { return nil }, func(key string, object *os.File) error {
		if len(got) == 0 {
			if err := meddle(); err != nil {
				return err
			}
		}
		text, err := io.ReadAll(object)
		got[key] = string(text)
		return err
	})
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("exported %v (%v), want %v", got, err, want)
	}
}
