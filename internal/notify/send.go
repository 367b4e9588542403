package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/auditfleet/auditfleet/internal/config"
)

// The headers of a webhook.
const (
	HeaderID        = "X-Auditfleet-Id"
	HeaderTimestamp = "X-Auditfleet-Timestamp"
	HeaderSignature = "X-Auditfleet-Signature"
)

const (
	timeout = 15 * time.Second
	// longestRetryAfter keeps a receiver from shelving an event for days.
	longestRetryAfter = time.Hour
)

// Error is every failure of Send. Of the URL it shows at most the host, and it shows nothing of the reply's body.
type Error struct {
	Cause string
	// Retryable means that the same attempt may succeed later.
	Retryable bool
	// RetryAfter is the wait that the receiver asked for, if any.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return "notification not delivered: " + e.Cause }

// Retryable reports whether trying again can help with an error of Send.
func Retryable(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Retryable
}

// Sign returns the signature header for a timestamp header and a body.
func Sign(secret, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(timestamp + "."))
	mac.Write(body)
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}

// Send makes one attempt to deliver the event, whatever the target's filters: see Wants.
// It follows no redirect.
func Send(ctx context.Context, target config.Notification, getenv func(string) string, e Event) error {
	req, err := newRequest(ctx, target, getenv, e)
	if err != nil {
		return &Error{Cause: err.Error()}
	}
	client := http.Client{Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	res, err := client.Do(req)
	if err != nil {
		return unreached(req.URL.Host, err)
	}
	defer res.Body.Close()
	if res.StatusCode/100 == 2 {
		return nil
	}
	return rejected(req.URL.Host, res)
}

func newRequest(ctx context.Context, target config.Notification, getenv func(string) string, e Event) (*http.Request, error) {
	if target.Slack != nil {
		req, _, err := post(ctx, "", target.Slack.URLEnv, getenv, e.slack())
		return req, err
	}
	w := target.Webhook
	secret, err := config.Secret(getenv, w.SecretEnv)
	if err != nil {
		return nil, err
	}
	req, body, err := post(ctx, w.URL, w.URLEnv, getenv, struct {
		Format int `json:"format"`
		Event
	}{Format, e})
	if err != nil {
		return nil, err
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	req.Header.Set(HeaderID, url.PathEscape(e.ID))
	req.Header.Set(HeaderTimestamp, timestamp)
	req.Header.Set(HeaderSignature, Sign(secret, timestamp, body))
	return req, nil
}

// post builds a request to address, or else to the URL in the variable.
func post(ctx context.Context, address, variable string, getenv func(string) string, message any) (*http.Request, []byte, error) {
	body, err := json.Marshal(message)
	if err == nil && address == "" {
		address, err = config.Secret(getenv, variable)
	}
	if err != nil {
		return nil, nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil || req.URL.Host == "" || req.URL.Scheme != "https" && req.URL.Scheme != "http" {
		return nil, nil, fmt.Errorf("%s must hold a URL that starts with https://", variable)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "auditfleet")
	return req, body, nil
}

func unreached(host string, err error) *Error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // the wrapper repeats the URL
	}
	cause := "the connection failed or the reply was not HTTP" // the client's words may quote the reply
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &Error{Cause: fmt.Sprintf("%s: %v", host, e)}
	}
	if _, ok := errors.AsType[net.Error](err); ok || errors.Is(err, context.Canceled) {
		cause = err.Error()
	}
	return &Error{Cause: host + ": " + cause, Retryable: true}
}

func rejected(host string, res *http.Response) *Error {
	status := res.StatusCode
	e := &Error{Cause: fmt.Sprintf("%s answered %d %s", host, status, http.StatusText(status))}
	switch {
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		e.Retryable = true
		if seconds, err := strconv.ParseUint(res.Header.Get("Retry-After"), 10, 32); err == nil {
			e.RetryAfter = min(time.Duration(seconds)*time.Second, longestRetryAfter)
		}
	case status/100 == 3:
		e.Cause += ": redirects are not followed, so configure the final URL"
	default:
		e.Cause += ": check the URL and the secret"
	}
	return e
}
