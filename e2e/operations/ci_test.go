package operations_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// baseBranch would break a job that put it into a script's text.
const baseBranch = `main;$(false)"`

// change is a pull request that adds one finding to a repository that has another.
type change struct {
	*testbed.Bed
	repo, base, head, server, token string
}

func newChange(t *testing.T) *change {
	b := testbed.New(t, sim.Options{})
	c := &change{Bed: b, repo: b.Repo("shop", map[string]string{"old.py": "run(old) # SIM:confirmed\n"})}
	c.base = b.Git(c.repo, "rev-parse", "HEAD")
	b.Git(c.repo, "branch", baseBranch)
	b.Git(c.repo, "checkout", "--quiet", "--detach")
	b.Commit(c.repo, map[string]string{"new.py": "run(new) # SIM:confirmed\n"})
	c.head = b.Git(c.repo, "rev-parse", "HEAD")
	b.Git(c.repo, "update-ref", "refs/pull/7/head", c.head)
	b.Git(c.repo, "update-ref", "refs/merge-requests/7/head", c.head)
	b.Git(c.repo, "checkout", "--quiet", "main")
	f := b.Serve(fleetOf(b, gitHost(b)+"/shop"))
	c.server, c.token = f.URL, f.Token("ci", "--repo", "acme/shop")
	return c
}

// runner returns a machine whose folder is a clone of the change, and the folder above that.
func (c *change) runner() (*testbed.Bed, string) {
	temp := c.T.TempDir()
	job := c.With("HOME="+filepath.Join(temp, "home"), "AUDITFLEET_DATA_DIR=", "ANTHROPIC_BASE_URL="+c.SimURL)
	job.Dir = filepath.Join(temp, "project")
	c.Git(temp, "clone", "--quiet", c.repo, job.Dir)
	c.Git(job.Dir, "checkout", "--quiet", c.head)
	return job, temp
}

func checkUploads(t *testing.T, example, sarif, summary string) {
	if text := readText(t, sarif); !strings.Contains(text, "new.py") || strings.Contains(text, "old.py") || !strings.Contains(readText(t, summary), "new.py") {
		t.Errorf("%s: the uploads should hold the change's finding, and no other", example)
	}
}

// release serves an archive laid out as scripts/release's, whose coordinator is a link to the tested one.
func (c *change) release() (url, sum string) {
	dir := c.Path("auditfleet_v0.0.0_linux_amd64")
	check(c.T, os.Mkdir(dir, 0o755))
	check(c.T, os.Symlink(testbed.Binary(c.T, "coordinator"), filepath.Join(dir, "coordinator")))
	archive := c.Exec("tar", "-czf", "-", filepath.Base(dir)).Wait().Expect(0).Stdout
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(archive)) }))
	c.T.Cleanup(server.Close)
	return server.URL, fmt.Sprintf("%x", sha256.Sum256([]byte(archive)))
}

func TestTheGitHubExamplesGateAChange(t *testing.T) {
	t.Parallel()
	c := newChange(t)
	url, sum := c.release()
	const request = "github.event.pull_request."
	context := map[string]string{"vars.AUDITFLEET_ARCHIVE_URL": url, "vars.AUDITFLEET_ARCHIVE_SHA256": sum, "vars.AUDITFLEET_SERVER": c.server,
		"secrets.AUDITFLEET_TOKEN": c.token, "secrets.ANTHROPIC_API_KEY": testbed.Key,
		request + "number": "7", request + "base.ref": baseBranch, request + "base.sha": c.base, request + "head.sha": c.head}
	for _, example := range []string{"github-fleet.yml", "github-standalone.yml"} {
		job, temp := c.runner()
		pathFile, summary := filepath.Join(temp, "path"), filepath.Join(temp, "summary")
		job = job.With("RUNNER_TEMP="+temp, "GITHUB_REPOSITORY=acme/shop", "GITHUB_PATH="+pathFile, "GITHUB_STEP_SUMMARY="+summary)
		for _, step := range parseYAML(t, readText(t, deployed("ci", example))).Get("jobs.audit.steps").Array() {
			script := step.Get("run").String()
			if strings.Contains(script, "${{") {
				t.Errorf("%s puts an expression into a script: %s", example, script)
			}
			if script == "" || strings.HasPrefix(script, "sudo") { // an action, or a change to the machine
				continue
			}
			added, _ := os.ReadFile(pathFile)
			env := []string{"PATH=" + strings.ReplaceAll(string(added), "\n", ":") + os.Getenv("PATH")}
			for name, expression := range step.Get("env").Map() {
				env = append(env, name+"="+context[regexp.MustCompile(`[\w.]+`).FindString(expression.String())])
			}
			want := contract.ExitOK
			if strings.Contains(script, "--fail-on") {
				want = contract.ExitFailOn
			}
			job.With(env...).Exec("bash", "-e", "-c", script).Wait().Expect(want)
		}
		checkUploads(t, example, filepath.Join(temp, "audit", "findings.sarif"), summary)
	}
}

func TestTheGitLabExamplesGateAChange(t *testing.T) {
	t.Parallel()
	c := newChange(t)
	for example, variables := range map[string][]string{
		"gitlab-fleet.yml":      {"AUDITFLEET_SERVER=" + c.server, "AUDITFLEET_TOKEN=" + c.token},
		"gitlab-standalone.yml": nil,
	} {
		job, _ := c.runner()
		job = job.With(variables...).With("PATH="+filepath.Dir(testbed.Binary(t, "coordinator"))+":"+os.Getenv("PATH"), "CI_PROJECT_DIR="+job.Dir,
			"CI_MERGE_REQUEST_PROJECT_PATH=acme/shop", "CI_MERGE_REQUEST_IID=7", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME="+baseBranch,
			"CI_COMMIT_SHA="+c.head, "CI_MERGE_REQUEST_DIFF_BASE_SHA="+c.base)
		spec := parseYAML(t, readText(t, deployed("ci", example))).Get("audit")
		run := func(section string) testbed.Result {
			var script strings.Builder
			for _, line := range spec.Get(section).Array() {
				script.WriteString(line.String() + "\n")
			}
			return job.Exec("bash", "-e", "-c", script.String()).Wait()
		}
		run("script").Expect(contract.ExitFailOn)
		run("after_script").Expect(0)
		kept := spec.Get("artifacts.paths.0").String()
		checkUploads(t, example, job.Path(kept, "findings.sarif"), job.Path(kept, "SUMMARY.md"))
	}
}
