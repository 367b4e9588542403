package catalog

import (
	"cmp"
	"errors"
)

// The kind and the profile that decide what a run says about its repository.
const (
	examiningKind = "audit"
	scanProfile   = "scan"
)

// Unfinished is the failure of a repository whose run was incomplete without a halt code.
const Unfinished Halt = "incomplete"

// noteOnRepo keeps a repository's row in step with a run that has just ended. A run of another
// branch says nothing about it, nor does a person's that was refused, or one that a named team paid
// for in order to settle a few places.
func (s session) noteOnRepo(id string) error {
	run, err := s.run(id)
	if err != nil || run.Kind != examiningKind || run.Payer != "" || !run.Tracked && (run.Origin != FromSweep || run.Snapshot != "") {
		return err
	}
	var repo Repo
	if err := s.get(&repo, selectRepos+` WHERE id = ?`, run.Repo); errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	modelled := repo.Coverage == PartlyExamined || repo.Coverage == FullyExamined
	if run.State != Refused && (run.Profile != scanProfile || !modelled) {
		err = s.exec(`UPDATE repos SET coverage = ?, last_run = ?, last_audited = ?, last_profile = ?, last_commit = ? WHERE id = ?`,
			coverageOf(run, modelled), run.ID, run.Ended, run.Profile, run.Commit, run.Repo)
	}
	switch {
	case err != nil:
		return err
	case run.State != Complete:
		return s.failRepo(run.Repo, cmp.Or(run.Halt, Unfinished), run.Reason, run.ID)
	case run.Profile == scanProfile && repo.Failure == HaltQuota: // it still waits for a model
		return nil
	}
	return s.exec(`UPDATE repos SET failure = '', failure_reason = '', failed_run = '', failed = 0 WHERE id = ?`, run.Repo)
}

func coverageOf(run Run, modelled bool) Coverage {
	switch {
	case run.Profile == scanProfile || run.State == Incomplete && run.Usage.Output == 0 && !modelled:
		return ScanOnly
	case run.State == Incomplete || run.Partial:
		return PartlyExamined
	}
	return FullyExamined
}

func (s session) failRepo(repo string, code Halt, reason, run string) error {
	return s.exec(`UPDATE repos SET failure = ?, failure_reason = ?, failed_run = ?, failed = ? WHERE id = ?`, code, reason, run, now(), repo)
}
