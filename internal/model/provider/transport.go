package provider

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/auditfleet/auditfleet/internal/model"
)

const (
	connectTimeout = 20 * time.Second
	// idleConnections lets each of a worker's agents keep its connection
	// between turns.
	idleConnections = 1024
	// identityPath is where Anthropic exchanges a workload's identity token.
	identityPath = "/v1/oauth/token"
)

var errIdentityDown = errors.New("the token exchange is not available")

// newHTTPClient follows no redirect, which could carry the key and the source
// to a host that the operator did not name.
func newHTTPClient(e model.Endpoint, getenv func(string) string) (*http.Client, error) {
	proxy, err := proxyFunc(e, getenv)
	if err != nil {
		return nil, err
	}
	roots, err := trustedRoots(e.CAFile)
	if err != nil {
		return nil, err
	}
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: watchedTransport{&http.Transport{
			Proxy:               proxy,
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig:     &tls.Config{RootCAs: roots},
			TLSHandshakeTimeout: connectTimeout,
			ForceAttemptHTTP2:   true,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: time.Minute},
			MaxIdleConnsPerHost: idleConnections,
			IdleConnTimeout:     90 * time.Second,
		}},
	}, nil
}

func proxyFunc(e model.Endpoint, getenv func(string) string) (func(*http.Request) (*url.URL, error), error) {
	if e.Proxy != "" {
		u, err := url.Parse(model.ExpandVariables(e.Proxy, getenv))
		if err != nil || u.Host == "" {
			return nil, errors.New("proxy is not a URL once its variables are filled in: percent-encode any special characters in them")
		}
		return http.ProxyURL(u), nil
	}
	either := func(name string) string { return cmp.Or(getenv(name), getenv(strings.ToLower(name))) }
	choose := (&httpproxy.Config{HTTPProxy: either("HTTP_PROXY"), HTTPSProxy: either("HTTPS_PROXY"), NoProxy: either("NO_PROXY")}).ProxyFunc()
	return func(r *http.Request) (*url.URL, error) { return choose(r.URL) }, nil
}

// trustedRoots is nil, meaning the system's roots, when there is no file.
func trustedRoots(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("read ca_file: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("load the system's certificates: %w", err)
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("ca_file %s holds no PEM certificate", file)
	}
	return roots, nil
}

// watchedTransport records how far a call got, which decides whether it may
// have been billed.
type watchedTransport struct{ next http.RoundTripper }

func (t watchedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if strings.HasSuffix(req.URL.Path, identityPath) {
		return t.exchangeIdentity(req)
	}
	if a := attemptOf(req.Context()); a != nil {
		a.authorised.Store(true)
		trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { a.connected.Store(true) }}
		req = req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
	}
	return t.next.RoundTrip(req)
}

// exchangeIdentity tells an outage from a rejection, which the SDK reports
// with the same unexported error type.
func (t watchedTransport) exchangeIdentity(req *http.Request) (*http.Response, error) {
	res, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errIdentityDown, err)
	}
	if temporaryStatus(res.StatusCode) {
		res.Body.Close()
		return nil, fmt.Errorf("%w: HTTP %d", errIdentityDown, res.StatusCode)
	}
	return res, nil
}

func temporaryStatus(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}
