package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/task"
)

const (
	// A turn's results stop at this, or at about a quarter of a smaller window.
	maxTurnBytes = 192 << 10
	maxCalls     = 40
	maxProblems  = 30
)

// misuse is an error in what the model asked for. It goes back to the model.
type misuse string

func (m misuse) Error() string { return string(m) }

func misusef(format string, args ...any) error { return misuse(fmt.Sprintf(format, args...)) }

func listed(problems []string) string {
	if extra := len(problems) - maxProblems; extra > 0 {
		problems = append(problems[:maxProblems:maxProblems], fmt.Sprintf("and %d more", extra))
	}
	return "- " + strings.Join(problems, "\n- ")
}

type tool struct {
	model.Tool
	run func(a *agent, ctx context.Context, arguments []byte) (string, error)
}

func newTool[T any](name, description string, run func(*agent, context.Context, T) (string, error)) tool {
	form := task.FormOf[T]()
	return tool{model.Tool{Name: name, Description: description, Schema: form.Schema},
		func(a *agent, ctx context.Context, raw []byte) (string, error) {
			arguments, problems := form.Decode(raw)
			if len(problems) > 0 {
				return "", misuse("Bad arguments:\n" + listed(problems))
			}
			return run(a, ctx, arguments)
		}}
}

var tools = sync.OnceValue(func() []tool {
	return []tool{
		newTool("list", "List one directory of the repository, with line counts.", (*agent).list),
		newTool("read", "Read a file, or a range of its lines, up to 64 KB a call. Files in a source pack need no reading.", (*agent).read),
		newTool("search", "Search every text file of the repository, line by line. Shows the first 60 matches.", (*agent).search),
		newTool("symbol", "Find where a function, method or type is defined, and where its name is used.", (*agent).symbol),
		newTool("run", "Run a shell command in the offline sandbox, and get a receipt. Only for roles that are told of a sandbox.", (*agent).run),
	}
})

// toolList is the same for every role of an audit, so that they share a cached prefix. Other
// roles share nothing with them, and get only their own submit tool.
func toolList(role task.Role) []model.Tool {
	var list []model.Tool
	for _, t := range tools() {
		list = append(list, t.Tool)
	}
	for _, s := range submissions() {
		if s.role == role || slices.Contains(task.AuditRoles, role) && slices.Contains(task.AuditRoles, s.role) {
			list = append(list, s.Tool)
		}
	}
	return list
}

// callTools answers every call, in order. An accepted submission ends the task.
func (a *agent) callTools(ctx context.Context, calls []model.Call) ([]model.Result, *task.Result, error) {
	var results []model.Result
	room := min(maxTurnBytes, a.Context)
	for i, call := range calls {
		var text string
		var accepted *task.Result
		var err error
		switch {
		case call.Name == submitName(a.spec.Assignment.Role):
			accepted, err = a.submit(ctx, call.Arguments)
		case i >= maxCalls || room <= 0:
			err = misuse("Not run: this turn has had its share of calls or output. Ask again in the next.")
		default:
			text, err = a.callTool(ctx, call)
		}
		var bad misuse
		if errors.As(err, &bad) {
			text = string(bad)
		} else if err != nil || accepted != nil {
			return nil, accepted, err
		}
		room -= len(text)
		results = append(results, model.Result{CallID: call.ID, Text: text, IsError: bad != ""})
	}
	return results, nil, nil
}

func (a *agent) callTool(ctx context.Context, call model.Call) (string, error) {
	for _, t := range tools() {
		if t.Name == call.Name {
			return t.run(a, ctx, call.Arguments)
		}
	}
	if _, err := a.idle("", fmt.Sprintf("it kept calling %q, which is not its tool", call.Name)); err != nil {
		return "", err
	}
	return "", misusef("%q is not a tool of your role. You finish with %s.", call.Name, submitName(a.spec.Assignment.Role))
}
