package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/fault"
)

// The server mounts StartOIDC and FinishOIDC at these paths. StartPath takes ?next=/a/local/path.
const (
	StartPath    = "/auth/oidc/start"
	CallbackPath = "/auth/oidc/callback"
)

const (
	loginCookie     = "auditfleet_login"
	loginLifetime   = 10 * time.Minute
	providerTimeout = 15 * time.Second
)

var errNonce = errors.New("the ID token has the nonce of another sign-in")

// localPath matches no address that a browser would take to another site.
var localPath = regexp.MustCompile(`^/([^/\\\pC\pZ][^\\\pC\pZ]*)?$`)

// LocalPath returns next if it is a path on this server, and otherwise "/".
func LocalPath(next string) string {
	if localPath.MatchString(next) {
		return next
	}
	return "/"
}

// HasOIDC reports whether people can sign in at StartPath.
func (s *Sessions) HasOIDC() bool { return s.service.Config().OIDC != nil }

// client asks the provider for its addresses on every login, so that an outage of the provider
// never stops the coordinator and a reload needs no care.
func (s *Sessions) client(ctx context.Context, cfg *config.Fleet) (*oidc.Provider, *oauth2.Config, error) {
	if cfg.OIDC == nil {
		return nil, nil, fault.NotFound.New("this fleet has no identity provider: sign in with a token")
	}
	provider, err := oidc.NewProvider(ctx, cfg.OIDC.Issuer)
	if err != nil {
		return nil, nil, fmt.Errorf("the identity provider: %w", err)
	}
	client := &oauth2.Config{ClientID: cfg.OIDC.ClientID, Endpoint: provider.Endpoint(), Scopes: cfg.OIDC.Scopes, RedirectURL: cfg.PublicURL + CallbackPath}
	if cfg.OIDC.ClientSecretEnv != "" {
		client.ClientSecret, err = config.Secret(s.service.Getenv, cfg.OIDC.ClientSecretEnv)
	}
	return provider, client, err
}

// StartOIDC sends the browser to the identity provider. The state, the nonce and the PKCE verifier
// wait in a cookie, which ties the login to this browser.
func (s *Sessions) StartOIDC(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), providerTimeout)
	defer cancel()
	_, client, err := s.client(ctx, s.service.Config())
	if err != nil {
		return err
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	login := url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}, "next": {r.URL.Query().Get("next")}}
	s.setCookie(w, r, loginCookie, login.Encode(), loginLifetime)
	http.Redirect(w, r, client.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), http.StatusSeeOther)
	return nil
}

// FinishOIDC takes the provider's answer, starts a session, and sends the browser where it was going.
func (s *Sessions) FinishOIDC(w http.ResponseWriter, r *http.Request) error {
	login, _ := url.ParseQuery(s.cookie(r, loginCookie)) // a damaged cookie has no state
	s.setCookie(w, r, loginCookie, "", -time.Second)
	answer := r.URL.Query()
	if !same(login.Get("state"), answer.Get("state")) {
		return fault.Unauthenticated.New("this sign-in has expired, or began in another browser: start again")
	}
	if answer.Has("error") {
		return fault.Unauthenticated.New("the identity provider refused the sign-in: %.80q", answer.Get("error"))
	}
	stored, err := s.exchange(r.Context(), answer.Get("code"), login)
	if err == nil {
		_, err = s.open(w, r, stored)
	}
	if err == nil {
		w.Header().Set("Location", LocalPath(login.Get("next")))
		w.WriteHeader(http.StatusSeeOther)
	}
	return err
}

func same(want, got string) bool {
	return want != "" && subtle.ConstantTimeCompare([]byte(want), []byte(got)) == 1
}

func (s *Sessions) exchange(ctx context.Context, code string, login url.Values) (stored catalog.BrowserSession, err error) {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	cfg := s.service.Config()
	provider, client, err := s.client(ctx, cfg)
	if err != nil {
		return stored, err
	}
	granted, err := client.Exchange(ctx, code, oauth2.VerifierOption(login.Get("verifier")))
	var token *oidc.IDToken
	if err == nil {
		raw, _ := granted.Extra("id_token").(string)
		token, err = provider.Verifier(&oidc.Config{ClientID: client.ClientID}).Verify(ctx, raw)
	}
	if err != nil || !same(login.Get("nonce"), token.Nonce) {
		s.service.Logger.Warn("a sign-in was refused", "error", cmp.Or(err, errNonce))
		return stored, fault.Unauthenticated.New("the identity provider's answer was not accepted, and the coordinator's log says why: start again")
	}
	var claims map[string]json.RawMessage
	if err := token.Claims(&claims); err != nil {
		return stored, err
	}
	// An address that nobody verified could be anyone's, and so make one person count as two.
	stored.Person = "oidc:" + token.Subject
	if email := gjson.ParseBytes(claims["email"]).String(); strings.Contains(email, "@") && gjson.ParseBytes(claims["email_verified"]).Bool() {
		stored.Person = strings.ToLower(email)
	}
	for _, group := range gjson.ParseBytes(claims[cfg.OIDC.GroupsClaim]).Array() {
		stored.Groups = append(stored.Groups, group.String())
	}
	return stored, nil
}

// fromGroups gives a person the first role that fits: admin, auditor, viewer, member.
func fromGroups(cfg *config.Fleet, person string, groups []string) (access.Principal, error) {
	in := func(wanted []string) bool {
		return slices.ContainsFunc(wanted, func(group string) bool { return slices.Contains(groups, group) })
	}
	who := access.Principal{Name: person, Person: person}
	for _, name := range cfg.TeamNames() {
		if in(cfg.Teams[name].Groups) {
			who.Teams = append(who.Teams, name)
		}
	}
	switch {
	case cfg.OIDC == nil:
		return access.Principal{}, fault.Unauthenticated.New("this fleet no longer has an identity provider: sign in with a token")
	case in(cfg.OIDC.AdminGroups):
		who.Role = access.Admin
	case in(cfg.OIDC.AuditorGroups):
		who.Role = access.Auditor
	case len(who.Teams) == 0:
		return who, fault.Unauthenticated.New("%s is in no group that this fleet knows: ask an administrator to add one to a team", person)
	case in(cfg.OIDC.ViewerGroups):
		who.Role = access.Viewer
	default:
		who.Role = access.Member
	}
	return who, nil
}
