package blob_test

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/blob/blobtest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantContent(t *testing.T, s *blob.Store, key, want string) {
	t.Helper()
	got, err := s.Get(t.Context(), key)
	check(t, err)
	if string(got) != want {
		t.Errorf("%s holds %.40q (%d bytes), want %.40q (%d)", key, got, len(got), want, len(want))
	}
}

func keys(t *testing.T, s *blob.Store, prefix string) (keys []string) {
	t.Helper()
	objects, err := s.List(t.Context(), prefix)
	check(t, err)
	for _, o := range objects {
		keys = append(keys, o.Key)
	}
	return keys
}

func TestRoundTrip(t *testing.T) {
	s := blobtest.New(t)
	check(t, s.Check(t.Context()))
	for key, content := range map[string]string{"empty": "", "a/b/c": "text", "é +%20?#&=:*/x y": "odd"} {
		check(t, s.Put(t.Context(), key, []byte("replaced")))
		check(t, s.Put(t.Context(), key, []byte(content)))
		wantContent(t, s, key, content)
		if ok, err := s.Exists(t.Context(), key); !ok || err != nil {
			t.Errorf("Exists(%q) = %v, %v", key, ok, err)
		}
		objects, err := s.List(t.Context(), key)
		check(t, err)
		if len(objects) != 1 || objects[0].Key != key || objects[0].Size != int64(len(content)) || objects[0].Modified.IsZero() {
			t.Errorf("List(%q) = %v", key, objects)
		}
	}
	for _, key := range []string{"missing", "a/b", "a/b/c/d"} {
		if _, err := s.Get(t.Context(), key); !errors.Is(err, blob.ErrNotFound) {
			t.Errorf("Get(%q): %v", key, err)
		}
		if ok, err := s.Exists(t.Context(), key); ok || err != nil {
			t.Errorf("Exists(%q) = %v, %v", key, ok, err)
		}
	}
	for _, key := range []string{"", ".", "../x", "/x", "x/", "a//b", "a/b", "a/b/c/d"} {
		if s.Put(t.Context(), key, nil) == nil {
			t.Errorf("Put(%q) was accepted", key)
		}
	}
}

func TestPutStream(t *testing.T) {
	s := blobtest.New(t)
	content := strings.Repeat("0123456789", 2<<20)
	size := int64(len(content))
	partRead := strings.NewReader("skip" + content + "rest")
	_, _ = partRead.Seek(4, io.SeekStart)
	check(t, s.PutStream(t.Context(), "seeker", partRead, size))
	check(t, s.PutStream(t.Context(), "unsized", bytes.NewBufferString(content), -1))
	wantContent(t, s, "seeker", content)
	r, err := s.Reader(t.Context(), "unsized")
	check(t, err)
	defer r.Close()
	if got, err := io.ReadAll(r); err != nil || string(got) != content {
		t.Errorf("read %d bytes, error %v", len(got), err)
	}

	broken := io.MultiReader(strings.NewReader("start"), iotest.ErrReader(errors.New("broken")))
	if s.PutStream(t.Context(), "bad/1", broken, -1) == nil || s.PutStream(t.Context(), "bad/2", strings.NewReader("short"), 6) == nil {
		t.Error("a failed stream was accepted")
	}
	if left := keys(t, s, "bad/"); left != nil {
		t.Errorf("failed streams left %v", left)
	}
}

func TestListAndDeletePastOnePage(t *testing.T) {
	s := blobtest.New(t)
	var want []string
	var writers errgroup.Group
	for i := range 1100 {
		key := fmt.Sprintf("run-1/%d%s", i/2, []string{"/turn", ".json"}[i%2])
		want = append(want, key)
		writers.Go(func() error { return s.Put(t.Context(), key, []byte(key)) })
	}
	check(t, writers.Wait())
	check(t, s.Put(t.Context(), "run-10/kept", nil))
	slices.Sort(want)
	if got := keys(t, s, "run-1/"); !slices.Equal(got, want) {
		t.Fatalf("listed %d keys, want %d in order", len(got), len(want))
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.List(cancelled, "run-1/"); err == nil {
		t.Error("a cancelled listing looked complete")
	}
	if s.DeletePrefix(t.Context(), "") == nil {
		t.Error("an empty prefix was accepted")
	}
	check(t, s.DeletePrefix(t.Context(), "run-1/"))
	if got := keys(t, s, ""); !slices.Equal(got, []string{"run-10/kept"}) {
		t.Errorf("left %v", got)
	}
}

func TestJSON(t *testing.T) {
	s := blobtest.New(t)
	want := slices.Repeat([]string{"compressible"}, 1000)
	check(t, blob.PutJSON(t.Context(), s, "v", want))
	if got, err := blob.GetJSON[[]string](t.Context(), s, "v"); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %d items, error %v", len(got), err)
	}
	stored, err := s.Get(t.Context(), "v")
	check(t, err)
	if len(stored) > 200 {
		t.Errorf("stored %d bytes", len(stored))
	}
	check(t, s.Put(t.Context(), "cut", stored[:len(stored)-5]))
	for key, want := range map[string]error{"cut": blob.ErrCorrupt, "missing": blob.ErrNotFound} {
		if _, err := blob.GetJSON[[]string](t.Context(), s, key); !errors.Is(err, want) {
			t.Errorf("%s: error = %v, want %v", key, err, want)
		}
	}
}

func TestAWrongSettingIsNotAMissingObject(t *testing.T) {
	wrongSecret := blobtest.Config(t)
	wrongBucket := wrongSecret
	wrongSecret.SecretKey, wrongBucket.Bucket = "wrong", "wrong"
	for _, config := range []blob.Config{wrongSecret, wrongBucket} {
		s := blobtest.Open(t, config)
		if _, err := s.Get(t.Context(), "k"); err == nil || errors.Is(err, blob.ErrNotFound) {
			t.Errorf("Get: %v", err)
		}
		if s.Check(t.Context()) == nil || s.Put(t.Context(), "k", nil) == nil {
			t.Error("Check or Put passed")
		}
	}
}

func TestOpenNamesTheBadSetting(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	const endpoint = "http://127.0.0.1:1"
	for want, config := range map[string]blob.Config{
		"must be a URL":     {Endpoint: "127.0.0.1:1", Bucket: "bucket"},
		"only a scheme":     {Endpoint: endpoint + "/bucket", Bucket: "bucket"},
		"bucket":            {Endpoint: endpoint},
		"prefix":            {Endpoint: endpoint, Bucket: "bucket", Prefix: "../up"},
		"AWS_ACCESS_KEY_ID": {Endpoint: endpoint, Bucket: "bucket"},
		"keep one":          {Endpoint: endpoint, Bucket: "bucket", AccessKeyEnv: "A", WorkloadIdentity: true},
		"ca_file":           {Endpoint: endpoint, Bucket: "bucket", AccessKey: "a", CAFile: os.DevNull},
	} {
		if _, err := blob.Open(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want it to say %q", err, want)
		}
	}
}

func TestPassingFaultsAreRetriedOverTLS(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "Credential=from-env/") || r.URL.Path != "/bucket/k" {
			t.Errorf("unexpected request for %s", r.URL)
		}
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		w.Header().Set("Content-Length", "5")
		switch requests.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
			_, _ = io.WriteString(w, "later")
		case 2:
			_, _ = io.WriteString(w, "wh")
		default:
			_, _ = io.WriteString(w, "whole")
		}
	}))
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	t.Setenv("TEST_ACCESS", "from-env\n")
	t.Setenv("TEST_SECRET", "dummy")
	s := blobtest.Open(t, blob.Config{Endpoint: server.URL, Bucket: "bucket", CAFile: ca, AccessKeyEnv: "TEST_ACCESS", SecretKeyEnv: "TEST_SECRET"})
	wantContent(t, s, "k", "whole")
}

func BenchmarkPutJSON(b *testing.B) {
	s, turn := blobtest.New(b), strings.Repeat("func example() error { return nil }\n", 300)
	var n atomic.Int64
	b.SetParallelism(32)
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			i := n.Add(1)
			if err := blob.PutJSON(b.Context(), s, fmt.Sprintf("task/%d/turn-%d", i%64, i), turn); err != nil {
				b.Error(err)
			}
		}
	})
}
