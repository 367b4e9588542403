package testbed

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/api"
)

// Fleet is a running `coordinator serve`. It keeps its address and its data across restarts.
type Fleet struct {
	URL, AdminToken string
	// Client calls as the first administrator.
	Client *api.Client
	// Config is the path of fleet.yaml.
	Config string
	// Process is the latest start.
	*Process

	bed  *Bed
	args []string
}

// Serve writes fleet.yaml into the bed's folder, starts a coordinator on it, and waits until that
// answers. A second one on the same bed has the same token, and needs its own --data-dir.
func (b *Bed) Serve(fleetYAML string, flags ...string) *Fleet {
	b.T.Helper()
	address := FreeAddress(b.T)
	f := &Fleet{URL: "http://" + address, AdminToken: access.Hash(b.Dir), Config: b.Path("fleet.yaml"), bed: b}
	f.Client = f.As(f.AdminToken)
	f.args = append([]string{"serve", "--config", f.Config, "--listen", address}, flags...)
	b.Write(b.Dir, map[string]string{"fleet.yaml": fleetYAML + "\n"})
	return f.Start()
}

// Start starts a coordinator that has ended, and waits until it answers.
func (f *Fleet) Start() *Fleet {
	f.bed.T.Helper()
	f.Process = f.bed.With("AUDITFLEET_ADMIN_TOKEN=" + f.AdminToken).Start(f.args...)
	Eventually(f.bed.T, "the coordinator serves", func() bool {
		f.mustRun()
		return healthy(f.URL + "/healthz")
	})
	return f
}

// Restart kills the coordinator as kill -9 does, and starts it again.
func (f *Fleet) Restart() {
	f.bed.T.Helper()
	f.Kill()
	f.Start()
}

// As returns a client with another token.
func (f *Fleet) As(token string) *api.Client {
	return &api.Client{URL: f.URL, Token: token, HTTP: http.DefaultClient}
}

// CLI returns a bed whose commands go to this fleet, with the token.
func (f *Fleet) CLI(token string) *Bed {
	return f.bed.With("AUDITFLEET_SERVER="+f.URL, "AUDITFLEET_TOKEN="+token)
}

// Token makes a token for a person of its own, with the flags of `coordinator token create`, such
// as "--role", "viewer", "--team", "payments". The fleet must use the bed's own data folder.
func (f *Fleet) Token(person string, flags ...string) string {
	f.bed.T.Helper()
	result := f.bed.Run(append([]string{"token", "create", person, "--person", person, "--json"}, flags...)...).Expect(0)
	var made struct{ Secret string }
	if err := json.NewDecoder(strings.NewReader(result.Stdout)).Decode(&made); err != nil {
		f.bed.T.Fatal(err)
	}
	return made.Secret
}

// With returns a copy of the bed whose processes have more variables.
func (b *Bed) With(env ...string) *Bed {
	other := *b
	other.Env = slices.Concat(b.Env, env)
	return &other
}
