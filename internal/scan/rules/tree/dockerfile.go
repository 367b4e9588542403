package tree

import (
	"regexp"
	"slices"
	"strings"
)

var heredoc = regexp.MustCompile(`(?:^|[^<])<<-?["']?([A-Za-z_]\w*)`)

// Dockerfile returns a tree with a "stage" for each FROM, whose value is the base image and whose
// children are its instructions. The last stage and those that it is built on are repeated under
// "final", as one list in which only the last USER remains.
func Dockerfile(text string) ([]*Node, error) {
	root := &Node{Line: 1}
	stage := root
	named, base := map[string]*Node{}, map[*Node]*Node{}
	for _, in := range instructions(text) {
		if in.Key != "FROM" {
			stage.add(in.Key, in.Value, in.Line)
			continue
		}
		words := slices.DeleteFunc(strings.Fields(in.Value), func(w string) bool { return strings.HasPrefix(w, "--") })
		if len(words) == 0 {
			continue
		}
		stage = root.add("stage", words[0], in.Line)
		base[stage] = named[strings.ToLower(words[0])]
		if len(words) == 3 {
			named[strings.ToLower(words[2])] = stage
		}
	}
	if stage != root {
		addFinal(root, stage, base)
	}
	return []*Node{root}, nil
}

func addFinal(root, last *Node, base map[*Node]*Node) {
	final := root.add("final", "", last.Line)
	hasUser := false
	for stage := last; stage != nil; stage = base[stage] {
		final.Value = stage.Value
		for _, in := range slices.Backward(stage.Children) {
			if in.Key != "USER" || !hasUser {
				final.add(in.Key, in.Value, in.Line)
			}
			hasUser = hasUser || in.Key == "USER"
		}
	}
}

// instructions joins continued lines and here-documents. Line breaks stay in the value, so that a
// match can be placed on its own line.
func instructions(text string) (list []Node) {
	lines := strings.Split(text, "\n")
	escape := `\`
	if strings.Contains(strings.ReplaceAll(text[:min(len(text), 200)], " ", ""), "#escape=`") {
		escape = "`"
	}
	for i := 0; i < len(lines); i++ {
		if blankOrComment(lines[i]) {
			continue
		}
		first := i
		var parts []string
		for ; i < len(lines); i++ {
			if blankOrComment(lines[i]) {
				parts = append(parts, "")
				continue
			}
			part, continued := strings.CutSuffix(strings.TrimSpace(lines[i]), escape)
			if parts = append(parts, part); !continued {
				break
			}
		}
		if m := heredoc.FindStringSubmatch(parts[len(parts)-1]); m != nil {
			for i++; i < len(lines) && strings.TrimSpace(lines[i]) != m[1]; i++ {
				if blankOrComment(lines[i]) {
					lines[i] = ""
				}
				parts = append(parts, lines[i])
			}
		}
		whole := strings.Join(parts, "\n")
		if end := strings.IndexAny(whole, " \t\n"); end > 0 {
			list = append(list, Node{Key: strings.ToUpper(whole[:end]), Value: strings.Trim(whole[end:], " \t"), Line: first + 1})
		}
	}
	return list
}

func blankOrComment(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}
