package rules

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/contract"
)

func mustLoad(t *testing.T, s Settings) *Pack {
	t.Helper()
	p, err := Load(s)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

const pod = "apiVersion: v1\nkind: Pod\n"

func TestHitsLandOnTheirLine(t *testing.T) {
	p := mustLoad(t, Settings{})
	for _, c := range []struct{ file, text, want string }{
		{"a.yaml", pod + "---\n" + pod + "spec:\n  hostPID: true\n", "container-host-namespace:7"},
		{"a.yaml", "apiVersion: v1\nkind: CustomResourceDefinition\nspec: {hostPID: true}\n---\n" + pod + "spec: {hostPID: true}\n", "container-host-namespace:7"},
		{"a.json", "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"Pod\",\n\t\"spec\": {\n\t\t\"hostPID\": true}}", "container-host-namespace:5"},
		{"chart/templates/a.yaml", "{{/* a\nb */}}\n" + pod + "metadata:\n  labels: {{- include \"x\" . | nindent 4 }}\n    {{ .Key }}: {{ .Value }}\n" +
			"{{ if .A -}} data: {{- else -}} other: {{- end }}\nspec:\n{{ toYaml . | indent 2 }}\n  hostPID: true\n", "container-host-namespace:11"},
		{"Dockerfile", "FROM a\nRUN true \\\n# a comment\n && curl -k https://a.test\n", "tls-check-disabled:4"},
		{"Dockerfile", "FROM a\nRUN <<EOF\ntrue\ncurl -k https://a.test\nEOF\n", "tls-check-disabled:4"},
		{".github/workflows/a.yml", "jobs:\n a:\n  steps:\n  - run: |\n     true\n     echo ${{ github.head_ref }}\n", "actions-script-injection:6"},
		{"a.tf", "resource \"a\" \"b\" {\n policy = <<EOF\n{\"Statement\": {\n\"Resource\": \"*\",\n\"Action\": \"*\"}}\nEOF\n}\n", "iam-admin:5"},
		{"a.conf", "server {\n # }\n return 200 'a;\n}';\n autoindex\n on;\n}", "nginx-directory-listing:5"},
		{"a.go", "/* İ\nInsecureSkipVerify: true */\nvar a = `\nInsecureSkipVerify: true`\nvar b = T{InsecureSkipVerify: true} // nosec\n", "tls-check-disabled:5"},
	} {
		for _, text := range []string{c.text, "\ufeff" + strings.ReplaceAll(c.text, "\n", "\r\n")} {
			found, err := p.Check(c.file, text)
			var got []string
			for _, m := range found {
				got = append(got, fmt.Sprintf("%s:%d", m.Rule.ID, m.Line))
			}
			if err != nil || !slices.Equal(got, []string{c.want}) {
				t.Errorf("%q: got %v, %v; want %s", text, got, err, c.want)
			}
		}
	}
}

func TestOverwhelmingFilesAreRefused(t *testing.T) {
	bomb, mergeBomb := pod+"a0: &a0 [x, x]\n", pod+"a0: &a0 {x: y}\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		mergeBomb += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	p := mustLoad(t, Settings{})
	for name, c := range map[string]struct{ file, text, want string }{
		"aliases":   {"a.yaml", bomb, "aliases"},
		"merges":    {"a.yaml", mergeBomb, "aliases"},
		"circle":    {"a.yaml", pod + "a: &a {b: *a}", "nests"},
		"yaml":      {"a.yaml", pod + "a: " + strings.Repeat("[", 50_000), "depth"},
		"json":      {"a.json", `{"apiVersion": 1, "kind": ` + strings.Repeat("[", 50_000), "nests"},
		"brackets":  {"a.tf", "a = " + strings.Repeat("(", 50_000), "nests"},
		"operators": {"a.tf", "a = " + strings.Repeat("!", 50_000), "nests"},
		"size":      {"a.tf", strings.Repeat("a = 1\n", maxParsed), "larger"},
		"hits":      {"a.py", strings.Repeat("eval(a)\n", maxMatches+1), "only the first"},
		"nginx":     {"a.conf", strings.Repeat("server {", 50_000), "nests"},
	} {
		if _, err := p.Check(c.file, c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error about %s", name, err, c.want)
		}
	}
}

const operatorRule = `format: 1
rules:
  - id: acme-registry
    domain: configuration
    level: warning
    cwe: CWE-829
    message: The image is not ours.
    remedy: Mirror it.
    match:
      - {in: [kubernetes], at: '**.containers.image', not: '^registry\.example/'}
    examples:
      - file: pod.yaml
        hit: ["apiVersion: v1\nkind: Pod\ncontainers: [{image: nginx}]"]
        miss: ["apiVersion: v1\nkind: Pod\ncontainers: [{image: registry.example/a}]"]
`

func ruleFileWith(t *testing.T, from, to string) []string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "rules.yaml")
	if err := os.WriteFile(name, []byte(strings.Replace(operatorRule, from, to, 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{name}
}

func TestOperatorAddsAndDisables(t *testing.T) {
	p := mustLoad(t, Settings{Files: ruleFileWith(t, "", ""), Disable: []Disable{{"container-host-namespace", "nodes are single-tenant"}}})
	found, err := p.Check("a.yaml", pod+"spec: {hostPID: true, containers: [{image: nginx}]}")
	if err != nil || len(found) != 1 || found[0].Rule.ID != "acme-registry" || p.Disabled("permissions") != 1 {
		t.Errorf("got %v, %v", found, err)
	}
	if !hasRule(mustLoad(t, Settings{}).Rules(), "container-host-namespace") {
		t.Error("one pack's settings changed another")
	}
}

func TestBadSettingsNameTheCause(t *testing.T) {
	for want, s := range map[string]Settings{
		`line 3: rule "acme-registry": cwe`: {Files: ruleFileWith(t, "CWE-829", "829")},
		"line 8: field remedi":              {Files: ruleFileWith(t, "remedy", "remedi")},
		"missing closing":                   {Files: ruleFileWith(t, "^registry", "(registry")},
		"which it must miss":                {Files: ruleFileWith(t, "^registry", "^other")},
		"does not match the example":        {Files: ruleFileWith(t, "**.containers", "spec")},
		`unknown ` + "`in`":                 {Files: ruleFileWith(t, "[kubernetes]", "[k8s]")},
		"another rule has this id":          {Files: ruleFileWith(t, "acme-registry", "iam-admin")},
		"format 2":                          {Files: ruleFileWith(t, "format: 1", "format: 2")},
		"no such file":                      {Files: []string{filepath.Join(t.TempDir(), "absent")}},
		`no rule "iam-admn"`:                {Disable: []Disable{{"iam-admn", "why"}}},
		"give a reason for disabling":       {Disable: []Disable{{"iam-admin", " "}}},
		"entry 1: give a reason":            {Allow: []Allow{{Rule: "a"}}},
		"name a rule, a path or a hit":      {Allow: []Allow{{Repo: "a", Reason: "why"}}},
		"not a valid glob":                  {Allow: []Allow{{Rule: "a", Repo: "[", Reason: "why"}}},
	} {
		if _, err := Load(s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAllowNeedsEveryFieldToFit(t *testing.T) {
	hit := contract.Hit{ID: "hit-1", Rule: "GHSA-a", Aliases: []string{"CVE-1"}, File: "web/yarn.lock"}
	for a, want := range map[Allow]bool{
		{Rule: "cve-1"}: true,
		{Hit: "hit-1"}:  true,
		{Rule: "GHSA-a", Path: "web", Repo: "acme/*"}: true,
		{Hit: "hit-2"}:                  false,
		{Rule: "GHSA-a", Path: "api"}:   false,
		{Hit: "hit-1", Repo: "other/*"}: false,
	} {
		a.Reason = "why"
		if _, got := mustLoad(t, Settings{Allow: []Allow{a}}).Allowed("acme/pay", hit); got != want {
			t.Errorf("%+v: got %v", a, got)
		}
	}
}
