package task

import (
	"strings"

	"github.com/auditfleet/auditfleet/internal/playbook"
)

// TargetClassFile stands in block references for the classes that reconnaissance added.
const TargetClassFile = "TARGET.md"

// ResolveClass returns the reference of the class that name means: a reference or a bare name, in
// any letter case.
func ResolveClass(name string, added []Class) (string, bool) {
	means := func(ref, bare string) bool { return strings.EqualFold(name, ref) || strings.EqualFold(name, bare) }
	for _, block := range playbook.Classes() {
		if means(block.Ref, block.Name) {
			return block.Ref, true
		}
	}
	for _, class := range added {
		if ref := TargetClassFile + "#" + class.Name; means(ref, class.Name) {
			return ref, true
		}
	}
	return "", false
}

// ClassName is the part of a reference after the file.
func ClassName(ref string) string {
	_, name, _ := strings.Cut(ref, "#")
	return name
}
