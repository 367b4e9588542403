package provider

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"mime"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"

	"github.com/auditfleet/auditfleet/internal/model"
)

const (
	maxErrorBody = 64 << 10
	// maxStream is over twice what 128,000 tokens take, streamed one by one.
	maxStream = 96 << 20
	// drainTime is the wait for the end of a response after its last event.
	drainTime = 250 * time.Millisecond
)

var errIdle = errors.New("the response fell silent")

// attempt is one call. It reaches the SDK's middleware through the context.
type attempt struct {
	body           body
	header         http.Header
	responseHeader http.Header

	idle    time.Duration
	silence *time.Timer
	cancel  context.CancelCauseFunc
	// authorised means that credentials were obtained; connected, that the
	// request may have reached the server.
	authorised, connected atomic.Bool
}

type attemptKey struct{}

func beginAttempt(ctx context.Context, b body, header http.Header, idle time.Duration) (context.Context, *attempt) {
	ctx, cancel := context.WithCancelCause(ctx)
	a := &attempt{body: b, header: header, idle: idle, cancel: cancel}
	a.silence = time.AfterFunc(idle, func() { cancel(errIdle) })
	return context.WithValue(ctx, attemptKey{}, a), a
}

func attemptOf(ctx context.Context) *attempt {
	a, _ := ctx.Value(attemptKey{}).(*attempt)
	return a
}

func (a *attempt) end() {
	a.silence.Stop()
	a.cancel(nil)
}

// drain reads a finished response to its end, so that its connection is reused.
func (a *attempt) drain(r io.Reader) {
	timer := time.AfterFunc(drainTime, func() { a.cancel(nil) })
	defer timer.Stop()
	_, _ = io.Copy(io.Discard, r) // The reply is complete: an error costs only the connection.
}

// carryAttempt is the outermost middleware of both SDKs. It attaches the body
// without copying it, and turns any response but a stream into a *failure.
func carryAttempt(req *http.Request, next func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	a := attemptOf(req.Context())
	req.Body, req.ContentLength = a.body.open(), a.body.size()
	req.GetBody = func() (io.ReadCloser, error) { return a.body.open(), nil }
	req.Header.Set("Content-Type", "application/json")
	maps.Copy(req.Header, a.header)

	res, err := next(req)
	if err != nil {
		return nil, err
	}
	a.responseHeader = res.Header
	mediaType, _, _ := mime.ParseMediaType(res.Header.Get("Content-Type"))
	if res.StatusCode != http.StatusOK || mediaType == "application/json" || mediaType == "text/html" {
		defer res.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBody)) // The status decides if the body is cut.
		return nil, responseFailure(res.StatusCode, res.Header, string(text))
	}
	res.Body = watchedBody{http.MaxBytesReader(nil, res.Body, maxStream), a}
	return res, nil
}

// watchedBody puts off the idle timeout whenever bytes arrive.
type watchedBody struct {
	io.ReadCloser
	attempt *attempt
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.attempt.silence.Reset(b.attempt.idle)
	return b.ReadCloser.Read(p)
}

// connectionFailure classifies an error that came instead of a response.
func (a *attempt) connectionFailure(err error) *failure {
	f := &failure{class: model.Unreachable, detail: err.Error()}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case a.connected.Load():
		f.class, f.billed = model.Overloaded, true
	case untrusted:
		f.class, f.summary = model.BadKey, "has a certificate that is not trusted"
		f.remedy = "If it is a private gateway, name its certificate authority in ca_file."
	case !a.authorised.Load() && !identityOutage(err):
		f.class, f.summary = model.BadKey, "was not called, because no credentials could be obtained"
	}
	return f
}

// identityOutage reports whether a service that issues credentials was down,
// rather than unwilling.
func identityOutage(err error) bool {
	if google, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return temporaryStatus(google.Response.StatusCode)
	}
	if aws, ok := errors.AsType[statusError](err); ok && temporaryStatus(aws.HTTPStatusCode()) {
		return true
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, errIdentityDown) || errors.Is(err, context.Canceled)
}

type statusError interface {
	error
	HTTPStatusCode() int
}
