package api

import (
	"context"
	"net/http"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// Perform does the operation for a request that came in by another door, and writes it to the
// audit log as the API would.
func (o Operation[In, Out]) Perform(s *fleet.Service, who access.Principal, r *http.Request, in In) (Out, error) {
	about := target{}
	r = r.WithContext(context.WithValue(r.Context(), targetKey{}, about))
	noteTarget(r, in)
	out, err := o.Do(s, r.Context(), who, in)
	if err == nil {
		noteResult(r, out)
	}
	s.Record(r.Context(), who, o.Method+" "+o.Path, about.String(), err)
	return out, err
}
