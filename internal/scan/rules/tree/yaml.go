package tree

import (
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML returns a tree for each document, with aliases and merge keys resolved. With an error come
// the documents before it.
func YAML(text string) ([]*Node, error) {
	// A node costs its text and nodeCost, so a file without aliases cannot spend this budget.
	c := yamlConverter{budget: 4<<20 + nodeCost*len(text)}
	var docs []*Node
	for dec := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return docs, err
		}
		holder := &Node{}
		for _, content := range doc.Content {
			if err := c.value(holder, "", content.Line, content, 0); err != nil {
				return docs, err
			}
		}
		docs = append(docs, holder.Children...)
	}
}

const nodeCost = 32

type yamlConverter struct{ budget int }

func (c *yamlConverter) spend(cost, depth int) error {
	if c.budget -= nodeCost + cost; c.budget < 0 {
		return errors.New("its aliases expand too far")
	}
	if depth > maxDepth {
		return errTooDeep
	}
	return nil
}

func (c *yamlConverter) value(parent *Node, key string, line int, y *yaml.Node, depth int) error {
	if err := c.spend(len(key)+len(y.Value), depth); err != nil {
		return err
	}
	switch y.Kind {
	case yaml.AliasNode:
		return c.value(parent, key, line, y.Alias, depth+1)
	case yaml.SequenceNode:
		for _, item := range y.Content {
			if err := c.value(parent, key, item.Line, item, depth+1); err != nil {
				return err
			}
		}
	case yaml.MappingNode:
		return c.fields(parent.add(key, "", line), y, nil, depth+1)
	default:
		if y.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
			line = y.Line + 1 // a block's text starts below its key
		}
		parent.add(key, y.Value, line)
	}
	return nil
}

// fields adds a mapping's entries to n. taken is set while merging, and has the keys that already won.
func (c *yamlConverter) fields(n *Node, y *yaml.Node, taken map[string]bool, depth int) error {
	var merges []*yaml.Node
	for i := 0; i+1 < len(y.Content); i += 2 {
		key, value := y.Content[i], y.Content[i+1]
		var err error
		switch {
		case key.Value == "<<":
			merges = append(merges, value)
		case taken[key.Value]:
			err = c.spend(0, depth)
		default:
			err = c.value(n, key.Value, key.Line, value, depth)
		}
		if err != nil {
			return err
		}
	}
	if taken == nil && len(merges) == 0 {
		return nil
	}
	if taken == nil {
		taken = map[string]bool{}
	}
	for i := 0; i < len(y.Content); i += 2 {
		taken[y.Content[i].Value] = true
	}
	return c.merge(n, merges, taken, depth+1)
}

func (c *yamlConverter) merge(n *Node, sources []*yaml.Node, taken map[string]bool, depth int) error {
	for _, y := range sources {
		err := c.spend(0, depth)
		switch {
		case err != nil:
		case y.Kind == yaml.AliasNode:
			err = c.merge(n, []*yaml.Node{y.Alias}, taken, depth+1)
		case y.Kind == yaml.SequenceNode:
			err = c.merge(n, y.Content, taken, depth+1)
		default:
			err = c.fields(n, y, taken, depth)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
