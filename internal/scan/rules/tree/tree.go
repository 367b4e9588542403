// Package tree parses YAML, JSON, HCL, Dockerfiles and nginx configuration into one kind of tree,
// so that one matcher serves them all. Comments are dropped, nothing is evaluated, and the size and
// depth of a tree are bounded whatever the input.
package tree

import (
	"fmt"
	"strings"
)

// Node is a key with a value, children, or both. A list has no node of its own: each element is a
// child under the list's key, so `a: [x, y]` reads like `a: x` followed by `a: y`.
type Node struct {
	Key, Value string
	Line       int
	Children   []*Node
	parent     *Node
	// name is the value of a child called "name", which tells one element of a list from the next.
	name  string
	depth int
}

// Unknown stands for a value that only evaluation could give, such as a variable.
const Unknown = "UNKNOWN"

// maxDepth is several times that of the deepest real files, the schemas of Kubernetes resources.
const maxDepth = 200

var errTooDeep = fmt.Errorf("it nests more than %d deep", maxDepth)

func (n *Node) add(key, value string, line int) *Node {
	child := &Node{Key: key, Value: value, Line: line, parent: n, depth: n.depth + 1}
	n.Children = append(n.Children, child)
	if key == "name" && len(value) <= maxLabel {
		n.name = value
		if n.Key == "metadata" {
			n.parent.name = value
		}
	}
	return child
}

// maxLabel is the longest name that Kubernetes allows.
const maxLabel = 253

// Address names the node by the keys and names above it. It holds no position, so it survives edits elsewhere.
func (n *Node) Address() string {
	var b strings.Builder
	for ; n != nil; n = n.parent {
		b.WriteString(n.Key[:min(len(n.Key), maxLabel)] + "=" + n.name + "/")
	}
	return b.String()
}

// Path selects nodes. Each step is a list of alternative keys, "*" for any key, or "**" for any depth.
type Path [][]string

// ParsePath reads a form such as "**.containers|initContainers.image". The empty path selects its start.
func ParsePath(text string) (Path, error) {
	if text == "" {
		return nil, nil
	}
	if strings.Count(text, "**") > 1 {
		return nil, fmt.Errorf("path %q has more than one **", text)
	}
	var p Path
	for step := range strings.SplitSeq(text, ".") {
		if step == "" || strings.Contains(step, "*") && step != "*" && step != "**" {
			return nil, fmt.Errorf("path %q: each step must be a key, keys joined by |, * or **", text)
		}
		p = append(p, strings.Split(step, "|"))
	}
	return p, nil
}

// Walk calls visit for each node that the path selects below n, until it returns false. Keys match in any case.
func (p Path) Walk(n *Node, visit func(*Node) bool) bool {
	if len(p) == 0 {
		return visit(n)
	}
	rest := p[1:]
	if p[0][0] == "**" {
		if !rest.Walk(n, visit) {
			return false
		}
		rest = p
	}
	for _, child := range n.Children {
		if selects(p[0], child.Key) && !rest.Walk(child, visit) {
			return false
		}
	}
	return true
}

func selects(step []string, key string) bool {
	for _, want := range step {
		if want == "*" || want == "**" || len(want) == len(key) && strings.EqualFold(want, key) {
			return true
		}
	}
	return false
}
