package brain

import (
	"encoding/json"

	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// Assignment returns what a conversation's agent was asked to do, for tests that single out a role.
// It is zero if the conversation is none of the product's.
func Assignment(c sim.Conversation) (assignment task.Assignment) {
	if len(c.Opening) > 0 {
		_ = json.Unmarshal([]byte(between(c.Opening[len(c.Opening)-1], "assignment")), &assignment)
	}
	return assignment
}
