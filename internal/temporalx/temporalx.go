// Package temporalx turns settings into client options for an external
// Temporal cluster or Temporal Cloud.
package temporalx

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
)

// Config says how to reach Temporal. It names secrets and never holds them.
// The connection is encrypted if TLS, an API key, a server name or any
// certificate file is set.
type Config struct {
	// Address is the frontend's host:port.
	Address string `json:"address,omitempty" yaml:"address,omitempty"`
	// Namespace must exist already. It defaults to "default".
	Namespace string `json:"namespace,omitempty" yaml:"namespace,omitempty"`
	// APIKeyEnv names the variable that holds an API key.
	APIKeyEnv string `json:"api_key_env,omitempty" yaml:"api_key_env,omitempty"`
	// CertFile and KeyFile are the PEM client certificate for mutual TLS. They
	// are read for each new connection, so a renewal needs no restart.
	CertFile string `json:"cert_file,omitempty" yaml:"cert_file,omitempty"`
	KeyFile  string `json:"key_file,omitempty" yaml:"key_file,omitempty"`
	// CAFile holds PEM certificates that replace the system's roots.
	CAFile string `json:"ca_file,omitempty" yaml:"ca_file,omitempty"`
	// ServerName is the name on the server's certificate, if not Address's host.
	ServerName string `json:"server_name,omitempty" yaml:"server_name,omitempty"`
	// TLS turns encryption on where nothing else does.
	TLS bool `json:"tls,omitempty" yaml:"tls,omitempty"`
}

// Options checks the settings and returns options for client.Dial.
func (c Config) Options(getenv func(string) string, logger *slog.Logger) (client.Options, error) {
	if host, port, err := net.SplitHostPort(c.Address); err != nil || host == "" || port == "" || strings.Contains(c.Address, "/") {
		return client.Options{}, errors.New("the Temporal address must be host:port, such as temporal.example.com:7233")
	}
	opts := client.Options{
		HostPort:  c.Address,
		Namespace: cmp.Or(c.Namespace, client.DefaultNamespace),
		Logger:    log.NewStructuredLogger(logger),
	}
	if c.APIKeyEnv != "" {
		key := strings.TrimSpace(getenv(c.APIKeyEnv))
		if key == "" {
			// The value is not repeated: it may be the key, pasted in by mistake.
			return client.Options{}, errors.New("the variable named by Temporal's api_key_env is empty: set it to the API key")
		}
		opts.Credentials = client.NewAPIKeyStaticCredentials(key)
	}
	if c.TLS || cmp.Or(c.APIKeyEnv, c.CertFile, c.KeyFile, c.CAFile, c.ServerName) != "" {
		var err error
		if opts.ConnectionOptions.TLS, err = c.tls(); err != nil {
			return client.Options{}, err
		}
	}
	return opts, nil
}

func (c Config) tls() (*tls.Config, error) {
	config := &tls.Config{ServerName: c.ServerName}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("read the Temporal ca_file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("the Temporal ca_file %s holds no PEM certificate", c.CAFile)
		}
	}
	if (c.CertFile == "") != (c.KeyFile == "") {
		return nil, errors.New("mutual TLS with Temporal needs both cert_file and key_file")
	}
	if c.CertFile != "" {
		config.GetClientCertificate = c.certificate
		if _, err := c.certificate(nil); err != nil {
			return nil, err
		}
	}
	return config, nil
}

func (c Config) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	cert, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("read the Temporal cert_file and key_file: %w", err)
	}
	return &cert, nil
}
