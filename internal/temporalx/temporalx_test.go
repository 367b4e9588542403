package temporalx_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/auditfleet/auditfleet/internal/temporalx"
)

var quiet = slog.New(slog.DiscardHandler)

func getenv(name string) string { return map[string]string{"KEY": "dummy\n"}[name] }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cloud stands in for a hosted frontend, and notes the key that it is sent.
type cloud struct {
	workflowservice.UnimplementedWorkflowServiceServer
	authorization chan []string
}

func (c cloud) GetSystemInfo(ctx context.Context, _ *workflowservice.GetSystemInfoRequest) (*workflowservice.GetSystemInfoResponse, error) {
	c.authorization <- metadata.ValueFromIncomingContext(ctx, "authorization")
	return &workflowservice.GetSystemInfoResponse{}, nil
}

func writePEM(t *testing.T, kind string, der []byte) string {
	path := filepath.Join(t.TempDir(), "file.pem")
	check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}

func TestSendsCertificateAndKey(t *testing.T) {
	source := httptest.NewTLSServer(nil) // for its certificate
	source.Close()
	cert := source.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	check(t, err)
	certFile := writePEM(t, "CERTIFICATE", cert.Certificate[0])

	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: []tls.Certificate{cert}, ClientAuth: tls.RequireAnyClientCert})))
	frontend := cloud{authorization: make(chan []string, 1)}
	workflowservice.RegisterWorkflowServiceServer(server, frontend)
	go func() { _ = server.Serve(l) }()
	defer server.Stop()

	opts, err := temporalx.Config{
		Address: l.Addr().String(), APIKeyEnv: "KEY", ServerName: cert.Leaf.DNSNames[0],
		CAFile: certFile, CertFile: certFile, KeyFile: writePEM(t, "PRIVATE KEY", key),
	}.Options(getenv, quiet)
	check(t, err)
	c, err := client.DialContext(t.Context(), opts)
	check(t, err)
	defer c.Close()
	if got := <-frontend.authorization; len(got) != 1 || got[0] != "Bearer dummy" {
		t.Errorf("authorization = %q", got)
	}
}

func TestAKeyIsNeverSentInTheClear(t *testing.T) {
	for keyEnv, wantTLS := range map[string]bool{"": false, "KEY": true} {
		opts, err := temporalx.Config{Address: "127.0.0.1:1", APIKeyEnv: keyEnv}.Options(getenv, quiet)
		check(t, err)
		if (opts.ConnectionOptions.TLS != nil) != wantTLS {
			t.Errorf("api_key_env %q: TLS = %v", keyEnv, opts.ConnectionOptions.TLS)
		}
	}
}

func TestNamesTheBadSetting(t *testing.T) {
	const address = "127.0.0.1:1"
	for want, config := range map[string]temporalx.Config{
		"host:port":   {Address: "https://127.0.0.1"},
		"api_key_env": {Address: address, APIKeyEnv: "UNSET"},
		"needs both":  {Address: address, CertFile: os.DevNull},
		"cert_file":   {Address: address, CertFile: os.DevNull, KeyFile: os.DevNull},
		"ca_file":     {Address: address, CAFile: os.DevNull},
	} {
		if _, err := config.Options(getenv, quiet); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want it to say %q", err, want)
		}
	}
}
