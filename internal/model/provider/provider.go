// Package provider calls models over Anthropic Messages, OpenAI Responses and
// Chat Completions.
//
// The official SDKs supply authentication, the cloud adapters and the event
// stream decoder. Request bodies are built here, because the SDKs would encode
// a prefix of several hundred kilobytes again for every turn of every agent.
package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/auditfleet/auditfleet/internal/model"
)

// defaultIdle allows for a model that reasons at length without streaming it.
const defaultIdle = 5 * time.Minute

// protocol is one wire format.
type protocol interface {
	path() string
	encode(model.Request) (body, error)
	newDecoder() decoder
}

type client struct {
	endpoint model.Endpoint
	protocol protocol
	post     postFunc
	idle     time.Duration
	// headers have their variables expanded, but not yet {team} and {run}.
	headers map[string]string
	// secrets are removed from every error message.
	secrets []string
}

// New returns a client for the endpoint, without calling the model. Keep one
// client for each endpoint: it owns the connections and any access token.
//
// The environment is read through getenv alone, except that Bedrock and Vertex
// fall back on their SDKs' own credential chains.
func New(ctx context.Context, e model.Endpoint, getenv func(string) string) (model.Client, error) {
	e = e.WithEnvironment(getenv)
	if err := cmp.Or(e.Validate(), e.CheckCredentials(getenv)); err != nil {
		return nil, err
	}
	c := &client{endpoint: e, idle: cmp.Or(time.Duration(e.IdleSeconds*float64(time.Second)), defaultIdle)}
	if err := c.connect(ctx, getenv); err != nil {
		return nil, fmt.Errorf("model %s: %w", e.Model, err)
	}
	return c, nil
}

func (c *client) connect(ctx context.Context, getenv func(string) string) error {
	e := c.endpoint
	var key string
	for _, name := range append(e.Variables(), e.KeyEnv()) {
		if name == "" {
			continue
		}
		value := strings.TrimSpace(getenv(name))
		if !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("%s holds a line break or control character: set it again", name)
		}
		if name == e.KeyEnv() {
			key = value
		}
		c.secrets = append(c.secrets, value)
	}
	c.headers = make(map[string]string, len(e.Headers))
	for name, value := range e.Headers {
		c.headers[name] = model.ExpandVariables(value, getenv)
	}
	hc, err := newHTTPClient(e, getenv)
	if err != nil {
		return err
	}
	switch e.Provider() {
	case model.Anthropic:
		c.protocol = messages{e}
		c.post, err = anthropicPost(ctx, e, hc, key, getenv)
	case model.OpenAI:
		c.protocol, c.post = responses{e}, openAIPost(e, hc, key)
	default:
		c.protocol, c.post = chat{e}, openAIPost(e, hc, key)
	}
	return err
}

// Send implements model.Client.
func (c *client) Send(ctx context.Context, req model.Request) (model.Reply, error) {
	req.Prefix = cmp.Or(req.Prefix, &model.Prefix{})
	b, err := c.protocol.encode(req)
	if err != nil {
		return model.Reply{}, c.explain(failure{class: model.BadRequest, detail: err.Error()})
	}
	callCtx, a := beginAttempt(ctx, b, c.requestHeaders(req), c.idle)
	defer a.end()

	reply, failed := c.exchange(callCtx, a, req.OnStart)
	if failed == nil {
		reply.RequestID, reply.Rate = requestID(a.responseHeader), rateInfo(a.responseHeader)
		return reply, nil
	}
	if ctx.Err() != nil {
		return model.Reply{}, ctx.Err()
	}
	if errors.Is(context.Cause(callCtx), errIdle) {
		failed.detail = fmt.Sprintf("it was silent for %s, the limit that idle_seconds sets", c.idle)
	}
	e := c.explain(*failed)
	e.RequestID, e.Rate = requestID(a.responseHeader), rateInfo(a.responseHeader)
	e.RetryAfter = retryAfter(a.responseHeader, failed.detail)
	e.Usage, e.UsageKnown = reply.Usage, reply.UsageKnown
	return model.Reply{}, e
}

// exchange returns, along with a failure, whatever usage was reported.
func (c *client) exchange(ctx context.Context, a *attempt, onStart func()) (model.Reply, *failure) {
	res, err := c.post(ctx, c.protocol.path())
	if rejected, ok := errors.AsType[*failure](err); ok {
		return model.Reply{}, rejected
	}
	if err != nil {
		return model.Reply{}, a.connectionFailure(err)
	}
	defer res.Body.Close()
	reply, failed := readStream(res, c.protocol.newDecoder(), onStart)
	if failed == nil {
		a.drain(res.Body)
	}
	return reply, failed
}

func (c *client) requestHeaders(req model.Request) http.Header {
	h := make(http.Header, len(c.headers))
	fill := strings.NewReplacer("{team}", oneLine(req.Team), "{run}", oneLine(req.Run))
	for name, value := range c.headers {
		h.Set(name, fill.Replace(value))
	}
	return h
}
