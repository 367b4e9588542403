package tree

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var nginxToken = regexp.MustCompile(`(?s)#[^\n]*|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[{};\n]|(?:\$\{\w+\}|\\.|[^\s{};])+`)

// Nginx returns a tree with a node for each directive, whose value is its arguments without quotes.
func Nginx(text string) ([]*Node, error) {
	root := &Node{Line: 1}
	block, line, start := root, 1, 1
	var words []string
	for _, token := range nginxToken.FindAllString(text, -1) {
		switch token[0] {
		case '#', '\n':
		case ';', '{':
			words = append(words, "")
			directive := block.add(words[0], strings.TrimSpace(strings.Join(words[1:], " ")), start)
			if words = nil; token == "{" {
				block = directive
			}
			if block.depth > maxDepth {
				return nil, errTooDeep
			}
		case '}':
			if block == root {
				return []*Node{root}, fmt.Errorf("line %d: unexpected }", line)
			}
			block, words = block.parent, nil
		default:
			if len(words) == 0 {
				start = line
			}
			words = append(words, strings.Trim(token, `"'`))
		}
		line += strings.Count(token, "\n")
	}
	if block != root {
		return []*Node{root}, errors.New("a block is not closed")
	}
	return []*Node{root}, nil
}
