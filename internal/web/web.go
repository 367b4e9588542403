// Package web is the dashboard: pages drawn on the server from what fleet.Service tells whoever is
// signed in, so that its permissions are the API's.
//
// To add a page, write a view, a file in templates/pages that defines "content", a line in routes,
// and perhaps an entry in navigation.
package web

import (
	"context"
	"html/template"
	"net/http"
	"net/url"
	"strings"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/access/session"
	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// maxForm has room for a page of ids and the longest reason, many times over.
const maxForm = 256 << 10

type site struct {
	fleet       *fleet.Service
	sessions    *session.Sessions
	mux         *http.ServeMux
	pages       map[string]*template.Template
	highlighter highlighter
}

// Handler serves the dashboard, and the paths through which people sign in.
func Handler(service *fleet.Service, sessions *session.Sessions) http.Handler {
	s := &site{fleet: service, sessions: sessions, mux: http.NewServeMux(), pages: parsePages(), highlighter: newHighlighter()}
	s.routes()
	guard := http.NewCrossOriginProtection()
	guard.SetDenyHandler(s.open(func(http.ResponseWriter, *http.Request) error {
		return fault.Forbidden.New("this form was sent from another site, so nothing was changed")
	}))
	guarded := guard.Handler(s.mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		guarded.ServeHTTP(w, r)
	})
}

func (s *site) routes() {
	for path, v := range map[string]view{
		"/{$}": s.overview, "/teams": s.teams, "/spend": s.spend, "/workers": s.workers,
		"/findings": s.findingList("findings", contract.Confirmed), "/leads": s.findingList("leads", contract.NeedsValidation), "/findings/{id}": s.finding,
		"/repos": s.repos, "/repos/{id}": s.repo,
		"/runs": s.runs, "/runs/new": s.startForm, "/runs/{id}": s.run, "/runs/{id}/source": s.source, "/runs/{id}/agents/{agent}": s.transcript,
		"/sweeps": s.sweeps, "/sweeps/{id}": s.sweep,
		"/dependents": s.dependents, "/groups": s.groups, "/variants/{id}": s.variants,
	} {
		s.mux.Handle("GET "+path, s.show(v))
	}
	for path, a := range map[string]action{
		"/findings/triage": s.triage, "/findings/approve": s.approve, "/findings/{id}/assign": s.assign,
		"/runs": s.start, "/runs/{id}/pause": s.pause, "/runs/{id}/resume": s.resume, "/runs/{id}/cancel": s.cancel,
		"/sweeps": s.startSweep, "/sweeps/{id}/{verb}": s.steerSweep,
		"/findings/{id}/trace": s.traceFinding, "/findings/{id}/variants": s.startVariants, "/groups/review": s.reviewGroups,
		"/holds/lift": s.liftHold, "/fleet/pause": s.pauseFleet, "/fleet/resume": s.resumeFleet,
	} {
		s.mux.Handle("POST "+path, s.act(a))
	}
	s.mux.Handle("POST /runs/new", s.show(s.startForm))
	s.mux.Handle("GET /runs/{id}/report.html", s.private(s.report))
	s.mux.Handle("GET "+api.FindingsCSVPath, s.private(func(w http.ResponseWriter, v visit) error { return api.ServeFindingsCSV(s.fleet, v.who, w, v.Request) }))
	s.mux.Handle("/", s.show(func(visit) (page, error) { return page{}, fault.NotFound.New("there is no page at this address") }))

	s.mux.HandleFunc("GET /static/{name}", serveAsset)
	s.mux.HandleFunc("POST /theme", setTheme)
	s.mux.Handle("GET /login", s.open(s.loginForm))
	s.mux.Handle("POST /login", s.open(s.login))
	s.mux.Handle("POST /logout", s.open(s.logout))
	s.mux.Handle("GET "+session.StartPath, s.open(s.sessions.StartOIDC))
	s.mux.Handle("GET "+session.CallbackPath, s.open(s.sessions.FinishOIDC))
}

// open serves anyone.
func (s *site) open(serve func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r); err != nil {
			s.fail(w, visit{Request: r}, err)
		}
	})
}

// private serves whoever is signed in, and sends anyone else to sign in.
func (s *site) private(serve func(http.ResponseWriter, visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, err := s.sessions.Identify(r)
		if err != nil {
			who = access.Principal{}
		} else if err = fault.Invalid.Wrap(r.ParseForm()); err == nil {
			err = serve(w, visit{r, who})
		}
		if fault.KindOf(err) == fault.Unauthenticated {
			next := r.URL.RequestURI()
			if r.Method != http.MethodGet {
				next = back(r)
			}
			http.Redirect(w, r, address("/login", url.Values{"next": {next}}), http.StatusSeeOther)
		} else if err != nil {
			s.fail(w, visit{r, who}, err)
		}
	})
}

// A view makes a page, and changes nothing.
type view func(visit) (page, error)

func (s *site) show(of view) http.Handler {
	return s.private(func(w http.ResponseWriter, v visit) error {
		p, err := of(v)
		if err != nil {
			return err
		}
		f, status := newFrame(w, v, p), http.StatusOK
		if refused, ok := v.Context().Value(refusalKey{}).(refusal); ok {
			f.Refusal, f.Draft, f.Live, status = refused.why, refused.form, 0, refused.status
		}
		s.render(w, status, f)
		return nil
	})
}

// An action makes a change. It returns where to go next, if not back, and what to say there.
type action func(visit) (next, notice string, err error)

// refusal is why an action did nothing. It travels with the request for the page that held the form.
type refusal struct {
	why    string
	status int
	form   url.Values
}

type refusalKey struct{}

func (s *site) act(do action) http.Handler {
	return s.private(func(w http.ResponseWriter, v visit) error {
		next, notice, err := do(v)
		if kind := fault.KindOf(err); kind != "" && kind != fault.Unauthenticated {
			return s.refuse(w, v, err)
		} else if err != nil {
			return err
		}
		if next == "" {
			next = back(v.Request)
		}
		setNotice(w, notice)
		http.Redirect(w, v.Request, next, http.StatusSeeOther)
		return nil
	})
}

// refuse shows the form's own page again, with the cause and with what was typed.
func (s *site) refuse(w http.ResponseWriter, v visit, cause error) error {
	status, body := api.Explain(s.fleet.Logger, v.who, v.Request, cause)
	ctx := context.WithValue(v.Context(), refusalKey{}, refusal{body.Message, status, v.PostForm})
	again, err := http.NewRequestWithContext(ctx, http.MethodGet, back(v.Request), nil)
	if err != nil {
		return cause
	}
	again.Header, again.Host, again.TLS = v.Header, v.Host, v.TLS
	s.mux.ServeHTTP(w, again)
	return nil
}

// back is the page that a form was on.
func back(r *http.Request) string { return session.LocalPath(r.PostFormValue("back")) }

func (s *site) fail(w http.ResponseWriter, v visit, err error) {
	status, body := api.Explain(s.fleet.Logger, v.who, v.Request, err)
	s.render(w, status, newFrame(w, v, page{Template: "error", Title: words(strings.ToLower(http.StatusText(status))), Data: body.Message}))
}
