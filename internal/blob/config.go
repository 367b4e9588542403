package blob

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// idleConns lets 1,000 agents each keep a connection between turns.
const idleConns = 1024

// Config names a bucket and how to reach it. It holds the names of secret
// variables, never their values, so it is safe to keep in a file.
type Config struct {
	// Endpoint is a URL such as https://s3.eu-west-1.amazonaws.com.
	Endpoint string `json:"endpoint,omitempty" yaml:"endpoint,omitempty"`
	// Bucket must exist already.
	Bucket string `json:"bucket,omitempty" yaml:"bucket,omitempty"`
	// Prefix is a folder of the bucket that holds every key. Optional.
	Prefix string `json:"prefix,omitempty" yaml:"prefix,omitempty"`
	// Region defaults to the one in an AWS endpoint's name, else us-east-1.
	Region string `json:"region,omitempty" yaml:"region,omitempty"`
	// AccessKeyEnv defaults to AWS_ACCESS_KEY_ID; AWS_SESSION_TOKEN then applies too.
	AccessKeyEnv string `json:"access_key_env,omitempty" yaml:"access_key_env,omitempty"`
	// SecretKeyEnv defaults to AWS_SECRET_ACCESS_KEY.
	SecretKeyEnv string `json:"secret_key_env,omitempty" yaml:"secret_key_env,omitempty"`
	// CAFile holds PEM certificates that replace the system's roots. Optional.
	CAFile string `json:"ca_file,omitempty" yaml:"ca_file,omitempty"`
	// WorkloadIdentity takes credentials from the pod's or instance's role.
	// Without it no metadata service is ever called.
	WorkloadIdentity bool `json:"workload_identity,omitempty" yaml:"workload_identity,omitempty"`

	// AccessKey and SecretKey, when set, win over the environment.
	AccessKey string `json:"-" yaml:"-"`
	SecretKey string `json:"-" yaml:"-"`
	// Dial, when set, makes every connection, and no proxy is used.
	Dial func(ctx context.Context) (net.Conn, error) `json:"-" yaml:"-"`
}

func (c Config) endpoint() (*url.URL, error) {
	u, err := url.Parse(c.Endpoint)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, errors.New("the S3 endpoint must be a URL such as https://s3.eu-west-1.amazonaws.com")
	}
	if u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
		return nil, errors.New("the S3 endpoint must hold only a scheme and a host: bucket, prefix and keys have settings of their own")
	}
	return u, nil
}

func (c Config) credentials() (*credentials.Credentials, error) {
	if c.AccessKey != "" {
		return credentials.NewStaticV4(c.AccessKey, c.SecretKey, ""), nil
	}
	if c.WorkloadIdentity {
		if c.AccessKeyEnv != "" || c.SecretKeyEnv != "" {
			return nil, errors.New("S3 has both workload_identity and key variables: keep one")
		}
		return credentials.NewIAM(""), nil
	}
	const standardAccessEnv = "AWS_ACCESS_KEY_ID"
	accessEnv, secretEnv := cmp.Or(c.AccessKeyEnv, standardAccessEnv), cmp.Or(c.SecretKeyEnv, "AWS_SECRET_ACCESS_KEY")
	access, secret := strings.TrimSpace(os.Getenv(accessEnv)), strings.TrimSpace(os.Getenv(secretEnv))
	if access == "" || secret == "" {
		return nil, fmt.Errorf("S3 has no credentials: set %s and %s, or turn on workload_identity", accessEnv, secretEnv)
	}
	var token string
	if accessEnv == standardAccessEnv {
		token = os.Getenv("AWS_SESSION_TOKEN")
	}
	return credentials.NewStaticV4(access, secret, token), nil
}

func (c Config) transport() (*http.Transport, error) {
	t := &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		MaxIdleConnsPerHost:   idleConns,
		IdleConnTimeout:       time.Minute,
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: time.Minute,
		DisableCompression:    true,
	}
	if c.Dial != nil {
		t.Proxy = nil
		t.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return c.Dial(ctx) }
	}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("read the S3 ca_file: %w", err)
		}
		t.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !t.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("the S3 ca_file %s holds no PEM certificate", c.CAFile)
		}
	}
	return t, nil
}
