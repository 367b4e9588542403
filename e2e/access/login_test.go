package access_test

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// browser keeps cookies, and follows no redirect by itself.
type browser struct {
	t *testing.T
	*http.Client
	base string
}

func newBrowser(t *testing.T, base string) browser {
	jar, _ := cookiejar.New(nil) // it cannot fail
	return browser{t, &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, base}
}

func (b browser) open(address string) answer {
	if strings.HasPrefix(address, "/") {
		address = b.base + address
	}
	return send(b.t, b.Client, http.MethodGet, address, "", "")
}

func (b browser) submit(path string, form url.Values) answer {
	return send(b.t, b.Client, http.MethodPost, b.base+path, "", form.Encode(), "Content-Type", "application/x-www-form-urlencoded")
}

func (b browser) signedIn() bool { return b.open("/repos").status == http.StatusOK }

// authorise goes to the identity provider, with edit applied on the way, and returns the way back.
func (b browser) authorise(next string, edit func(url.Values)) string {
	to, err := url.Parse(b.open("/auth/oidc/start?next=" + url.QueryEscape(next)).header.Get("Location"))
	if err != nil || to.Query().Get("code_challenge_method") != "S256" {
		b.t.Fatalf("the way to the provider is %v, %v", to, err)
	}
	query := to.Query()
	if edit != nil {
		edit(query)
	}
	to.RawQuery = query.Encode()
	return b.open(to.String()).header.Get("Location")
}

func TestSignInThroughOIDC(t *testing.T) {
	t.Parallel()
	provider, err := mockoidc.Run()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = provider.Shutdown() })
	b := testbed.New(t, sim.Options{})
	b.Env = append(b.Env, "OIDC_SECRET="+provider.ClientSecret)
	files := map[string]string{"app.py": "print(1)\n"}
	config := fleetOf(b, b.Repo("shop", files), "blue", b.Repo(watchedRepo, files), "red")
	f := b.Serve(config)
	b.Write(b.Dir, map[string]string{"fleet.yaml": config + fmt.Sprintf(`public_url: %s
oidc: {issuer: %q, client_id: %q, client_secret_env: OIDC_SECRET, scopes: [openid, email, groups], admin_groups: [platform], viewer_groups: [interns]}
`, f.URL, provider.Issuer(), provider.ClientID)})
	awaitLog(t, f.Process, "configuration reloaded")
	signIn := func(name string, verified bool, next string, groups ...string) (browser, answer) {
		provider.QueueUser(&mockoidc.MockUser{Subject: name, Email: name + "@example.com", EmailVerified: verified, Groups: groups})
		visitor := newBrowser(t, f.URL)
		return visitor, visitor.open(visitor.authorise(next, nil))
	}

	member, arrival := signIn("member", true, "/runs?state=running", "blue-devs")
	if page := member.open("/repos").body; arrival.header.Get("Location") != "/runs?state=running" || !strings.Contains(page, "shop") || strings.Contains(page, canary) {
		t.Errorf("a member goes on to the page that they wanted, and sees only their team: %v\n%s", arrival, page)
	}
	viewer, _ := signIn("viewer", false, "/", "blue-devs", "interns")
	viewer.submit("/runs", url.Values{"repo": {"shop"}})
	admin, arrival := signIn("admin", true, "//other.example/", "platform")
	if arrival.header.Get("Location") != "/" || !strings.Contains(admin.open("/repos").body, canary) {
		t.Errorf("an administrator stays on this site, and sees every team: %v", arrival)
	}
	if stranger, arrival := signIn("stranger", true, "/", "sales"); stranger.signedIn() || !strings.Contains(arrival.body, "no group") {
		t.Errorf("someone in no known group: %v", arrival)
	}
	wantAll(t, "the log", caller{t, f, f.AdminToken}.get("/audit-log").get("items.#.[person,door,action,outcome]").Raw,
		`"member@example.com","dashboard","sign in","ok"`, `"oidc:viewer","dashboard","POST /runs","forbidden"`)

	for _, parameter := range []string{"state", "nonce", "code_challenge"} {
		provider.QueueUser(&mockoidc.MockUser{Subject: "admin", Groups: []string{"platform"}})
		visitor := newBrowser(t, f.URL)
		back := visitor.authorise("/", func(q url.Values) { q.Set(parameter, strings.Repeat("x", 43)) })
		if got := visitor.open(back); got.status != http.StatusUnauthorized || visitor.signedIn() {
			t.Errorf("a sign-in with the wrong %s gave %d", parameter, got.status)
		}
	}
}

func TestASessionLastsAsLongAsItsToken(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	b.Postgres()
	config := fleetOf(b, b.Repo("shop", map[string]string{"app.py": "print(1)\n"}), "blue")
	f := b.Serve(config)
	admin := caller{t, f, f.AdminToken}
	signIn := func(token string) (browser, answer) {
		visitor := newBrowser(t, f.URL)
		return visitor, visitor.submit("/login", url.Values{"token": {token}})
	}
	for _, token := range []string{"", "unknown", admin.mint(object{"name": "ci", "repo": "shop"}).token} {
		if visitor, _ := signIn(token); visitor.signedIn() {
			t.Errorf("the token %q opened a session", token)
		}
	}
	brief := admin.mint(object{"name": "brief", "role": "admin", "expires": time.Now().Add(3 * time.Second)})
	passing, _ := signIn(brief.token)
	member := admin.mint(object{"name": "member", "teams": []string{"blue"}})
	staying, arrival := signIn(member.token)
	wantAll(t, "the cookie", arrival.header.Get("Set-Cookie"), "HttpOnly", "SameSite=Lax")
	if got := staying.open("/api/v1/info").status; got != http.StatusUnauthorized {
		t.Errorf("the API took a cookie: %d", got)
	}
	leaving, arrival := signIn(member.token)
	leaving.submit("/logout", nil)
	cookie, _, _ := strings.Cut(arrival.header.Get("Set-Cookie"), ";")
	if got := send(t, leaving.Client, http.MethodGet, f.URL+"/repos", "", "", "Cookie", cookie); got.status == http.StatusOK {
		t.Error("a cookie outlived signing out")
	}

	if f.Restart(); !staying.signedIn() {
		t.Fatal("a session did not survive a restart")
	}
	f.CLI(f.AdminToken).Run("token", "revoke", member.get("/info").get("you.token").String()).Expect(0)
	if staying.signedIn() {
		t.Error("a session outlived its token")
	}
	testbed.Eventually(t, "the brief token's session has ended", func() bool { return !passing.signedIn() })
	wantAll(t, "the refusal", brief.expect(http.StatusUnauthorized, http.MethodGet, "/info", nil).body, "expired")
	f.CLI(f.AdminToken).Run("token", "list").Expect(0, "revoked", "expired", "AUDITFLEET_ADMIN_TOKEN")
	f.CLI(f.AdminToken).Run("audit-log").Expect(0, "sign out")

	b.Write(b.Dir, map[string]string{"fleet.yaml": config + "public_url: https://audit.example.com\n"})
	awaitLog(t, f.Process, "configuration reloaded")
	_, arrival = signIn(f.AdminToken)
	wantAll(t, "the cookie behind HTTPS", arrival.header.Get("Set-Cookie"), "__Host-", "Secure")
}
