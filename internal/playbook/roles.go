package playbook

import (
	"embed"
	"strings"
)

//go:embed roles/*.md
var roleMarkdown embed.FS

// Briefs are the four parts of reconnaissance, in the order in which the architecture has them.
var Briefs = []string{"product", "authority", "surfaces", "environment"}

// System returns the system prompt, which is the same for every role and every target.
func System() string {
	text, _ := Role("system")
	return text
}

// Role returns the instructions of a role.
func Role(name string) (string, bool) {
	text, err := roleMarkdown.ReadFile("roles/" + name + ".md")
	return strings.ReplaceAll(string(text), "\r\n", "\n"), err == nil
}
