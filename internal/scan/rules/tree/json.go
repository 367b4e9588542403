package tree

import (
	"encoding/json"
	"fmt"
	"strings"
)

// JSON returns the tree of a document, or one for each element if it is an array.
func JSON(text string) ([]*Node, error) {
	holder := &Node{}
	err := addJSON(holder, "", text, 1)
	return holder.Children, err
}

// addJSON puts a document that starts on the given line under parent.
func addJSON(parent *Node, key, text string, line int) error {
	r := jsonReader{dec: json.NewDecoder(strings.NewReader(text)), text: text, line: line}
	r.dec.UseNumber()
	if err := r.value(parent, key, parent.depth); err != nil {
		return fmt.Errorf("line %d: %w", r.line, err)
	}
	return nil
}

type jsonReader struct {
	dec          *json.Decoder
	text         string
	offset, line int
}

func (r *jsonReader) token() (json.Token, error) {
	t, err := r.dec.Token()
	end := int(r.dec.InputOffset())
	r.line += strings.Count(r.text[r.offset:end], "\n")
	r.offset = end
	return t, err
}

func (r *jsonReader) value(parent *Node, key string, depth int) error {
	t, err := r.token()
	if err != nil {
		return err
	}
	if depth > maxDepth {
		return errTooDeep
	}
	open, nested := t.(json.Delim)
	if !nested {
		parent.add(key, fmt.Sprint(t), r.line)
		return nil
	}
	if open == '{' {
		parent = parent.add(key, "", r.line)
	}
	for r.dec.More() {
		if open == '{' {
			if t, err = r.token(); err != nil {
				return err
			}
			key = fmt.Sprint(t)
		}
		if err := r.value(parent, key, depth+1); err != nil {
			return err
		}
	}
	_, err = r.token()
	return err
}
