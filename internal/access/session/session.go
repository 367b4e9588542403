// Package session signs people in to the dashboard, with a token or through OIDC. A session lives
// in SQL, so any coordinator serves it, and its rights are worked out afresh for each request.
package session

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

const (
	sessionCookie = "auditfleet_session"
	// Lifetime is a long working day. It also bounds how long a person keeps a group that they have left.
	Lifetime = 12 * time.Hour
)

// Sessions is safe for concurrent use. Errors that are the visitor's to mend are faults. The caller
// guards SignIn and SignOut against cross-site requests, as it does any other form.
type Sessions struct {
	service *fleet.Service
}

// New returns the sessions of a fleet.
func New(service *fleet.Service) *Sessions { return &Sessions{service: service} }

// Identify says who is signed in, or returns an Unauthenticated fault.
func (s *Sessions) Identify(r *http.Request) (access.Principal, error) {
	stored, err := s.service.Catalog.BrowserSession(r.Context(), access.Hash(s.cookie(r, sessionCookie)))
	if errors.Is(err, catalog.ErrNotFound) {
		err = fault.Unauthenticated.New("sign in first")
	}
	if err != nil {
		return access.Principal{}, err
	}
	return s.principal(r.Context(), stored)
}

func (s *Sessions) principal(ctx context.Context, stored catalog.BrowserSession) (who access.Principal, err error) {
	if stored.TokenHash != "" {
		who, err = s.service.Bearer(ctx, stored.TokenHash)
	} else {
		who, err = fromGroups(s.service.Config(), stored.Person, stored.Groups)
	}
	who.Door = access.Dashboard
	return who, err
}

// SignIn starts a session that lasts no longer than the token, and sets its cookie.
func (s *Sessions) SignIn(w http.ResponseWriter, r *http.Request, token string) (access.Principal, error) {
	return s.open(w, r, catalog.BrowserSession{TokenHash: access.Hash(strings.TrimSpace(token))})
}

func (s *Sessions) open(w http.ResponseWriter, r *http.Request, stored catalog.BrowserSession) (access.Principal, error) {
	who, err := s.principal(r.Context(), stored)
	if err == nil {
		err = who.Require(access.Read)
	}
	secret := access.NewSecret()
	if err == nil {
		stored.Hash, stored.Expires.Time = access.Hash(secret), time.Now().Add(Lifetime)
		err = s.service.Catalog.AddBrowserSession(r.Context(), stored)
	}
	if who.Name != "" { // a stranger must not be able to fill the log
		s.service.Record(r.Context(), who, "sign in", "", err)
	}
	if err != nil {
		return access.Principal{}, err
	}
	s.setCookie(w, r, sessionCookie, secret, Lifetime)
	return who, nil
}

// SignOut ends the request's session, if it has one, and removes its cookie.
func (s *Sessions) SignOut(w http.ResponseWriter, r *http.Request) error {
	s.setCookie(w, r, sessionCookie, "", -time.Second)
	who, err := s.Identify(r)
	if fault.KindOf(err) != "" {
		return nil
	}
	if err == nil {
		err = s.service.Catalog.EndBrowserSession(r.Context(), access.Hash(s.cookie(r, sessionCookie)))
		s.service.Record(r.Context(), who, "sign out", "", err)
	}
	return err
}

// cookieName adds, over HTTPS, the prefix that stops a sibling host from planting the cookie.
func (s *Sessions) cookieName(r *http.Request, name string) (_ string, secure bool) {
	if r.TLS != nil || strings.HasPrefix(s.service.Config().PublicURL, "https:") {
		return "__Host-" + name, true
	}
	return name, false
}

func (s *Sessions) cookie(r *http.Request, name string) string {
	name, _ = s.cookieName(r, name)
	cookie, err := r.Cookie(name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie uses Lax, since the identity provider's redirect and links in chat come from other sites.
func (s *Sessions) setCookie(w http.ResponseWriter, r *http.Request, name, value string, life time.Duration) {
	name, secure := s.cookieName(r, name)
	http.SetCookie(w, &http.Cookie{Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode})
}
