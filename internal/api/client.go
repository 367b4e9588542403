package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/internal/fault"
)

// ErrUnreachable says that the coordinator did not answer. It may do so again.
var ErrUnreachable = errors.New("the coordinator did not answer")

// Client calls one coordinator.
type Client struct {
	// URL has no trailing slash.
	URL   string
	Token string
	HTTP  *http.Client
}

// Call performs the operation. An error that the caller can mend is a *fault.Error.
func (o Operation[In, Out]) Call(ctx context.Context, c *Client, in In) (Out, error) {
	var out Out
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	query := url.Values{}
	for name, value := range gjson.ParseBytes(body).Map() {
		for _, item := range value.Array() {
			query.Add(name, item.String())
		}
	}
	path := pathParameter.ReplaceAllStringFunc(o.Path, func(parameter string) string {
		name := parameter[1 : len(parameter)-1]
		defer query.Del(name)
		return url.PathEscape(query.Get(name))
	})
	if o.Method == http.MethodGet {
		path, body = path+"?"+query.Encode(), nil
	}
	answer, err := c.Do(ctx, o.Method, path, "application/json", bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	defer answer.Close()
	if err := json.NewDecoder(answer).Decode(&out); err != nil {
		return out, fmt.Errorf("%w in full, or %s is no coordinator: %w", ErrUnreachable, c.URL, err)
	}
	return out, nil
}

// Do sends a request to a path below Prefix, and returns the body of a successful answer.
func (c *Client) Do(ctx context.Context, method, path, mediaType string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+Prefix+path, body)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	request.Header.Set("Content-Type", mediaType)
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var failure fault.Error
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&failure) != nil || failure.Message == "" {
		return nil, fmt.Errorf("%w: %s said %s", ErrUnreachable, c.URL, response.Status)
	}
	return nil, &failure
}
