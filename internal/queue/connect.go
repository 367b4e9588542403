// Package queue carries agent tasks to workers over NATS, and carries back their requests to the
// coordinator: leases, admissions, settlements and endings.
//
// Messages hold keys and counters only, and none of them is the record of anything: any may be
// lost or repeated. Workers link this package, so it imports no database and no server.
package queue

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go"
)

// Config says how to reach NATS. Secrets are named by environment variable, so that a
// configuration file never holds one.
type Config struct {
	// URL is one server or several, separated by commas.
	URL string `json:"url,omitempty"`
	// CredentialsFile is a .creds file with a user JWT and its seed.
	CredentialsFile string `json:"credentials_file,omitempty"`
	User            string `json:"user,omitempty"`
	PasswordEnv     string `json:"password_env,omitempty"`
	TokenEnv        string `json:"token_env,omitempty"`
	// CAFile replaces the system's roots. CertFile and KeyFile are a client certificate.
	CAFile   string `json:"ca_file,omitempty"`
	CertFile string `json:"cert_file,omitempty"`
	KeyFile  string `json:"key_file,omitempty"`
}

// Connect fails at once if NATS cannot be reached or refuses the credentials. A connection that
// it returns reconnects for ever. URL may be empty only when extra supplies an in-process server.
func Connect(cfg Config, extra ...nats.Option) (*nats.Conn, error) {
	options, err := cfg.options()
	if err != nil {
		return nil, err
	}
	settings := nats.GetDefaultOptions()
	settings.Url = cfg.URL
	for _, option := range append(options, extra...) {
		if err := option(&settings); err != nil {
			return nil, fmt.Errorf("NATS settings: %w", err)
		}
	}
	if cfg.URL == "" && settings.InProcessServer == nil {
		return nil, errors.New("no NATS URL is set: give one such as nats://nats.example.com:4222")
	}
	conn, err := nats.Connect(cfg.URL, append(options, extra...)...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS (check its URL and credentials): %w", err)
	}
	return conn, nil
}

func (cfg Config) options() ([]nats.Option, error) {
	options := []nats.Option{
		nats.Name("auditfleet"),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		// Callers repeat their own requests, so a backlog sent after an outage would only be stale.
		nats.ReconnectBufSize(-1),
		// The default handler prints to standard error. Those who use the connection report its
		// LastError when their own requests fail.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
		// A dead link is noticed in about the time that a lease lasts.
		nats.PingInterval(5 * time.Second),
	}
	if cfg.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(cfg.CredentialsFile))
	}
	if (cfg.User == "") != (cfg.PasswordEnv == "") {
		return nil, errors.New("NATS user and password_env must be set together")
	}
	if cfg.User != "" {
		password, err := secret(cfg.PasswordEnv)
		if err != nil {
			return nil, err
		}
		options = append(options, nats.UserInfo(cfg.User, password))
	}
	if cfg.TokenEnv != "" {
		token, err := secret(cfg.TokenEnv)
		if err != nil {
			return nil, err
		}
		options = append(options, nats.Token(token))
	}
	if cfg.CAFile != "" {
		options = append(options, nats.RootCAs(cfg.CAFile))
	}
	if (cfg.CertFile == "") != (cfg.KeyFile == "") {
		return nil, errors.New("NATS cert_file and key_file must be set together")
	}
	if cfg.CertFile != "" {
		options = append(options, nats.ClientCert(cfg.CertFile, cfg.KeyFile))
	}
	return options, nil
}

func secret(variable string) (string, error) {
	value := os.Getenv(variable)
	if value == "" {
		return "", fmt.Errorf("the NATS settings name the variable %s, which is not set", variable)
	}
	return value, nil
}
