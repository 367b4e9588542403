package dashboard_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// visitor uses the dashboard with no browser, and so with no script.
type visitor struct {
	t      testing.TB
	url    string
	client *http.Client
}

type answer struct {
	t testing.TB
	*http.Response
	body string
}

func signedIn(t testing.TB, s scene, token string) visitor {
	jar, _ := cookiejar.New(nil) // never fails
	v := visitor{t, s.URL, &http.Client{Jar: jar}}
	v.post("/login", "token="+url.QueryEscape(token)).expect(http.StatusOK, "Overview")
	return v
}

func (v visitor) send(method, path, form string, header http.Header) answer {
	v.t.Helper()
	request, err := http.NewRequest(method, v.url+path, strings.NewReader(form))
	if err != nil {
		v.t.Fatal(err)
	}
	request.Header = header
	header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.client.Do(request)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		v.t.Fatal(err)
	}
	return answer{v.t, response, string(body)}
}

func (v visitor) get(path string) answer { return v.send(http.MethodGet, path, "", http.Header{}) }
func (v visitor) post(path, form string) answer {
	return v.send(http.MethodPost, path, form, http.Header{})
}

func (a answer) expect(status int, texts ...string) answer {
	a.t.Helper()
	if a.StatusCode != status {
		a.t.Fatalf("%s answered %d, not %d:\n%s", a.Request.URL, a.StatusCode, status, a.body)
	}
	for _, text := range texts {
		if !strings.Contains(a.body, text) {
			a.t.Fatalf("%s does not say %q:\n%s", a.Request.URL, text, a.body)
		}
	}
	return a
}

var (
	localLink = regexp.MustCompile(`href="(/[^"]*)`)
	inline    = regexp.MustCompile(`<[^>"]*("[^"]*"[^>"]*)*\s(style|on\w+)=|<style|<script>`)
)

// crawl follows every link from the overview, and returns all that it read. Each must lead to a page.
func (v visitor) crawl() string {
	var read strings.Builder
	seen := map[string]bool{"/": true}
	for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
		page := v.get(queue[0]).expect(http.StatusOK)
		if page.Header.Get("Content-Disposition") != "" {
			continue
		}
		if policy := page.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") || inline.MatchString(page.body) {
			v.t.Errorf("%s has the policy %q, or something inline: %s", queue[0], policy, inline.FindString(page.body))
		}
		read.WriteString(page.body)
		for _, match := range localLink.FindAllStringSubmatch(page.body, -1) {
			if link, _, _ := strings.Cut(html.UnescapeString(match[1]), "#"); !seen[link] {
				seen[link], queue = true, append(queue, link)
			}
		}
	}
	return read.String()
}

func everyPage(t *testing.T, s scene) {
	const receipt, form = "the marker is live", `action="/findings/triage" id="triage"`
	for role, want := range map[string]struct {
		token       string
		source, act bool
	}{
		"admin":   {s.AdminToken, true, true},
		"viewer":  {s.Token("viewer", "--role", "viewer", "--team", "pay"), true, false},
		"auditor": {s.Token("auditor", "--role", "auditor"), false, false},
	} {
		read := signedIn(t, s, want.token).crawl()
		if source := strings.Contains(read, receipt) || strings.Contains(read, `class="source"`); source != want.source || strings.Contains(read, form) != want.act {
			t.Errorf("the %s is shown source: %t, and triage: %t", role, source, strings.Contains(read, form))
		}
		if !strings.Contains(read, "views.py") || strings.Contains(read, "<b class=planted") {
			t.Errorf("the %s was shown no finding, or planted markup", role)
		}
	}
}

func otherTeam(t *testing.T, s scene) {
	finding := call(t, s, api.ListFindings, fleet.FindingQuery{Repo: "billing-core"}).Items[0]
	owner, stranger := signedIn(t, s, s.member), signedIn(t, s, s.Token("stranger", "--team", "web"))
	run := "/runs/" + finding.Run
	for _, path := range []string{"/findings/" + finding.ID, "/findings?repo=" + finding.Repo, "/findings.csv?repo=" + finding.Repo, "/repos/" + finding.Repo,
		run, run + "/report.html", run + "/source?file=views.py&line=1", run + "/agents/" + call(t, s, api.RunAgents, fleet.RunRef{ID: finding.Run}).Items[0].ID} {
		owner.get(path).expect(http.StatusOK)
		stranger.get(path).expect(http.StatusNotFound)
	}
	stranger.post("/findings/triage", "kind=reopen&reason=x&finding="+finding.ID).expect(http.StatusNotFound)
	stranger.post(run+"/cancel", "").expect(http.StatusNotFound)
	stranger.get("/spend?team=pay").expect(http.StatusOK, "Nothing was spent")
	read := stranger.crawl() + stranger.get("/?team=pay").body + stranger.get("/findings?team=pay&state=all").body
	for _, secret := range []string{"billing-core", "views.py", finding.Run, finding.Repo} {
		if strings.Contains(read, secret) {
			t.Errorf("another team is shown %q", secret)
		}
	}
}

func guardedForms(t *testing.T, s scene) {
	pending := call(t, s, api.ListFindings, fleet.FindingQuery{Pending: true}).Items[0]
	admin, member := signedIn(t, s, s.AdminToken), signedIn(t, s, s.member)
	form := "finding=" + pending.ID + "&back=/findings/" + pending.ID
	for _, header := range []http.Header{{"Sec-Fetch-Site": {"cross-site"}}, {"Sec-Fetch-Site": {"same-site"}}, {"Origin": {"https://elsewhere.example"}}} {
		admin.send(http.MethodPost, "/findings/approve", form, header).expect(http.StatusForbidden, "another site")
	}
	member.post("/findings/approve", form).expect(http.StatusForbidden, "second person")
	member.post("/findings/triage", form+"&kind=answer&reason=What+I+typed").expect(http.StatusBadRequest, "only a lead has a question", "What I typed</textarea>")
	member.post("/runs", "back=/runs/new&repo=billing-core&max_cost=lots").expect(http.StatusBadRequest, "number of dollars", `value="billing-core"`)
	admin.post("/findings/approve", form).expect(http.StatusOK, "Approved 1 decision", "False positive")
	admin.get("/findings?severity=dire").expect(http.StatusBadRequest, "severity is one of")

	nobody := visitor{t, s.URL, &http.Client{}}
	nobody.get("/findings/"+pending.ID).expect(http.StatusOK, "Sign in", `value="/findings/`+pending.ID)
	nobody.post("/login", "token=wrong").expect(http.StatusUnauthorized, "Sign in")
	if left := admin.post("/theme", "back=//elsewhere.example").Request.URL; left.String() != s.URL+"/" {
		t.Errorf("a form led to %s", left)
	}
}
