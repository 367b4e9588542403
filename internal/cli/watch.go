package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/plan"
)

const (
	// Polling starts fast, for short runs, and slows to the pace at which a person reads.
	firstPoll, slowestPoll = 10 * time.Millisecond, 400 * time.Millisecond
	// plainEvery spaces the lines of a log. A new phase or wait is written at once.
	plainEvery = 15 * time.Second
	// maxSilence outlasts a restart of the fleet's coordinator.
	maxSilence = 5 * time.Minute
)

// watch shows a run's progress until it ends.
func (a *app) watch(ctx context.Context, s *session, run fleet.Run) (fleet.Run, error) {
	display := &progress{app: a, said: map[string]bool{}}
	if file, ok := a.stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) && a.getenv("TERM") != "dumb" {
		display.terminal = file
	}
	defer display.clear()
	heard := time.Now()
	for pause := firstPoll; ; pause = min(slowestPoll, pause*9/8) {
		if display.update(run); run.State.Ended() {
			return run, nil
		}
		if s.node != nil {
			if err := s.node.Dir.CheckRoom(); err != nil {
				return run, err
			}
		}
		select {
		case <-ctx.Done():
			return run, ctx.Err()
		case <-time.After(pause):
		}
		latest, err := api.GetRun.Call(ctx, s.Client, fleet.RunRef{ID: run.ID})
		if err == nil {
			run, heard = latest, time.Now()
		} else if !errors.Is(err, api.ErrUnreachable) || s.lent || time.Since(heard) > maxSilence {
			return run, err
		}
	}
}

// progress keeps one live line on a terminal, and writes plain lines anywhere else.
type progress struct {
	*app
	terminal *os.File
	said     map[string]bool
	stage    string
	written  time.Time
}

func (p *progress) clear() {
	if p.terminal != nil {
		_, _ = p.terminal.WriteString("\r\x1b[K")
	}
}

func (p *progress) update(run fleet.Run) {
	var notices []string
	for _, warning := range run.Warnings {
		notices = append(notices, "Warning: "+warning)
	}
	if run.Parked > 0 {
		notices = append(notices, fmt.Sprintf("Waiting until %s, with nothing lost: %s", run.ParkedUntil.Local().Format("Mon 15:04 MST"), run.ParkReason))
	}
	if run.State == catalog.Paused {
		notices = append(notices, fmt.Sprintf("The run is %s. `coordinator runs resume %s` continues it.", run.Reason, run.ID))
	}
	for _, notice := range notices {
		if !p.said[notice] {
			p.said[notice] = true
			p.clear()
			p.say("%s", notice)
		}
	}
	stage, line := stageOf(run), progressLine(run)
	switch {
	case run.State.Ended() || p.terminal == nil && (run.Plan.Phase == len(plan.Phases) || stage == "preparing") && time.Since(run.Created.Time) < plainEvery:
	case p.terminal != nil:
		width, _, _ := term.GetSize(int(p.terminal.Fd()))
		_, _ = fmt.Fprintf(p.terminal, "\r%s\x1b[K", contract.Clip(contract.Plain(line), max(width-1, 40)))
	case stage != p.stage && !p.said[stage] || time.Since(p.written) > plainEvery:
		p.stage, p.written, p.said[stage] = stage, time.Now(), true
		p.say("%s", line)
	}
}

func stageOf(run fleet.Run) string {
	switch phase := run.Plan.Phase; {
	case run.State != catalog.Running:
		return string(run.State)
	case phase == 0 && run.Working+run.Waiting > 0:
		return "working"
	case phase == 0:
		return "preparing"
	case phase == 2 && run.Plan.Wave > 1:
		return fmt.Sprintf("2/6 hunting, wave %d", run.Plan.Wave)
	default:
		return fmt.Sprintf("%d/%d %s", phase, len(plan.Phases), plan.Phases[phase-1])
	}
}

func progressLine(run fleet.Run) string {
	parts := []string{stageOf(run)}
	if p := run.Plan; p.Phase > 0 {
		parts = append(parts, fmt.Sprintf("%d/%d units", p.UnitsDone, p.Units), contract.Plural(p.Candidates, "candidate"))
	}
	if run.Working > 0 {
		parts = append(parts, contract.Plural(run.Working, "agent"))
	} else if run.Waiting > 0 {
		parts = append(parts, "waiting for a worker")
	}
	if run.Calls > 0 {
		parts = append(parts, fmt.Sprintf("%s of %s", run.Spent, run.MaxCost))
	}
	return strings.Join(parts, " | ")
}
