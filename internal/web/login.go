package web

import (
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/auditfleet/auditfleet/internal/access/session"
	"github.com/auditfleet/auditfleet/internal/api"
)

// The cookies of the dashboard's own. Neither grants anything.
const (
	themeCookie  = "auditfleet_theme"
	noticeCookie = "auditfleet_notice"
)

type loginView struct{ Next, SingleSignOn string }

func (s *site) loginFrame(w http.ResponseWriter, r *http.Request) frame {
	view := loginView{Next: session.LocalPath(r.FormValue("next"))}
	if s.sessions.HasOIDC() {
		view.SingleSignOn = address(session.StartPath, url.Values{"next": {view.Next}})
	}
	return newFrame(w, visit{Request: r}, page{Template: "login", Title: "Sign in", Data: view})
}

func (s *site) loginForm(w http.ResponseWriter, r *http.Request) error {
	s.render(w, http.StatusOK, s.loginFrame(w, r))
	return nil
}

func (s *site) login(w http.ResponseWriter, r *http.Request) error {
	who, err := s.sessions.SignIn(w, r, r.PostFormValue("token"))
	if err == nil {
		http.Redirect(w, r, session.LocalPath(r.FormValue("next")), http.StatusSeeOther)
		return nil
	}
	status, body := api.Explain(s.fleet.Logger, who, r, err)
	f := s.loginFrame(w, r)
	f.Refusal = body.Message
	s.render(w, status, f)
	return nil
}

func (s *site) logout(w http.ResponseWriter, r *http.Request) error {
	err := s.sessions.SignOut(w, r)
	if err == nil {
		http.Redirect(w, r, "/login", http.StatusSeeOther)
	}
	return err
}

func setTheme(w http.ResponseWriter, r *http.Request) {
	setCookie(w, themeCookie, r.PostFormValue("theme"), 365*day)
	http.Redirect(w, r, back(r), http.StatusSeeOther)
}

// setNotice leaves a message for the next page.
func setNotice(w http.ResponseWriter, notice string) {
	if notice != "" {
		setCookie(w, noticeCookie, notice, time.Minute)
	}
}

func setCookie(w http.ResponseWriter, name, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{Name: name, Value: url.QueryEscape(value), Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode})
}

func cookie(r *http.Request, name string) string {
	c, err := r.Cookie(name)
	if err != nil {
		return ""
	}
	value, _ := url.QueryUnescape(c.Value) // a damaged one is as good as none
	return value
}

// newFrame takes the waiting notice, unless the request is a live page's own refresh.
func newFrame(w http.ResponseWriter, v visit, p page) frame {
	f := frame{page: p, Who: v.who, URL: v.URL, Theme: themes[max(0, slices.Index(themes, cookie(v.Request, themeCookie)))]}
	if notice := cookie(v.Request, noticeCookie); notice != "" && v.Header.Get("X-Refresh") == "" {
		f.Notice = notice
		setCookie(w, noticeCookie, "", -time.Second)
	}
	return f
}
