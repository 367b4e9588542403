package queue_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/auditfleet/auditfleet/internal/embedded/natsd"
	"github.com/auditfleet/auditfleet/internal/queue"
)

// Serve is tested in package dispatch, against the coordinator that answers it.

func listen(t *testing.T, options server.Options) string {
	t.Helper()
	options.Host, options.Port, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	s, err := server.NewServer(&options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Shutdown)
	if s.Start(); !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	return s.ClientURL()
}

func TestConnect(t *testing.T) {
	t.Setenv("TEST_RIGHT", "dummy-right")
	t.Setenv("TEST_WRONG", "dummy-wrong")
	t.Setenv("TEST_EMPTY", "")
	withUser := listen(t, server.Options{Username: "worker", Password: "dummy-right"})
	withToken := listen(t, server.Options{Authorization: "dummy-right"})
	for _, test := range []struct {
		config queue.Config
		want   string
	}{
		{queue.Config{URL: withUser, User: "worker", PasswordEnv: "TEST_RIGHT"}, ""},
		{queue.Config{URL: withToken, TokenEnv: "TEST_RIGHT"}, ""},
		{queue.Config{URL: withUser, User: "worker", PasswordEnv: "TEST_WRONG"}, "credentials"},
		{queue.Config{URL: withToken, TokenEnv: "TEST_EMPTY"}, "TEST_EMPTY"},
		{queue.Config{URL: withUser, User: "worker"}, "password_env"},
		{queue.Config{URL: withUser, CertFile: "client.pem"}, "key_file"},
		{queue.Config{URL: withUser, CAFile: "missing.pem"}, "missing.pem"},
		{queue.Config{URL: withUser, CredentialsFile: "missing.creds"}, "missing.creds"},
		{queue.Config{}, "no NATS URL"},
	} {
		conn, err := queue.Connect(test.config)
		if err == nil {
			conn.Close()
		}
		if (err == nil) != (test.want == "") || err != nil && (!strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "dummy-")) {
			t.Errorf("%+v gave the error %v, want %q", test.config, err, test.want)
		}
	}
}

func TestConnectInProcess(t *testing.T) {
	embedded, err := natsd.Start(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer embedded.Close()
	conn, err := queue.Connect(queue.Config{}, embedded.Option())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := conn.Flush(); err != nil {
		t.Fatal(err)
	}
}
