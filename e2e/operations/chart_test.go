package operations_test

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// siteValues are those that a test must set: its ports, its repository and the simulator. Stores
// are further lines of fleet.yaml.
func siteValues(b *testbed.Bed, stores string) string {
	b.Repo("shop", source("shop", "SIM:confirmed"))
	config := strings.ReplaceAll(fleetOf(b, gitHost(b)+"/shop")+stores, "\n", "\n  ")
	b.Write(b.Dir, map[string]string{"site.yaml": fmt.Sprintf("adminTokenSecret: auditfleet-admin\ncoordinator: {port: %s, metricsPort: %s}\nworker: {healthPort: %s}\nconfig:\n  %s\n",
		freePort(b.T), freePort(b.T), freePort(b.T), config)})
	return "--values=" + b.Path("site.yaml")
}

// confirmThrough runs the chart's own test, and then an audit that needs the sandbox.
func confirmThrough(b *testbed.Bed, coordinator *pod, token string) {
	client := b.With("AUDITFLEET_SERVER="+coordinator.url("http"), "AUDITFLEET_TOKEN="+token)
	testbed.Eventually(b.T, "a worker has reported", func() bool { return !strings.Contains(client.Run("doctor").Stdout, "none is connected") })
	client.Run("doctor").Expect(0, "sandbox with")
	client.Run("audit", "acme/shop", "--out", b.Path("out")).Expect(0)
	if run := b.Folder(b.Path("out")); len(run.Findings) != 1 || run.Findings[0].Verdict != contract.Confirmed {
		b.T.Errorf("want one confirmed finding: %+v", run.Findings)
	}
}

func TestTheDefaultPodAudits(t *testing.T) {
	t.Parallel()
	b, token := testbed.New(t, sim.Options{}), access.Hash(rand.Text())
	objects := render(b, siteValues(b, ""), "--set=coordinator.secretEnv={keys}")
	coordinator := startPod(b, objects, "coordinator", secrets{"auditfleet-admin": {"token": token}, "keys": {"ANTHROPIC_API_KEY": testbed.Key}})
	confirmThrough(b, coordinator, token)
	coordinator.drain()
}

func TestTheProductionPodsAuditWithLeastPrivilege(t *testing.T) {
	t.Parallel()
	b, token := testbed.New(t, sim.Options{}), access.Hash(rand.Text())
	stores := *b // its variables must not reach the client
	nats, s3, temporal := restrictedNATS(&stores), restrictedS3(&stores), stores.Temporal()
	database, folder, _ := strings.Cut(stores.Postgres(), "host=")
	folder, err := url.QueryUnescape(folder)
	check(t, err)
	known := secrets{"auditfleet-admin": {"token": token},
		"auditfleet-coordinator": {"DATABASE_URL": database + "host=/sockets", "NATS_PASSWORD": coordinatorPassword, "AWS_ACCESS_KEY_ID": testbed.AccessKey, "AWS_SECRET_ACCESS_KEY": testbed.SecretKey},
		"auditfleet-worker":      {"ANTHROPIC_API_KEY": testbed.Key, "NATS_PASSWORD": workerPassword, "AWS_ACCESS_KEY_ID": workerKey, "AWS_SECRET_ACCESS_KEY": workerPassword}}
	objects := render(b, production, siteValues(b, fmt.Sprintf("nats: {url: 'nats://%s'}\ns3: {endpoint: 'http://%s'}\ntemporal: {address: '%s', namespace: default}",
		nats.Address, s3.Address, temporal.Address)))
	if config := objects["ConfigMap/auditfleet-worker"].Get("data").Raw; regexp.MustCompile(`temporal|database|sources|coordinator`).MatchString(config) {
		t.Errorf("workers are told too much: %s", config)
	}
	coordinator, worker := startPod(b, objects, "coordinator", known, folder+"/.s.PGSQL.5432"), startPod(b, objects, "worker", known)
	confirmThrough(b, coordinator, token)

	_, scrape := get(coordinator.url("metrics") + "/metrics")
	for _, name := range []string{"PrometheusRule/auditfleet-monitoring", "ConfigMap/auditfleet-monitoring", "ScaledObject/auditfleet-worker"} {
		checkMetrics(t, name, objects[name].Raw, scrape)
	}
	checkNATSRefusals(t, nats.Address)
	checkS3Refusals(t, s3.Address)
	worker.drain()
	coordinator.drain()
}

// checkMetrics holds every metric that text names, and each of its matchers, against a scrape.
func checkMetrics(t *testing.T, name, text, scrape string) {
	uses := regexp.MustCompile(`(auditfleet_\w+)(?:\{(\w+)(!?=)\\+"(\w+)\\+"\})?`).FindAllStringSubmatch(text, -1)
	if len(uses) < 2 {
		t.Errorf("%s names no metrics", name)
	}
	for _, use := range uses {
		series := `(?m)^` + use[1] + `[ {]`
		switch use[3] {
		case "=":
			series += `.*\b` + use[2] + `="` + use[4] + `"`
		case "!=":
			series += `.*\b` + use[2] + `="`
		}
		if !regexp.MustCompile(series).MatchString(scrape) {
			t.Errorf("%s uses %s, which the coordinator does not serve", name, use[0])
		}
	}
}

func TestAWorkerThatMustHaveASandboxSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	b.NATS()
	b.With("PATH="+b.Dir, "AUDITFLEET_S3_ENDPOINT="+b.SimURL, "AUDITFLEET_S3_BUCKET=unused", "AWS_ACCESS_KEY_ID=unused", "AWS_SECRET_ACCESS_KEY=unused").
		Exec(testbed.Binary(t, "worker"), "--require-sandbox").Wait().Expect(contract.ExitUsage, "there is no sandbox", "bubblewrap")
}
