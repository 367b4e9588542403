package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Check is a command together with what it is said to show.
type Check struct {
	Command Command `json:"command"`
	// Observation is the piece of output that shows the flaw.
	Observation string `json:"observation"`
	// Cited are the snapshot's files that are said to cause it.
	Cited []string `json:"cited"`
}

// Replay is the outcome of running a check again. A run that could no longer
// alter the outcome is left out, and its Result is zero.
type Replay struct {
	Pristine Result `json:"pristine"`
	Emptied  Result `json:"emptied,omitzero"`
	// Changed are the snapshot's files that the pristine run changed.
	Changed []string `json:"changed,omitempty"`
	Holds   bool     `json:"holds"`
	// Reason tells the agent why the check does not hold, and what to do.
	Reason string `json:"reason,omitempty"`
}

// Contains reports whether observation is in output, taking any run of white
// space for one space. A blank observation is in no output.
func Contains(output, observation string) bool {
	normal := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	observation = normal(observation)
	return observation != "" && strings.Contains(normal(output), observation)
}

// Once runs c in a fresh session, on src as altered by o, and returns what
// [Session.Changed] would. The overrides themselves do not count as changes,
// but a command's change to an overridden file does.
func (h *Host) Once(ctx context.Context, src Source, c Command, o Overrides) (result Result, changed []string, err error) {
	s, err := h.Open(ctx, src)
	if err != nil {
		return Result{}, nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	s.overrides = o
	if result, err = s.Run(ctx, c); err != nil {
		return Result{}, nil, err
	}
	changed, err = s.Changed()
	return result, changed, err
}

// Replay runs a check in fresh sessions. It holds only if the observation
// appears on the pristine snapshot, with no file of it changed, and does not
// appear once the cited files are emptied. A malformed check does not hold; an
// error means that the sandbox failed.
func (h *Host) Replay(ctx context.Context, src Source, check Check) (Replay, error) {
	var r Replay
	var err error
	r.Reason, err = h.replay(ctx, src, check, &r)
	if errors.Is(err, ErrInvalid) {
		r.Reason, err = err.Error(), nil
	}
	r.Holds = err == nil && r.Reason == ""
	return r, err
}

func (h *Host) replay(ctx context.Context, src Source, check Check, r *Replay) (reason string, err error) {
	if strings.TrimSpace(check.Observation) == "" || len(check.Cited) == 0 {
		return "A check needs an observation quoted from its output, and at least one cited source file.", nil
	}
	if r.Pristine, r.Changed, err = h.Once(ctx, src, check.Command, Overrides{}); err != nil {
		return "", err
	}
	if len(r.Changed) > 0 {
		return fmt.Sprintf("The check changed %d of the target's files, among them %q. Leave them as they are, and add new files only.",
			len(r.Changed), r.Changed[:min(len(r.Changed), 5)]), nil
	}
	if !Contains(r.Pristine.Output, check.Observation) {
		return "The observation did not appear when the check ran again in fresh scratch" + cutShort(r.Pristine) +
			". Make the command self-contained, with all its files, and quote output that is the same on every run.", nil
	}
	// Deleting as well as writing refuses a file that the snapshot lacks.
	emptied := Overrides{Write: map[string]string{}, Delete: check.Cited}
	for _, name := range check.Cited {
		emptied.Write[name] = ""
	}
	if r.Emptied, _, err = h.Once(ctx, src, check.Command, emptied); err != nil {
		return "", err
	}
	if Contains(r.Emptied.Output, check.Observation) {
		return "The observation also appears with the cited files emptied, so it does not come from them. " +
			"Call the target's own code, and quote a result that only that code can produce.", nil
	}
	if why := cutShort(r.Emptied); why != "" {
		return "With the cited files emptied the run settled nothing" + why +
			". Make the check end promptly and briefly when the target's code is missing.", nil
	}
	return "", nil
}

// cutShort says why a run's output may lack something that it would have shown.
func cutShort(r Result) string {
	switch {
	case r.Stopped != "":
		return " (the " + r.Stopped + " limit stopped it)"
	case r.Truncated:
		return " (its output was too long to keep)"
	}
	return ""
}
