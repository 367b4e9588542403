package natsd_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditfleet/auditfleet/internal/embedded/natsd"
)

func TestMessagesSurviveARestart(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	for want := uint64(1); want <= 2; want++ {
		if got := publish(t, dir); got != want {
			t.Fatalf("sequence = %d, want %d", got, want)
		}
	}
}

func publish(t *testing.T, dir string) uint64 {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server, err := natsd.Start(dir)
	check(err)
	defer server.Close()
	conn, err := nats.Connect("", server.Option())
	check(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(err)
	_, err = js.CreateOrUpdateStream(t.Context(), jetstream.StreamConfig{Name: "tasks"})
	check(err)
	ack, err := js.Publish(t.Context(), "tasks", nil)
	check(err)
	return ack.Sequence
}

func TestAnUnusableFolderIsAnError(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "jetstream"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if server, err := natsd.Start(dir); err == nil {
		server.Close()
		t.Fatal("the server started")
	}
}
