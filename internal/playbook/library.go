package playbook

import (
	"embed"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
)

const (
	generalClassFile = "ATTACK-CLASSES.md"

	coreDiscipline  = "Core discipline"
	universalMoves  = "Universal moves"
	validationRules = "Validation rules"
)

// A file and each of its "## " sections open with a heading and a "> " summary,
// each a paragraph of its own. A companion's summary names the boundary that
// selects it.
//
//go:embed classes/*.md
var classMarkdown embed.FS

type classFile struct {
	name    string
	summary string
	blocks  []Block
}

// classLibrary returns the general classes, then the companions by name.
// Callers must not change the result.
var classLibrary = sync.OnceValue(func() []classFile {
	paths, _ := fs.Glob(classMarkdown, "classes/*.md") // fails only on a malformed pattern
	var files []classFile
	for _, p := range paths {
		data, _ := classMarkdown.ReadFile(p) // an embedded file that was just listed
		file := parseClassFile(path.Base(p), string(data))
		if file.name == generalClassFile {
			files = slices.Insert(files, 0, file)
		} else {
			files = append(files, file)
		}
	}
	return files
})

func parseClassFile(name, markdown string) classFile {
	// A checkout with CRLF line ends must give the same prompts and digests.
	sections := strings.Split(strings.ReplaceAll(markdown, "\r\n", "\n"), "\n## ")
	file := classFile{name: name}
	_, file.summary, _ = splitSection(sections[0])
	for _, section := range sections[1:] {
		heading, summary, text := splitSection(section)
		file.blocks = append(file.blocks, Block{
			Ref: name + "#" + heading, File: name, Name: heading, Summary: summary, Text: text,
		})
	}
	return file
}

func splitSection(section string) (heading, summary, text string) {
	heading, rest, _ := strings.Cut(strings.TrimSpace(section), "\n\n> ")
	summary, text, _ = strings.Cut(rest, "\n\n")
	return heading, summary, text
}

// selectBlocks returns the blocks that keep accepts, in library order.
func selectBlocks(keep func(Block) bool) []Block {
	var blocks []Block
	for _, file := range classLibrary() {
		for _, b := range file.blocks {
			if keep(b) {
				blocks = append(blocks, b)
			}
		}
	}
	return blocks
}

func (b Block) isClass() bool {
	return b.Name != coreDiscipline && b.Name != universalMoves && b.Name != validationRules
}
