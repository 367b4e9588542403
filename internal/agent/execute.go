package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/sandbox"
	"github.com/auditfleet/auditfleet/internal/task"
)

// A receipt holds every file that the agent has written, so these bound its size.
const (
	maxRuns         = 60
	maxWrittenBytes = 256 << 10
	maxKept         = 4
	maxKeptBytes    = 64 << 10
)

// workbench is an agent's sandbox session.
type workbench struct {
	session *sandbox.Session
	// reset is set while the agent has not been told that its scratch folder was lost.
	reset bool
}

func (w *workbench) close() {
	if w.session != nil {
		_ = w.session.Close() // it only frees memory
	}
}

// Unavailable says which control a host lacks, or returns "" if it is ready.
func Unavailable(host *sandbox.Host) string {
	if status := host.Status(); !status.Ready {
		return "missing control: " + status.Missing
	}
	return ""
}

type scratchFile struct {
	Path    string `json:"path" jsonschema:"relative to /scratch"`
	Content string `json:"content,omitempty"`
}

type runArguments struct {
	Command string        `json:"command" jsonschema:"a shell script; it starts in /src"`
	Files   []scratchFile `json:"files,omitempty" jsonschema:"written before the command runs"`
	Keep    []string      `json:"keep,omitempty" jsonschema:"small text files in /scratch to retain as evidence"`
}

func (a *agent) run(ctx context.Context, args runArguments) (string, error) {
	earlier := slices.Concat(a.evidence.Receipts, a.pending.Receipts)
	switch missing := Unavailable(a.Sandbox); {
	case !a.spec.Assignment.Role.Runs():
		return "", misuse("Your role runs nothing.")
	case missing != "":
		return "", misusef("There is no sandbox here (%s), so nothing can be run.", missing)
	case len(earlier) >= maxRuns:
		return "", misusef("You have used all %d runs. Decide on what you have.", maxRuns)
	}
	receipt := contract.Receipt{Format: contract.ReceiptFormat, ID: task.ReceiptID(a.spec.ID, len(earlier)+1), Agent: a.spec.ID,
		Snapshot: a.spec.Snapshot, Command: args.Command, Files: map[string]string{}, Time: time.Now().UTC()}
	if len(earlier) > 0 {
		maps.Copy(receipt.Files, earlier[len(earlier)-1].Files)
	}
	fresh := map[string]string{}
	for _, file := range args.Files {
		fresh[inScratch(file.Path)] = file.Content
	}
	maps.Copy(receipt.Files, fresh)
	if size := len(strings.Join(slices.Collect(maps.Values(receipt.Files)), "")) + len(args.Command); size > maxWrittenBytes {
		return "", misusef("Your files and command come to %d bytes, and may have %d.", size, maxWrittenBytes)
	}
	notice := ""
	if a.bench.reset {
		fresh, notice = receipt.Files, "[You were moved to another worker. Scratch was reset, and only what you wrote through `files` is back.]\n"
	}
	if err := a.execute(ctx, &receipt, fresh); err != nil {
		return "", err
	}
	a.bench.reset = false
	notice += a.keep(&receipt, args.Keep)
	a.pending.Receipts = append(a.pending.Receipts, receipt)
	if receipt.Stopped != "" {
		notice += "[Stopped at the " + receipt.Stopped + " limit.]\n"
	}
	return fmt.Sprintf("receipt %s, exit %d\n%s%s", receipt.ID, receipt.Exit, notice, receipt.Output), nil
}

func inScratch(path string) string { return strings.TrimPrefix(path, "/scratch/") }

// Command returns what a receipt says was run, with all its files.
func Command(receipt *contract.Receipt) sandbox.Command {
	return command(receipt.Command, receipt.Files)
}

func command(script string, files map[string]string) sandbox.Command {
	c := sandbox.Command{Script: script}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		c.Files = append(c.Files, sandbox.File{Path: path, Content: files[path]})
	}
	return c
}

func (a *agent) execute(ctx context.Context, receipt *contract.Receipt, files map[string]string) (err error) {
	if a.bench.session == nil {
		if a.bench.session, err = a.Sandbox.Open(ctx, a.Source); err != nil {
			return err
		}
	}
	result, err := a.bench.session.Run(ctx, command(receipt.Command, files))
	if errors.Is(err, sandbox.ErrInvalid) {
		return misuse(err.Error())
	}
	l := result.Limits
	receipt.Exit, receipt.Stopped, receipt.Output, receipt.Truncated = result.Exit, result.Stopped, result.Output, result.Truncated
	receipt.Limits = map[string]int64{"time_seconds": int64(l.TimeSeconds), "cpu_seconds": int64(l.CPUSeconds), "output_bytes": int64(l.OutputBytes),
		"disk_mb": int64(l.DiskMB), "file_size_mb": int64(l.FileSizeMB), "memory_mb": int64(l.MemoryMB), "processes": int64(l.Processes)}
	return err
}

// keep puts the named scratch files on the receipt, and says which it could not.
func (a *agent) keep(receipt *contract.Receipt, paths []string) (notice string) {
	for i, path := range paths {
		if i == maxKept {
			return notice + fmt.Sprintf("[Only %d files are kept of one run.]\n", maxKept)
		}
		data, err := a.bench.session.ReadFile(inScratch(path), maxKeptBytes)
		if err != nil {
			notice += fmt.Sprintf("[Not kept: %v]\n", err)
			continue
		}
		if receipt.Kept == nil {
			receipt.Kept = map[string]string{}
		}
		receipt.Kept[inScratch(path)] = strings.ToValidUTF8(string(data), "\uFFFD")
	}
	return notice
}

// replay runs each offered proof again, notes on its receipt that it held, and returns why any did not.
func (a *agent) replay(ctx context.Context, result *task.Result) ([]string, error) {
	var problems []string
	for _, d := range task.Unreplayed(&a.spec, result) {
		receipt, cited := result.Evidence.Receipt(d.Proof.Receipt), task.Files(d.Trace)
		if Unavailable(a.Sandbox) != "" {
			return []string{"this worker has no sandbox to replay your check in, so it can confirm nothing; the obstacle is no_sandbox"}, nil
		}
		replay, err := a.Sandbox.Replay(ctx, a.Source, sandbox.Check{Command: Command(receipt), Observation: d.Proof.Observation, Cited: cited})
		if err != nil {
			return nil, err
		}
		if !replay.Holds {
			problems = append(problems, fmt.Sprintf("candidate %s: the replay of %s failed: %s", d.Candidate, receipt.ID, replay.Reason))
			continue
		}
		receipt.Replays = append(receipt.Replays, contract.Replay{Observation: d.Proof.Observation, Emptied: cited,
			PristineOutput: replay.Pristine.Output, EmptiedOutput: replay.Emptied.Output})
	}
	return problems, nil
}
