package report

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/contract/contracttest"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func render(t *testing.T, run *contract.Run) map[string][]byte {
	t.Helper()
	files, err := Files(run)
	if err != nil {
		t.Fatal(err)
	}
	files["terminal.txt"] = []byte(Terminal(run))
	return files
}

func TestGolden(t *testing.T) {
	run := contracttest.Run()
	run.Details.Gaps = []contract.Gap{{Code: "refused", Detail: "One hunter refused its task, so 1 unit was not examined."}}
	run.Details.Undecided = []contract.Claim{{Title: "Coupon used twice", File: "shop/coupon.go", Line: 9, Reason: "The budget ran out."}}
	run.Ledger[3].Assignment = contract.Assignment{Status: contract.Deferred, Unresolved: []string{"The hunter refused."}}
	for name, got := range render(t, run) {
		path := filepath.Join("testdata", name+".golden")
		if *update {
			if err := os.WriteFile(path, got, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(want), string(got)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestEveryPageOpensWithWhatLimitsTheRun(t *testing.T) {
	gap := []contract.Gap{{Code: "refused", Detail: "A hunter refused."}}
	for opening, change := range map[string]func(*contract.Run){
		"This run is incomplete.":     func(r *contract.Run) { r.Details.Gaps, r.Details.Limits = gap, gap },
		"This run is incomplete":      func(r *contract.Run) { r.RunStatus = contract.RunInProgress },
		"This audit is partial.":      func(r *contract.Run) { r.Details.Limits = gap },
		"This audit is partial":       func(r *contract.Run) { r.Profile = contract.ProfileQuick },
		"No model reviewed the code.": func(r *contract.Run) { r.Profile = contract.ProfileScan },
		"No model reviewed the code, and this run is incomplete": func(r *contract.Run) {
			r.Profile, r.Details.Gaps = contract.ProfileScan, gap
		},
	} {
		run := contracttest.Empty()
		change(run)
		for name, page := range render(t, run) {
			if strings.Contains(string(page), "No findings or leads.") {
				t.Errorf("%s: %s looks clean", opening, name)
			}
			_, body, _ := strings.Cut(string(page), "\n")
			if ext := filepath.Ext(name); (ext == ".md" || ext == ".txt") && !strings.HasPrefix(strings.TrimLeft(body, "\n> *"), opening) {
				t.Errorf("%s does not open with %q:\n%s", name, opening, page)
			}
		}
	}
}

func TestInlineMarkdown(t *testing.T) {
	for in, want := range map[string]string{
		"user_id < 3 && a[0] * b (sic)":  "user_id < 3 && a[0] * b (sic)",
		"<img src=x>":                    "&lt;img src=x>",
		"see ![a](b) and [c](d)":         `see ![a]\(b) and [c]\(d)`,
		"ask @team, see #12 or GH-3":     "ask `@team`, see `#12` or `GH-3`",
		"at https://example.com/x now":   "at `https://example.com/x` now",
		"call `f(<T>)` with a stray `":   "call `f(<T>)` with a stray &#96;",
		"# title\n> quote":               `\# title > quote`,
		"1. item":                        `1\. item`,
		"1.25 seconds":                   "1.25 seconds",
		"[ref]: target":                  `\[ref]: target`,
		"/close":                         `\/close`,
		"**bold** __init__ &lt; \\":      `\*\*bold\*\* \_\_init\_\_ &amp;lt; \\`,
		"red \x1b[31m and \u202eflipped": "red \uFFFD[31m and \uFFFDflipped",
	} {
		if got := inline(text(in), false); got != want {
			t.Errorf("%q gives %q, want %q", in, got, want)
		}
	}
	if got, want := inline(text("a|b ").code("c|`d"), true), "a\\|b `` c\\|`d ``"; got != want {
		t.Errorf("the cell is %q, want %q", got, want)
	}
	if got, want := fenced("```\nx"), "````text\n```\nx\n````"; got != want {
		t.Errorf("the fence is %q, want %q", got, want)
	}
}

func TestPlantedMarkupStaysText(t *testing.T) {
	const planted = "x <script>alert(1)</script> [a](b) \x1b[2J \u202e\n# heading\n| a | b |"
	run := contracttest.Run()
	run.Repo, run.Details.CriticWord, run.Hits[0].Message = planted, planted, planted
	run.Details.Gaps = []contract.Gap{{Detail: planted}}
	for i := range run.Findings {
		r := &run.Findings[i]
		r.Title, r.Description, r.Reason, r.Trace[0].Description, r.Blockers = planted, planted, planted, planted, []string{planted}
	}
	markup := map[string]*regexp.Regexp{
		".md":    regexp.MustCompile(`(?m)<script|\]\(|^# heading|^\| a \|`),
		".html":  regexp.MustCompile(`<script`),
		".sarif": regexp.MustCompile(`\]\(`),
		".txt":   regexp.MustCompile(`(?m)^# heading`),
	}
	for name, page := range render(t, run) {
		if found := markup[filepath.Ext(name)].Find(page); found != nil || strings.ContainsAny(string(page), "\x1b\u202e") {
			t.Errorf("%s holds a control character or %q", name, found)
		}
	}
}

func TestArchitectureIsFencedOnlyWhenActive(t *testing.T) {
	for text, fence := range map[string]bool{"": false, "# A\n\n| a | b |\n": false, "![x](y)\n```\n": true, "<img src=x>": true} {
		file := Architecture(&contract.Run{Architecture: text})
		if strings.Contains(string(file), "```text") != fence || ArchitectureText(file) != text {
			t.Errorf("%q is written as %q, and read as %q", text, file, ArchitectureText(file))
		}
	}
}

func TestLargeRunsStayWithinLimits(t *testing.T) {
	run := contracttest.Empty()
	long := strings.Repeat("<", 3000)
	for i := range 40 {
		lead := contracttest.Lead(fmt.Sprint("lead-", i), strings.Repeat("界", 300))
		lead.Title = long
		contracttest.Add(run, "shop", lead, contract.RecordDetails{Triage: "accepted_risk: known"})
		run.Details.Gaps = append(run.Details.Gaps, contract.Gap{Detail: long})
		run.Details.Limits = run.Details.Gaps
	}
	for i := range maxSARIFResults {
		run.Hits = append(run.Hits, contract.Hit{ID: fmt.Sprint(i), Rule: "noisy", Level: "error", File: "a b:c.go", Line: i})
	}
	run.Hits = append(run.Hits, contract.Hit{ID: "last", Rule: "rare", Level: "note", File: "z.go"})
	files := render(t, run)
	if n := len(files[contract.SummaryFile]); n > maxComment {
		t.Errorf("the summary has %d bytes", n)
	}
	for _, want := range []string{"`rare`", "24951 more in `hits.json`"} {
		if !strings.Contains(string(files[contract.ReportFile]), want) {
			t.Errorf("the report lacks %s", want)
		}
	}
	var log sarifLog
	if err := json.Unmarshal(files[contract.SARIFFile], &log); err != nil {
		t.Fatal(err)
	}
	results, notes := log.Runs[0].Results, log.Runs[0].Invocations[0].Notifications
	if len(results) != maxSARIFResults || !strings.Contains(notes[len(notes)-1].Message.Text, "41 results") {
		t.Errorf("%d results, and the notification %v", len(results), notes[len(notes)-1])
	}
	if len(results[0].Suppressions) != 1 {
		t.Error("an accepted risk is not suppressed")
	}
	if at := results[40].Locations[0].Physical; at.Artifact.URI != "a%20b%3Ac.go" || at.Region.StartLine != 1 {
		t.Errorf("the first hit is at %+v", at)
	}
}
