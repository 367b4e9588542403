package agent

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/playbook"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Opening is the first request of a conversation.
type Opening struct {
	// Prefix is stored apart, once, under Hash.
	Prefix *model.Prefix `json:"-"`
	Hash   string        `json:"prefix"`
	Task   string        `json:"task"`
}

// Prefix returns what a conversation has in common with others: the tools, the system prompt, the
// source pack and the architecture. Nothing from the target is in the first two.
func Prefix(role task.Role, snap *snapshot.Snapshot, pack []string, architecture string) *model.Prefix {
	prefix := &model.Prefix{System: playbook.System(), Tools: toolList(role)}
	if len(pack) > 0 {
		var text strings.Builder
		text.WriteString("<source_pack>\n")
		for _, path := range pack {
			// Every line starts with its number, so no file can pass for a heading or a closing tag.
			fmt.Fprintf(&text, "file %s\n", strconv.Quote(path))
			content, _ := snap.Text(path)
			n := 0
			for line := range strings.Lines(content) {
				n++
				writeLine(&text, n, strings.TrimSuffix(line, "\n"))
			}
		}
		prefix.Shared = append(prefix.Shared, text.String()+"</source_pack>")
	}
	if architecture != "" {
		prefix.Shared = append(prefix.Shared, enclose("architecture", architecture))
	}
	return prefix
}

func writeLine(text *strings.Builder, n int, line string) {
	text.WriteString(strconv.Itoa(n))
	text.WriteByte('\t')
	text.WriteString(line)
	text.WriteByte('\n')
}

// enclose puts text in a tag that it cannot close.
func enclose(tag, text string) string {
	return "<" + tag + ">\n" + strings.ReplaceAll(strings.TrimSpace(text), "</"+tag, `<\/`+tag) + "\n</" + tag + ">"
}

// Task returns the last block of the opening: the role, its playbook, and the assignment.
// Sandbox describes the sandbox, or says why there is none.
func Task(spec *task.Spec, sandbox string) (string, error) {
	role := spec.Assignment.Role
	instructions, ok := playbook.Role(string(role))
	if !ok {
		return "", fmt.Errorf("this worker knows no role %q: upgrade it", role)
	}
	// The id keeps two agents with the same task apart in any gateway that caches whole responses.
	parts := []string{instructions + "\nYou are agent " + spec.ID + "."}
	if role == task.Critic || role == task.Recon && len(spec.Assignment.Files) > 0 {
		parts = append(parts, "# Menu of attack classes\n\n"+playbook.Index())
	}
	render := playbook.Render
	if role.Judges() {
		render = playbook.RenderValidation
	}
	if blocks := render(spec.Blocks); blocks != "" {
		parts = append(parts, "# Playbook\n\n"+blocks)
	}
	if role.Runs() {
		parts = append(parts, "# Sandbox\n\n"+sandbox)
	}
	for _, material := range spec.Materials {
		parts = append(parts, enclose(material.Name, material.Text))
	}
	var assignment strings.Builder
	encoder := json.NewEncoder(&assignment)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(spec.Assignment); err != nil {
		return "", err
	}
	return strings.Join(append(parts, enclose("assignment", assignment.String())), "\n\n"), nil
}
