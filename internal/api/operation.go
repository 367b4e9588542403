// Package api serves the fleet's operations as JSON over HTTP, and calls them. Each operation is
// declared once, with its Go types, for the server, the client and the OpenAPI document.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"reflect"
	"regexp"

	"github.com/gorilla/schema"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

const (
	// Prefix is the path below which the operations are served.
	Prefix = "/api/v1"
	// maxBody leaves room for a hundred thousand imported scanner results.
	maxBody = 64 << 20
)

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

// Operation is one route. The fields of In are named by their JSON tags: those in Path come from
// there, and the others from the query of a GET or the body of anything else.
type Operation[In, Out any] struct {
	Method, Path, Summary string
	Do                    func(*fleet.Service, context.Context, access.Principal, In) (Out, error)
}

// Route is an operation, or a handler of bytes, as the server and the OpenAPI document need it.
type Route struct {
	Method, Path, Summary string
	// In and Out are the Go types. Consumes and Produces name the media type of a body that is no JSON.
	In, Out            reflect.Type
	Consumes, Produces string
	// Serve writes the answer, unless it returns an error.
	Serve func(s *fleet.Service, who access.Principal, w http.ResponseWriter, r *http.Request) error
}

// Route returns the operation's route.
func (o Operation[In, Out]) Route() Route {
	return Route{Method: o.Method, Path: o.Path, Summary: o.Summary, In: reflect.TypeFor[In](), Out: reflect.TypeFor[Out](),
		Serve: func(s *fleet.Service, who access.Principal, w http.ResponseWriter, r *http.Request) error {
			var in In
			if r.Method != http.MethodGet {
				decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody))
				decoder.DisallowUnknownFields()
				if err := decoder.Decode(&in); err != nil && !errors.Is(err, io.EOF) {
					return fault.Invalid.New("the request's body: %v", err)
				}
			}
			if err := Parameters(r, o.Path, &in); err != nil {
				return err
			}
			noteTarget(r, in)
			out, err := o.Do(s, r.Context(), who, in)
			if err == nil {
				noteResult(r, out)
				writeJSON(w, http.StatusOK, out)
			}
			return err
		}}
}

var parameters = func() *schema.Decoder {
	decoder := schema.NewDecoder()
	decoder.SetAliasTag("json")
	return decoder
}()

// Parameters fills in from the request's path, which has the given pattern, and from the query of a GET.
func Parameters[In any](r *http.Request, pattern string, in *In) error {
	values := url.Values{}
	if r.Method == http.MethodGet {
		values = r.URL.Query()
	}
	for _, match := range pathParameter.FindAllStringSubmatch(pattern, -1) {
		values.Set(match[1], r.PathValue(match[1]))
	}
	return fault.Invalid.Wrap(parameters.Decode(in, values))
}

var statuses = map[fault.Kind]int{
	fault.Invalid: http.StatusBadRequest, fault.Unauthenticated: http.StatusUnauthorized, fault.Forbidden: http.StatusForbidden,
	fault.NotFound: http.StatusNotFound, fault.Conflict: http.StatusConflict, fault.OverQuota: http.StatusTooManyRequests,
}

// Explain returns the status and the message for an error. The cause of one that is no fault goes
// to the log, and to the caller only if they own the machine.
func Explain(logger *slog.Logger, who access.Principal, r *http.Request, err error) (int, *fault.Error) {
	var known *fault.Error
	if errors.As(err, &known) {
		return statuses[known.Kind], known
	}
	if who.Local {
		return http.StatusInternalServerError, &fault.Error{Message: err.Error()}
	}
	if r.Context().Err() == nil {
		logger.Error("request failed", "route", r.Pattern, "error", err)
	}
	return http.StatusInternalServerError, &fault.Error{Message: "the coordinator failed; its log has the cause"}
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the caller has gone
}
