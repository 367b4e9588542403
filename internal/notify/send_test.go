package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/internal/config"
)

var (
	webhook = config.Notification{Webhook: &config.Webhook{URLEnv: "URL", SecretEnv: "SECRET"}}
	slack   = config.Notification{Slack: &config.Slack{URLEnv: "URL"}}
	event   = Event{ID: "e1", Kind: NewFinding, Team: "pay", Repo: "acme/a", Count: 2, Link: "https://audit.example/r?a=1&b=2", Time: time.Unix(0, 0).UTC()}
)

func environment(address string) func(string) string {
	return func(name string) string { return map[string]string{"URL": address, "SECRET": "key"}[name] }
}

func deliver(t *testing.T, target config.Notification, e Event) (http.Header, []byte) {
	t.Helper()
	headers, bodies := make(chan http.Header, 1), make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		headers <- r.Header
		bodies <- body
	}))
	defer server.Close()
	if err := Send(t.Context(), target, environment(server.URL), e); err != nil {
		t.Fatal(err)
	}
	return <-headers, <-bodies
}

func TestWebhookIsSigned(t *testing.T) {
	header, body := deliver(t, webhook, event)
	mac := hmac.New(sha256.New, []byte("key"))
	mac.Write([]byte(header.Get(HeaderTimestamp) + "." + string(body)))
	if header.Get(HeaderSignature) != fmt.Sprintf("sha256=%x", mac.Sum(nil)) || header.Get(HeaderID) != "e1" {
		t.Errorf("headers: %v", header)
	}
	if at, err := strconv.ParseInt(header.Get(HeaderTimestamp), 10, 64); err != nil || time.Since(time.Unix(at, 0)) > time.Minute {
		t.Errorf("the timestamp is not the attempt's: %v", header)
	}
	const want = `{"format":1,"id":"e1","kind":"new_finding","team":"pay","repo":"acme/a","count":2,"link":"https://audit.example/r?a=1\u0026b=2","time":"1970-01-01T00:00:00Z"}`
	if string(body) != want {
		t.Errorf("body: %s", body)
	}
}

func TestSlackTextStaysText(t *testing.T) {
	e := event
	e.Repo = "<!channel>\n*a*"
	_, body := deliver(t, slack, e)
	var got slackMessage
	want := slackMessage{Text: "auditfleet: 2 new findings in &lt;!channel&gt; *a* (team pay)\nhttps://audit.example/r?a=1&amp;b=2"}
	if err := json.Unmarshal(body, &got); err != nil || got != want || !strings.Contains(string(body), `"mrkdwn":false`) {
		t.Errorf("got %s, %v", body, err)
	}
}

func TestFailures(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.FormValue("status"))
		w.Header().Set("Location", "/hidden?status=200")
		w.Header().Set("Retry-After", "7")
		http.Error(w, r.URL.String(), status)
	}))
	defer server.Close()
	closed, untrusted := httptest.NewServer(nil), httptest.NewTLSServer(nil)
	defer untrusted.Close()
	closed.Close()
	for address, retryable := range map[string]bool{
		server.URL + "/hidden?status=429": true, server.URL + "/hidden?status=503": true, closed.URL + "/hidden": true,
		server.URL + "/hidden?status=404": false, server.URL + "/hidden?status=307": false,
		untrusted.URL + "/hidden": false, "hidden": false, "http://[hidden": false, "": false,
	} {
		for _, target := range []config.Notification{webhook, slack} {
			err := Send(t.Context(), target, environment(address), event)
			e, ok := errors.AsType[*Error](err)
			if !ok || Retryable(err) != retryable || strings.Contains(err.Error(), "hidden") {
				t.Errorf("%s: got %v, retryable %t", address, err, Retryable(err))
			} else if strings.HasSuffix(address, "429") && e.RetryAfter != 7*time.Second {
				t.Errorf("RetryAfter is %s", e.RetryAfter)
			}
		}
	}
}

func TestFilters(t *testing.T) {
	kinds := []Kind{NewFinding, UrgentLead, RunStuck, RunIncomplete, QuotaThreshold, SweepEnded}
	if !slices.EqualFunc(kinds, config.EventKinds, func(k Kind, s string) bool { return string(k) == s }) {
		t.Errorf("the configuration knows %v", config.EventKinds)
	}
	target := config.Notification{Events: []string{"new_finding"}, Teams: []string{"pay"}}
	for e, want := range map[Event]bool{
		{Kind: NewFinding, Team: "pay"}: true, {Kind: NewFinding, Team: "web"}: false, {Kind: NewFinding}: false, {Kind: RunStuck, Team: "pay"}: false,
	} {
		if Wants(target, e) != want || !Wants(config.Notification{}, e) {
			t.Errorf("%+v: want %t", e, want)
		}
	}
}
