package provider

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// anyProtocol is a stream that each decoder takes as an empty reply.
func anyProtocol() *script {
	return &script{events: append(messagesEnding("end_turn"), `{"type":"response.completed"}`, chatFinish("stop"))}
}

func writeFile(t *testing.T, data []byte) string {
	name := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(name, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestCredentialsAndPaths(t *testing.T) {
	for _, name := range []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "OPENAI_ORG_ID"} {
		t.Setenv(name, "ambient")
	}
	t.Setenv("AWS_BEARER_TOKEN_BEDROCK", "")
	env := map[string]string{"KEY": " " + dummyKey + "\n", "AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy"}
	for _, c := range []struct {
		e                  model.Endpoint
		path, header, want string
	}{
		{model.Endpoint{Model: claude, APIKeyEnv: "KEY"}, "/v1/messages", "Authorization", "Bearer " + dummyKey},
		{model.Endpoint{Model: claude, APIKeyEnv: "KEY", Cloud: model.Azure}, "/v1/messages", "X-Api-Key", dummyKey},
		{model.Endpoint{Model: gpt, APIKeyEnv: "KEY"}, "/responses", "Authorization", "Bearer " + dummyKey},
		{model.Endpoint{Model: local, Headers: map[string]string{"X-Tag": "{run} ${KEY}"}}, "/chat/completions", "X-Tag", "${KEY} " + dummyKey},
		{model.Endpoint{Model: gpt, APIKeyEnv: "KEY", Cloud: model.Azure}, "/responses", "Api-Key", dummyKey},
		{model.Endpoint{Model: "anthropic/m", Cloud: model.Bedrock, Region: "r"}, "/model/m/invoke-with-response-stream", "Authorization", "AWS4-HMAC-SHA256 Credential=dummy/"},
		{model.Endpoint{Model: "anthropic/m", Cloud: model.Bedrock, Region: "r", APIKeyEnv: "KEY"}, "/model/m/invoke-with-response-stream", "Authorization", "Bearer " + dummyKey},
		{model.Endpoint{Model: "anthropic/m", Cloud: model.Vertex, Region: "r", Project: "p", APIKeyEnv: "KEY"},
			"/v1/projects/p/locations/r/publishers/anthropic/models/m:streamRawPredict", "Authorization", "Bearer " + dummyKey},
	} {
		s := anyProtocol()
		server := httptest.NewServer(s)
		c.e.BaseURL = server.URL
		req := newRequest(100)
		req.Run = "${KEY}"
		send(t, mustNew(t, c.e, func(name string) string { return env[name] }), req)
		server.Close()
		got := s.last.Load()
		if got.path != c.path || !strings.HasPrefix(got.header.Get(c.header), c.want) ||
			strings.Contains(fmt.Sprint(got.header), "ambient") || !strings.Contains(got.body.Raw, "the task") {
			t.Errorf("%+v: sent %s with %v", c.e, got.path, got.header)
		}
	}
}

func TestAccessProgram(t *testing.T) {
	s := anyProtocol()
	send(t, connect(t, model.Endpoint{Model: gpt, AccessProgram: "daybreak_blue"}, s), newRequest(100))
	if got := s.last.Load().body.Get("access_programs.cyber").Str; got != "daybreak_blue" {
		t.Errorf("sent %q", got)
	}
}

func TestWorkloadIdentity(t *testing.T) {
	e := model.Endpoint{Model: claude, Identity: &model.Identity{TokenFile: writeFile(t, []byte("jwt")), FederationRuleID: "fdrl_1", OrganizationID: "o"}}
	for status, class := range map[int]model.Class{200: "", 401: model.BadKey, 503: model.Unreachable} {
		s, mux := anyProtocol(), http.NewServeMux()
		mux.Handle("/v1/messages", s)
		mux.HandleFunc("/v1/oauth/token", func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, `{"access_token":"minted","token_type":"Bearer","expires_in":3600}`)
		})
		c := connect(t, e, mux)
		if class != "" {
			if got := fails(t, c, newRequest(100), class); got.Billed {
				t.Errorf("%+v", got)
			}
			continue
		}
		send(t, c, newRequest(100))
		if h := s.last.Load().header; h.Get("Authorization") != "Bearer minted" || h.Get("X-Api-Key") != "" {
			t.Errorf("sent %v", h)
		}
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	eachProtocol(t, func(t *testing.T, e model.Endpoint) {
		s := anyProtocol()
		elsewhere := httptest.NewServer(s)
		defer elsewhere.Close()
		fails(t, connect(t, e, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect)), newRequest(100), model.UnknownModel)
		if s.last.Load() != nil {
			t.Error("the request went elsewhere")
		}
	})
}

func TestPrivateAuthority(t *testing.T) {
	server := httptest.NewUnstartedServer(sim.New(sim.Options{}))
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	e := model.Endpoint{Model: claude, BaseURL: server.URL}
	if got := fails(t, mustNew(t, e, dummyEnv), newRequest(100), model.BadKey); !strings.Contains(got.Message, "ca_file") {
		t.Error(got)
	}
	e.CAFile = writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	send(t, mustNew(t, e, dummyEnv), newRequest(400_000))
}

func TestProxy(t *testing.T) {
	var auth atomic.Value
	proxy := httptest.NewServer(sim.New(sim.Options{OnRequest: func(r *http.Request, _ []byte) { auth.Store(r.Header.Get("Proxy-Authorization")) }}))
	defer proxy.Close()
	e := model.Endpoint{Model: gpt, Proxy: "http://user:${PROXY_API_KEY}@" + proxy.Listener.Addr().String()}
	send(t, connect(t, e, http.NotFoundHandler()), newRequest(100))
	if auth.Load() == "" {
		t.Error("the proxy got no password")
	}
}
