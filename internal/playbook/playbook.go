// Package playbook holds what agents are told, as embedded Markdown: the
// prompt of each role, nine general attack classes, and ten companions that
// add classes for one kind of boundary each.
//
// A reference, "FILE.md#Class name", is part of coverage ids, so renaming a
// file or a class orphans the units that earlier runs recorded under it.
package playbook

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// Block is one section of a playbook file: an attack class, or a support
// block that all classes of a companion share.
type Block struct {
	Ref     string // "FILE.md#Class name"
	File    string
	Name    string
	Summary string // one short line
	Text    string // the brief, without its heading and summary
}

// Lookup returns the class or support block with exactly this reference.
func Lookup(ref string) (Block, bool) {
	blocks := selectBlocks(func(b Block) bool { return b.Ref == ref })
	if len(blocks) == 0 {
		return Block{}, false
	}
	return blocks[0], true
}

// Classes returns every attack class that a unit may name: the nine general
// ones, then those of each companion.
func Classes() []Block {
	return selectBlocks(Block.isClass)
}

// Companions returns the file names of the companions, sorted.
func Companions() []string {
	var names []string
	for _, file := range classLibrary()[1:] {
		names = append(names, file.name)
	}
	return names
}

// Support returns the references of the Core discipline, Universal moves and
// Validation rules that go with a companion's class, and nil for anything else.
func Support(ref string) []string {
	class, ok := Lookup(ref)
	if !ok || !class.isClass() {
		return nil
	}
	var refs []string
	for _, b := range selectBlocks(func(b Block) bool { return b.File == class.File && !b.isClass() }) {
		refs = append(refs, b.Ref)
	}
	return refs
}

// Index returns the menu from which reconnaissance and critics choose classes.
func Index() string {
	var out strings.Builder
	library := classLibrary()
	fmt.Fprintf(&out, "Refer to a class as FILE.md#Class name.\n\n%s: %s\n", library[0].name, library[0].summary)
	for _, b := range library[0].blocks {
		fmt.Fprintf(&out, "- %s: %s\n", b.Name, b.Summary)
	}
	out.WriteString("\nChoose a companion's class only where the source has that boundary; the language alone is no reason.\n")
	for _, file := range library[1:] {
		var names []string
		for _, b := range file.blocks {
			if b.isClass() {
				names = append(names, b.Name)
			}
		}
		fmt.Fprintf(&out, "\n%s: %s\nClasses: %s\n", file.name, file.summary, strings.Join(names, "; "))
	}
	return out.String()
}

// Render returns the named blocks and their support blocks, each once. The
// order of refs makes no difference, so equal sets give equal prompts. An
// unknown reference, such as a class particular to one target, adds nothing.
func Render(refs []string) string {
	return renderBlocks(refs, coreDiscipline, universalMoves, validationRules)
}

// RenderValidation is Render for a verifier: of the support blocks, it adds
// only the Validation rules.
func RenderValidation(refs []string) string {
	return renderBlocks(refs, validationRules)
}

// Digest returns a short hash of Render(refs). Work done under another digest
// is stale.
func Digest(refs []string) string {
	sum := sha256.Sum256([]byte(Render(refs)))
	return hex.EncodeToString(sum[:8])
}

// renderBlocks renders refs, with the named support blocks of their files.
func renderBlocks(refs []string, support ...string) string {
	named := func(b Block) bool { return slices.Contains(refs, b.Ref) }
	hasClass := map[string]bool{}
	for _, b := range selectBlocks(named) {
		hasClass[b.File] = hasClass[b.File] || b.isClass()
	}
	var sections []string
	for _, b := range selectBlocks(func(b Block) bool {
		return named(b) || hasClass[b.File] && slices.Contains(support, b.Name)
	}) {
		sections = append(sections, "## "+b.Ref+"\n\n"+b.Text+"\n")
	}
	return strings.Join(sections, "\n")
}
