package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/checkout"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/embedded/datadir"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/report"
	"github.com/auditfleet/auditfleet/internal/runfolder"
)

// checkPlaces refuses an output or data folder that the next audit of the target would take for source.
func (a *app) checkPlaces(ctx context.Context, target, out string) error {
	if a.server != "" || !filepath.IsAbs(target) {
		return nil
	}
	data, err := a.dataPath()
	if err != nil {
		return err
	}
	for flag, place := range map[string]string{"--out": out, "--data-dir": data} {
		if place == "" || !inside(target, place) {
			continue
		}
		if ignored, err := checkout.Ignored(ctx, target, place); err != nil || !ignored {
			return fault.Invalid.New("%s is inside the target, and git does not ignore it: add it to .gitignore, or choose another with %s", place, flag)
		}
	}
	return nil
}

// inside reports whether path, which need not exist, is dir or lies below it. Dir has no links in it.
func inside(dir, path string) bool {
	path, _ = filepath.Abs(path)
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			relative, err := filepath.Rel(dir, resolved)
			return err == nil && filepath.IsLocal(relative)
		}
	}
	return false
}

// occupant checks --out before anything is spent, and returns the id of the run that it holds, if any.
func occupant(out string) (string, error) {
	if out == "" {
		return "", nil
	}
	metadata, _ := os.ReadFile(filepath.Join(out, contract.MetadataFile)) // CheckOut says what is wrong
	id := gjson.GetBytes(metadata, "run_id").String()
	return id, fault.Invalid.Wrap(runfolder.CheckOut(out, id))
}

// finish follows a run to its end, writes its folder, and turns its outcome into the exit code.
func (a *app) finish(ctx context.Context, s *session, run fleet.Run, out, failOn string) error {
	run, err := a.watch(ctx, s, run)
	switch {
	case ctx.Err() != nil && s.node != nil:
		return exit{contract.ExitIncomplete, "interrupted; the work so far is saved, and the same command continues it"}
	case ctx.Err() != nil:
		return exit{contract.ExitIncomplete, fmt.Sprintf("run %s goes on without this command; `coordinator runs cancel %[1]s` stops it", run.ID)}
	case err != nil:
		return err
	case run.State == catalog.Refused && run.Halt != catalog.HaltCancelled:
		return exit{contract.ExitUsage, run.Reason}
	case misconfigured(run):
		return exit{contract.ExitUsage, run.Reason}
	case run.State == catalog.Refused || run.Halt == audit.HaltFailed:
		return exit{contract.ExitIncomplete, run.Reason}
	case run.Kind != audit.Kind:
		return a.finishErrand(ctx, s, run, out)
	}
	result, err := a.export(ctx, s, run.ID, out)
	if s.lent && errors.Is(err, api.ErrUnreachable) {
		return err
	}
	if err != nil {
		return exit{contract.ExitIncomplete, fmt.Sprintf("%v\nthe run is kept: `coordinator runs export %s --out DIR` writes it", err, run.ID)}
	}
	if hint := remedies[run.Halt]; hint != "" {
		a.say(hint, run.ID)
	}
	if code, why := result.Gate(failOn); code != contract.ExitOK {
		return exit{code, why}
	}
	return nil
}

// misconfigured reports whether the provider turned the run away before it had used anything.
func misconfigured(run fleet.Run) bool {
	turnedAway := run.Halt == catalog.HaltKeyRejected || run.Halt == catalog.HaltModelUnavailable || run.Halt == catalog.HaltProviderUnreachable
	return turnedAway && run.Spent == 0 && run.Usage.Total() == 0
}

var remedies = map[catalog.Halt]string{
	catalog.HaltCostCap:          "To go on from here: coordinator runs resume %s --max-cost USD",
	catalog.HaltQuota:            "To go on once there is quota: coordinator runs resume %s",
	catalog.HaltKeyRejected:      "To go on with a working key: coordinator runs resume %s",
	catalog.HaltModelUnavailable: "To go on with a successor: coordinator runs resume %s --model PROVIDER/ID",
	catalog.HaltPolicyBlock:      "Once the provider has lifted its block: coordinator status lift ACCOUNT, then coordinator runs resume %s",
}

// closing is what --json prints of a run that has ended.
type closing struct {
	contract.Metadata
	Folder string         `json:"folder"`
	Gaps   []contract.Gap `json:"gaps"`
	Limits []contract.Gap `json:"limits"`
}

// export renders a run's folder from its result, and prints the closing summary.
func (a *app) export(ctx context.Context, s *session, id, out string) (*contract.Run, error) {
	result, err := api.RunResult.Call(ctx, s.Client, fleet.RunRef{ID: id})
	if err != nil {
		return nil, err
	}
	files, err := runfolder.Files(result, nil)
	if err == nil && out == "" {
		out, err = a.defaultOut(result)
	}
	if err == nil {
		err = fault.Invalid.Wrap(runfolder.Write(out, files))
	}
	if err != nil {
		return nil, err
	}
	result.Counts = result.Count()
	summary := closing{result.Metadata, out, append([]contract.Gap{}, result.Details.Gaps...), append([]contract.Gap{}, result.Details.Limits...)}
	return result, show(a, summary, func() {
		_, _ = io.WriteString(a.stdout, report.Terminal(result))
		a.print("Report: %s", filepath.Join(out, contract.ReportFile))
	})
}

var unsafeInName = regexp.MustCompile(`[^\pL\pN_.-]+|^\.`)

// defaultOut is REPO/run-N under the data folder. Of two repositories with one name, the later
// run adds its id.
func (a *app) defaultOut(result *contract.Run) (string, error) {
	data, err := a.dataPath()
	if err != nil {
		return "", err
	}
	if dir, err := datadir.Lock(data); err == nil { // makes the folder, if --server never needed it
		_ = dir.Close()
	} else if !errors.Is(err, datadir.ErrLocked) {
		return "", err
	}
	name := contract.Clip(unsafeInName.ReplaceAllString(strings.ReplaceAll(result.Repo, "/", "-"), "_"), 60)
	out := filepath.Join(data, "runs", name, fmt.Sprintf("run-%d", result.Number))
	if runfolder.CheckOut(out, result.RunID) != nil {
		out += "-" + unsafeInName.ReplaceAllString(result.RunID, "_")
	}
	return out, nil
}
