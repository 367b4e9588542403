package access_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// awaitLog returns the first line of a coordinator's log with this message.
func awaitLog(t *testing.T, p *testbed.Process, message string) (line gjson.Result) {
	t.Helper()
	testbed.Eventually(t, "the log says "+message, func() bool {
		select {
		case <-p.Done():
			t.Fatalf("the coordinator has ended:\n%s", p.Stderr())
		default:
		}
		line = gjson.Get(p.Stderr(), `..#(msg%"`+message+`*")`)
		return line.Exists()
	})
	return line
}

func TestTheFirstTokenIsShownOnce(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	for _, weak := range []string{"admin", strings.Repeat("ab", 32)} {
		b.With("AUDITFLEET_ADMIN_TOKEN="+weak).Run("serve", "--listen", "127.0.0.1:0").Expect(2, "too weak")
	}
	lender := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	b.Write(b.Dir, map[string]string{"key.pem": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		"cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))})
	b.Run("serve", "--listen", "127.0.0.1:0", "--tls-cert", "key.pem", "--tls-key", "key.pem").Expect(2, "TLS certificate")

	var token string
	for _, shown := range []bool{true, false} {
		p := b.Start("serve", "--listen", "127.0.0.1:0", "--tls-cert", "cert.pem", "--tls-key", "key.pem")
		url := awaitLog(t, p, "serving").Get("url").String()
		printed := regexp.MustCompile(`aft_\w+`).FindString(p.Stdout())
		if token += printed; (printed != "") != shown || strings.Contains(p.Stderr(), token) {
			t.Fatalf("the token belongs on the first start's standard output only:\n%s%s", p.Stdout(), p.Stderr())
		}
		if info := send(t, lender.Client(), http.MethodGet, url+"/api/v1/info", token, ""); info.get("you.role").String() != "admin" {
			t.Errorf("the token does not work over TLS at %s: %s", url, info.body)
		}
		p.Signal(syscall.SIGTERM)
		p.Wait().Expect(0, "stopping")
	}
	if data, err := os.ReadFile(b.Path("data", "catalog.db")); err != nil || strings.Contains(string(data), token) {
		t.Errorf("the catalog must exist, and not hold the token: %v", err)
	}
}

func TestReloadAndRotation(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	f := b.Serve("teams: {red: {}}")
	admin := caller{t, f, f.AdminToken}
	wantAll(t, "/readyz", fetch(t, f.URL+"/readyz", "").body, "database: ok", "nats: ok", "s3: ok", "temporal: ok")
	b.Run("serve", "--listen", "127.0.0.1:0").Expect(2, "another coordinator")
	if push := send(t, http.DefaultClient, http.MethodPost, f.URL+"/webhooks/push", "", "{}"); push.status != http.StatusUnauthorized {
		t.Errorf("an unsigned push gave %d", push.status)
	}

	b.Write(b.Dir, map[string]string{"fleet.yaml": "teams: {blue: {}}\nteems: {}\n"})
	wantAll(t, "the refusal", awaitLog(t, f.Process, "reload refused").Raw, "fleet.yaml:2", "teems")
	wantAll(t, "/metrics", fetch(t, f.URL+"/metrics", f.AdminToken).body, "auditfleet_config_reload_ok 0")
	red := admin.mint(object{"name": "old", "teams": []string{"red"}})

	b.Write(b.Dir, map[string]string{"fleet.yaml": "teams: {blue: {}}\n"})
	f.Signal(syscall.SIGHUP)
	awaitLog(t, f.Process, "configuration reloaded")
	wantAll(t, "/metrics", fetch(t, f.URL+"/metrics", f.AdminToken).body, "auditfleet_config_reload_ok 1")
	admin.mint(object{"name": "new", "teams": []string{"blue"}})

	f.AdminToken += "0"
	f.Restart()
	admin.expect(http.StatusUnauthorized, http.MethodGet, "/info", nil)
	caller{t, f, f.AdminToken}.get("/info")
	red.get("/info")
}
