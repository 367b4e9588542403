package runfolder

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/contract/contracttest"
	"github.com/auditfleet/auditfleet/internal/contract/validate"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func filesOf(t testing.TB, run *contract.Run) map[string][]byte {
	t.Helper()
	files, err := Files(run, nil)
	must(t, err)
	return files
}

func checkValid(t *testing.T, dir string) {
	t.Helper()
	result, err := validate.Path(dir, nil)
	must(t, err)
	if len(result.Errors)+len(result.Warnings) > 0 {
		t.Errorf("%s: %+v", dir, result)
	}
}

func TestRoundTrip(t *testing.T) {
	run, dir := contracttest.Run(), filepath.Join(t.TempDir(), "new", "run-2")
	files := filesOf(t, run)
	if diff := cmp.Diff(contracttest.Run(), run); diff != "" {
		t.Errorf("Files changed the run:\n%s", diff)
	}
	if !strings.Contains(string(files[contract.FindingsFile]), "shop/%61ux.go") || strings.Contains(string(files[contract.ReportFile]), "%61") {
		t.Error("the encoded path belongs in the findings, and the true one in the report")
	}
	must(t, CheckOut(dir, run.RunID))
	must(t, Write(dir, files))
	checkValid(t, dir)
	back, err := Read(dir)
	must(t, err)
	if diff := cmp.Diff(normalize(run), back, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(contract.Metadata{}, "PathMapping")); diff != "" {
		t.Errorf("-written +read:\n%s", diff)
	}
	if diff := cmp.Diff(files, filesOf(t, back)); diff != "" {
		t.Errorf("the second rendering differs:\n%s", diff)
	}
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestAwkwardPathsComeBack(t *testing.T) {
	run, dir := contracttest.Empty(), t.TempDir()
	paths := []string{"aux.go", "%61ux.go", "100%.go", "routes/:id.js", "caf\xe9.go", "a\nb", "é.go"}
	for i, path := range paths {
		contracttest.Add(run, "shop", contracttest.Lead(fmt.Sprint("f", i), path), contract.RecordDetails{})
	}
	must(t, Write(dir, filesOf(t, run)))
	back, err := Read(dir)
	must(t, err)
	for i, path := range paths {
		if got := back.Findings[i].Evidence[0].File; got != path {
			t.Errorf("%q came back as %q", path, got)
		}
	}
}

func TestGapsMakeTheRunIncomplete(t *testing.T) {
	run := contracttest.Empty()
	run.Details.Gaps = []contract.Gap{{Code: "refused"}}
	if meta := string(filesOf(t, run)[contract.MetadataFile]); !strings.Contains(meta, `"run_status": "incomplete"`) {
		t.Error(meta)
	}
}

func TestInvalidRunIsRefused(t *testing.T) {
	run := contracttest.Run()
	run.Ledger = run.Ledger[1:]
	_, err := Files(run, nil)
	wantError(t, err, "orders-idor is on no unit")
}

func large(units, leads int) *contract.Run {
	run := contracttest.Run()
	for i := range units {
		subsystem, file := fmt.Sprint("sub", i%4), fmt.Sprintf("pkg/file%d.go", i)
		if i < leads {
			contracttest.Add(run, subsystem, contracttest.Lead(fmt.Sprint("lead-", i), file), contract.RecordDetails{})
		} else {
			run.Ledger = append(run.Ledger, contracttest.Unit(subsystem, file))
		}
	}
	return run
}

func TestSplit(t *testing.T) {
	tooBig := large(40, 40)
	for i := range tooBig.Findings {
		tooBig.Findings[i].Evidence[0].Description = strings.Repeat("word ", 28_000)
	}
	for name, run := range map[string]*contract.Run{"records": large(1100, 1100), "bytes": tooBig} {
		t.Run(name, func(t *testing.T) {
			run.Ledger = append(run.Ledger, contracttest.Unit("zeta", "z.go", "orders-idor")) // a record that two parts need
			dir := t.TempDir()
			must(t, Write(dir, filesOf(t, run)))
			checkValid(t, filepath.Join(dir, "part-2"))
			back, err := Read(dir)
			must(t, err)
			if len(back.Parts) != 2 || len(back.Ledger) != len(run.Ledger) || len(back.Findings) != len(run.Findings) {
				t.Fatalf("read %d parts, %d units and %d records", len(back.Parts), len(back.Ledger), len(back.Findings))
			}
			part, err := Read(filepath.Join(dir, "part-2"))
			must(t, err)
			if first := part.Ledger[0].Subsystem; first != "sub3" {
				t.Errorf("the second part holds %s, so a subsystem was divided", first)
			}
		})
	}
}

func TestRewriteDropsStaleFilesOnly(t *testing.T) {
	dir := t.TempDir()
	must(t, Write(dir, filesOf(t, contracttest.Run())))
	must(t, os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o600))
	outside := filepath.Join(t.TempDir(), "outside")
	must(t, os.WriteFile(outside, []byte("mine"), 0o600))
	must(t, os.Remove(filepath.Join(dir, contract.ReportFile)))
	must(t, os.Symlink(outside, filepath.Join(dir, contract.ReportFile)))
	files := filesOf(t, contracttest.Empty())
	must(t, Write(dir, files))
	checkValid(t, dir)
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		if files[entry.Name()] == nil && entry.Name() != "notes.txt" {
			t.Errorf("%s was left behind", entry.Name())
		}
	}
	if kept, _ := os.ReadFile(outside); string(kept) != "mine" || len(entries) != len(files)+1 {
		t.Errorf("the link's target holds %q, and the folder has %d entries", kept, len(entries))
	}
}

func TestFoldersThatAreRefused(t *testing.T) {
	base, other := t.TempDir(), contracttest.Empty()
	other.RunID = "other-7"
	must(t, Write(filepath.Join(base, "taken"), filesOf(t, other)))
	must(t, os.WriteFile(filepath.Join(base, "file"), nil, 0o600))
	must(t, os.Symlink(t.TempDir(), filepath.Join(base, "link")))
	must(t, os.MkdirAll(filepath.Join(base, "racing", stagingName(other.RunID)), 0o700))
	files := filesOf(t, contracttest.Empty())
	for name, want := range map[string]string{
		"taken": "already holds the run other-7", "file": "is a file", "file/below": "not a directory",
		"link/": "symbolic link", ".": "not empty", "racing": "not empty",
	} {
		wantError(t, CheckOut(base+"/"+name, "shop-2"), want)
		wantError(t, Write(base+"/"+name, files), want)
	}
	must(t, Write(filepath.Join(base, "racing"), filesOf(t, other))) // an interrupted write goes on
	files["../escape"] = nil
	wantError(t, Write(t.TempDir(), files), "not a path inside")
}

func TestReadRefusesWhatItDoesNotKnow(t *testing.T) {
	for metadata, want := range map[string]string{
		`{"product": "auditfleet", "format": 99, "spend": []}`: "upgrade auditfleet",
		`{"run_id": "r", "source_ref": {}}`:                    "coordinator import",
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, contract.MetadataFile), []byte(metadata), 0o600))
		_, err := Read(dir)
		wantError(t, err, want)
	}
}

func BenchmarkFiles(b *testing.B) {
	for _, units := range []int{1000, 10_000} {
		run := large(units, units/20)
		b.Run(fmt.Sprint(units), func(b *testing.B) {
			for b.Loop() {
				filesOf(b, run)
			}
		})
	}
}
