package fleet

import (
	"context"
	"strings"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/task"
)

// maxQuestionBytes leaves room for a pasted stack trace or patch.
const maxQuestionBytes = 32 << 10

// AskOrder puts one question about a repository.
type AskOrder struct {
	Subject
	Question string    `json:"question"`
	Ref      string    `json:"ref,omitempty" jsonschema:"the revision to ask about, if not the tracked branch"`
	Exclude  []string  `json:"exclude,omitempty" jsonschema:"paths or globs that the agent may not see"`
	MaxCost  model.USD `json:"max_cost,omitempty" jsonschema:"the cap, in dollars"`
}

// Ask starts a run that answers a question, or continues the unfinished one of the same question and source.
func (s *Service) Ask(ctx context.Context, who access.Principal, order AskOrder) (Started, error) {
	request, err := s.errandRequest(ctx, who, order.Subject, audit.Options{Ref: order.Ref, Exclude: order.Exclude, MaxCost: order.MaxCost}, task.Ask)
	switch question := strings.TrimSpace(order.Question); {
	case err != nil:
		return Started{}, err
	case !contract.IsText(question):
		return Started{}, fault.Invalid.New("the question is empty")
	case len(question) > maxQuestionBytes:
		return Started{}, fault.Invalid.New("the question has %d bytes, and may have %d: name files rather than pasting them", len(question), maxQuestionBytes)
	default:
		return startErrand(ctx, s, who, catalog.Run{Kind: activities.AskKind}, request, question)
	}
}

// Answer is a question's run, with the advice once there is some.
type Answer struct {
	Run    Run                `json:"run"`
	Advice *activities.Advice `json:"advice,omitempty"`
}

// GetAnswer returns how a question stands.
func (s *Service) GetAnswer(ctx context.Context, who access.Principal, ref RunRef) (answer Answer, err error) {
	answer.Run, answer.Advice, err = errandOutcome[activities.Advice](ctx, s, who, activities.AskKind, ref.ID)
	return answer, err
}
