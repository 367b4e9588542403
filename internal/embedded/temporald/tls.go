package temporald

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"time"

	"go.temporal.io/server/common/rpc/encryption"
)

const serverName = "temporal.auditfleet.invalid"

// newPrivateTLS returns settings for both ends of a connection, each of which
// accepts only the one certificate made here.
func newPrivateTLS() (*tls.Config, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	// The key dies with the process, so the dates need only survive a wrong clock.
	template := &x509.Certificate{
		DNSNames:    []string{serverName},
		NotBefore:   time.Unix(0, 0),
		NotAfter:    time.Now().AddDate(100, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	pool.AddCert(leaf)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}},
		ServerName:   serverName,
		RootCAs:      pool,
		ClientCAs:    pool,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		MinVersion:   tls.VersionTLS13,
	}, nil
}

// tlsProvider gives every listener and every internal client the same settings.
type tlsProvider struct{ config *tls.Config }

func (p tlsProvider) GetInternodeServerConfig() (*tls.Config, error) { return p.config, nil }
func (p tlsProvider) GetInternodeClientConfig() (*tls.Config, error) { return p.config, nil }
func (p tlsProvider) GetFrontendServerConfig() (*tls.Config, error)  { return p.config, nil }
func (p tlsProvider) GetFrontendClientConfig() (*tls.Config, error)  { return p.config, nil }

func (p tlsProvider) GetRemoteClusterClientConfig(string) (*tls.Config, error) { return p.config, nil }

func (tlsProvider) GetExpiringCerts(time.Duration) (expiring, expired encryption.CertExpirationMap, err error) {
	return nil, nil, nil
}
