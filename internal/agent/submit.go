package agent

import (
	"context"
	"fmt"
	"sync"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/task"
)

// submission is the tool with which one role delivers.
type submission struct {
	model.Tool
	role   task.Role
	decode func(raw []byte, into *task.Result) []string
}

func newSubmission[T any](role task.Role, name string, set func(*task.Result, *T)) submission {
	form := task.FormOf[T]()
	return submission{model.Tool{Name: name, Description: "Deliver the result of the " + string(role) + " role, and end.", Schema: form.Schema}, role,
		func(raw []byte, into *task.Result) []string {
			value, problems := form.Decode(raw)
			set(into, &value)
			return problems
		}}
}

var submissions = sync.OnceValue(func() []submission {
	return []submission{
		newSubmission(task.Recon, "submit_recon", func(r *task.Result, v *task.Survey) { r.Survey = v }),
		newSubmission(task.Hunter, "submit_hunt", func(r *task.Result, v *task.Hunt) { r.Hunt = v }),
		newSubmission(task.Critic, "submit_critique", func(r *task.Result, v *task.Critique) { r.Critique = v }),
		newSubmission(task.Merger, "submit_merge", func(r *task.Result, v *task.Merge) { r.Merge = v }),
		newSubmission(task.Verifier, "submit_verdicts", func(r *task.Result, v *task.Verdicts) { r.Verdicts = v }),
		newSubmission(task.Checker, "submit_review", func(r *task.Result, v *task.Review) { r.Review = v }),
		newSubmission(task.Baseline, "submit_flaws", func(r *task.Result, v *task.Flaws) { r.Flaws = v }),
		newSubmission(task.Ask, "submit_answer", func(r *task.Result, v *task.Reply) { r.Reply = v }),
		newSubmission(task.Searcher, "submit_searches", func(r *task.Result, v *task.Searches) { r.Searches = v }),
		newSubmission(task.Grouper, "submit_groups", func(r *task.Result, v *task.Grouping) { r.Grouping = v }),
		newSubmission(task.Fixer, "submit_fix", func(r *task.Result, v *task.Repair) { r.Repair = v }),
		newSubmission(task.Reviewer, "submit_appraisal", func(r *task.Result, v *task.Appraisal) { r.Appraisal = v }),
	}
})

func submissionOf(role task.Role) submission {
	for _, s := range submissions() {
		if s.role == role {
			return s
		}
	}
	return submission{}
}

func submitName(role task.Role) string { return submissionOf(role).Name }

// submit returns the result if the submission passes every check. Code never repairs one: its
// errors go back to the agent. Only what earlier turns showed counts as seen, because the agent
// wrote its submission before it had this turn's results.
func (a *agent) submit(ctx context.Context, raw []byte) (*task.Result, error) {
	result := &task.Result{Format: task.Format, ID: a.spec.ID, Evidence: a.evidence, NoSandbox: Unavailable(a.Sandbox)}
	problems := submissionOf(a.spec.Assignment.Role).decode(raw, result)
	if len(problems) == 0 {
		problems = task.Check(&a.spec, a.Snapshot, result)
	}
	for _, prove := range []func(context.Context, *task.Result) ([]string, error){a.replay, a.try} {
		if len(problems) > 0 {
			break
		}
		var err error
		if problems, err = prove(ctx, result); err != nil {
			return nil, err
		}
	}
	if len(problems) == 0 {
		return result, nil
	}
	if a.tally.Rejections++; a.tally.Rejections > maxRejections {
		return nil, &task.Failure{Code: task.Invalid,
			Detail: fmt.Sprintf("%d submissions failed the checks; of the last, %s", a.tally.Rejections, contract.Clip(contract.Plain(problems[0]), 200))}
	}
	return nil, misuse("Not accepted. Mend these, and submit the whole result again:\n" + listed(problems))
}
