package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"github.com/auditfleet/auditfleet/internal/scan/rules"
)

// AllowText returns a rules section that holds the entries.
func AllowText(entries []rules.Allow) string {
	return "rules:\n  allow:\n" + allowItems(entries, "    ")
}

// allowItems writes one line for each entry, as JSON, which YAML reads whatever the text holds.
func allowItems(entries []rules.Allow, indent string) string {
	var text strings.Builder
	for _, entry := range entries {
		item, _ := json.Marshal(entry) // plain data
		fmt.Fprintf(&text, "%s- %s\n", indent, item)
	}
	return text.String()
}

// AppendAllow adds to a file's rules.allow the entries whose hits it lacks, and returns how many
// those are. The rest of the text stays as it is, and the file is replaced only by one that loads.
func AppendAllow(path string, entries []rules.Allow, getenv func(string) string) (int, error) {
	before, err := Load(path, getenv)
	if err != nil {
		return 0, err
	}
	entries = slices.DeleteFunc(slices.Clone(entries), func(entry rules.Allow) bool {
		return slices.ContainsFunc(before.Rules.Allow, func(have rules.Allow) bool { return have.Hit == entry.Hit && have.Repo == entry.Repo })
	})
	text, err := ReadText(path)
	if err != nil || len(entries) == 0 {
		return 0, err
	}
	return len(entries), replaceFile(path, withAllow(text, entries), func(draft string) error {
		if after, err := Load(draft, getenv); err != nil || len(after.Rules.Allow) != len(before.Rules.Allow)+len(entries) {
			return fmt.Errorf("the rules of %s are not in a layout that can be added to: print the entries, and add them by hand", path)
		}
		return nil
	})
}

// withAllow inserts the entries below the innermost of "rules:" and "allow:" that the text has.
func withAllow(text string, entries []rules.Allow) string {
	lines := slices.Collect(strings.Lines(strings.TrimSuffix(text, "\n") + "\n"))
	at, insert := len(lines), AllowText(entries)
	if file, err := parser.ParseBytes([]byte(text), 0); err == nil && len(file.Docs) > 0 {
		if section := pairNamed(file.Docs[0].Body, "rules"); section != nil {
			indent := childIndent(section)
			at, insert = section.Key.GetToken().Position.Line, indent+"allow:\n"+allowItems(entries, indent+"  ")
			if list := pairNamed(section.Value, "allow"); list != nil {
				at, insert = list.Key.GetToken().Position.Line, allowItems(entries, childIndent(list))
			}
		}
	}
	return strings.Join(slices.Insert(lines, min(at, len(lines)), insert), "")
}

func pairNamed(node ast.Node, key string) *ast.MappingValueNode {
	if mapping, ok := node.(*ast.MappingNode); ok {
		for _, pair := range mapping.Values {
			if pair.Key.GetToken().Value == key {
				return pair
			}
		}
	}
	return nil
}

func childIndent(pair *ast.MappingValueNode) string {
	column := pair.Key.GetToken().Position.Column + 2
	switch value := pair.Value.(type) {
	case *ast.SequenceNode:
		column = value.Start.Position.Column
	case *ast.MappingNode:
		if len(value.Values) > 0 {
			column = value.Values[0].Key.GetToken().Position.Column
		}
	}
	return strings.Repeat(" ", column-1)
}

// replaceFile gives a file new text, if check accepts a draft of it in the same folder.
func replaceFile(path, text string, check func(draft string) error) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".fleet-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err = errors.Join(err, draft.Chmod(info.Mode()), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := check(draft.Name()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
