package operations_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

var (
	chart      = deployed("helm", "auditfleet")
	production = "--values=" + deployed("helm", "auditfleet", "values-production.yaml")
)

const kubeVersion = "--kube-version=1.34.0"

// render returns the chart's objects by kind and name, as in "Deployment/auditfleet-worker".
func render(b *testbed.Bed, flags ...string) map[string]gjson.Result {
	b.T.Helper()
	objects := map[string]gjson.Result{}
	text := b.Exec("helm", append([]string{"template", "auditfleet", chart, kubeVersion}, flags...)...).Wait().Expect(0).Stdout
	for _, document := range regexp.MustCompile(`(?m)^---$`).Split(text, -1)[1:] {
		object := parseYAML(b.T, document)
		objects[object.Get("kind").String()+"/"+object.Get("metadata.name").String()] = object
	}
	return objects
}

func TestTheChartLintsAndRefusesBadValues(t *testing.T) {
	t.Parallel()
	b := testbed.New(t, sim.Options{})
	b.Exec("helm", "lint", "--strict", chart, kubeVersion).Wait().Expect(0)
	b.Exec("helm", "lint", "--strict", chart, kubeVersion, production).Wait().Expect(0)
	for value, says := range map[string]string{"mode=cluster": "temporal", "worker.slot=3": "slot", "ingress.enabled=true": "host",
		"worker.autoscaling.enabled=true": "prometheusAddress", "config.nats.url=nats://nats:4222": "nats"} {
		b.Exec("helm", "template", chart, kubeVersion, "--set", value).Wait().Expect(1, says)
	}
}

// kube is an API server with no kubelet and no controller: it judges and stores objects.
type kube struct {
	*testbed.Bed
	url, token string
	client     *http.Client
}

func startKube(t *testing.T) *kube {
	b, port := testbed.New(t, sim.Options{}), freePort(t)
	k := &kube{url: "https://127.0.0.1:" + port, token: rand.Text()}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	authority := b.Path("certs", "apiserver.crt")
	b.Write(b.Dir, map[string]string{"tokens.csv": k.token + ",admin,admin,system:masters\n",
		"accounts.key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		"kubeconfig": fmt.Sprintf("{apiVersion: v1, kind: Config, current-context: t, contexts: [{name: t, context: {cluster: t, user: t}}], "+
			"clusters: [{name: t, cluster: {server: %q, certificate-authority: %q}}], users: [{name: t, user: {token: %q}}]}", k.url, authority, k.token)})
	etcd, peer := "http://"+testbed.FreeAddress(t), "http://"+testbed.FreeAddress(t)
	b.Exec("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	server := b.Exec("kube-apiserver", "--etcd-servers="+etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port,
		"--endpoint-reconciler-type=none", "--cert-dir=certs", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-issuer="+k.url, "--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
		"--service-cluster-ip-range=10.96.0.0/24")
	roots := x509.NewCertPool()
	whileRunning(t, server, "it has a certificate", func() bool {
		certificate, _ := os.ReadFile(authority)
		return roots.AppendCertsFromPEM(certificate)
	})
	k.Bed, k.client = b.With("KUBECONFIG="+b.Path("kubeconfig")), &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	whileRunning(t, server, "the API server is ready", func() bool { return k.has("/readyz") })
	return k
}

func (k *kube) send(method, path, body string) (int, string) {
	request, err := http.NewRequest(method, k.url+path, strings.NewReader(body))
	check(k.T, err)
	request.Header = http.Header{"Authorization": {"Bearer " + k.token}, "Content-Type": {"application/json"}}
	response, err := k.client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(answer)
}

func (k *kube) has(path string) bool {
	status, _ := k.send(http.MethodGet, path, "")
	return status == http.StatusOK
}

func (k *kube) create(path, body string) {
	k.T.Helper()
	if status, answer := k.send(http.MethodPost, path, body); status != http.StatusCreated {
		k.T.Fatalf("%s: %s", path, answer)
	}
}

// define stands in for an operator's resource definition, and so checks none of its fields.
func (k *kube) define(group, version, kind string) {
	plural := strings.ToLower(kind) + "s"
	k.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(`{"metadata": {"name": "%[1]s.%[2]s"}, "spec": {"group": %[2]q,
		"scope": "Namespaced", "names": {"plural": %[1]q, "kind": %[3]q}, "versions": [{"name": %[4]q, "served": true, "storage": true,
		"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`, plural, group, kind, version))
	testbed.Eventually(k.T, kind+" is served", func() bool { return k.has("/apis/" + group + "/" + version + "/" + plural) })
}

// install puts the chart in a namespace of this level, and makes a pod of each template as a
// controller would. It returns the refusals, by component.
func (k *kube) install(namespace, level string, flags ...string) (pods int, refused map[string]string) {
	k.create("/api/v1/namespaces", fmt.Sprintf(`{"metadata": {"name": %q, "labels": {"pod-security.kubernetes.io/enforce": %q}}}`, namespace, level))
	k.create("/api/v1/namespaces/"+namespace+"/serviceaccounts", `{"metadata": {"name": "default"}}`)
	flags = append(flags, "--namespace", namespace)
	k.Exec("helm", append([]string{"upgrade", "--install", "auditfleet", chart, "--create-namespace"}, flags...)...).Wait().Expect(0)
	refused = map[string]string{}
	for _, object := range render(k.Bed, flags...) {
		spec := object.Get("spec.template.spec")
		if object.Get("kind").String() == "Pod" {
			spec = object.Get("spec")
		}
		if !spec.Exists() {
			continue
		}
		pods++
		name := spec.Get("containers.0.name").String()
		status, answer := k.send(http.MethodPost, "/api/v1/namespaces/"+namespace+"/pods?fieldValidation=Strict", fmt.Sprintf(`{"metadata": {"name": %q}, "spec": %s}`, name, spec.Raw))
		if status != http.StatusCreated {
			refused[name] = gjson.Get(answer, "message").String()
		} else if strings.Contains(answer, "serviceAccountToken") || !gjson.Get(answer, "spec.containers.0.securityContext.readOnlyRootFilesystem").Bool() {
			k.T.Errorf("%s in %s has a service account token, or a writable root", name, namespace)
		}
	}
	return pods, refused
}

func TestPodSecurityAdmitsTheChartAtTheStatedLevels(t *testing.T) {
	t.Parallel()
	k := startKube(t)
	k.define("keda.sh", "v1alpha1", "ScaledObject")
	k.define("monitoring.coreos.com", "v1", "ServiceMonitor")
	k.define("monitoring.coreos.com", "v1", "PrometheusRule")
	const noSandbox = "--set=sandbox.enabled=false"
	for namespace, c := range map[string]struct {
		level   string
		flags   []string
		pods    int
		refused string
	}{
		"default-values":        {"privileged", nil, 2, ""},
		"production":            {"privileged", []string{production}, 3, ""},
		"default-no-sandbox":    {"restricted", []string{noSandbox, "--set=coordinator.maintenance=true"}, 2, ""},
		"production-no-sandbox": {"restricted", []string{production, noSandbox}, 3, ""},
		"production-restricted": {"restricted", []string{production}, 3, "worker"},
	} {
		pods, refused := k.install(namespace, c.level, c.flags...)
		if c.refused != "" && !strings.Contains(refused[c.refused], "procMount") {
			t.Errorf("%s: admission did not refuse the %s for its sandbox: %v", namespace, c.refused, refused)
		}
		if delete(refused, c.refused); pods != c.pods || len(refused) > 0 {
			t.Errorf("%s: of %d pods, these were refused: %v", namespace, pods, refused)
		}
	}
}
