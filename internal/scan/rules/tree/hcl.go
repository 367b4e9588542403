package tree

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// HCL returns the tree of a Terraform file. A block's type and each label are one step of a path.
// A policy in jsonencode(...) or in a JSON heredoc becomes part of the tree.
func HCL(text string) ([]*Node, error) {
	source := []byte(text)
	if nestsTooDeep(source) {
		return nil, errTooDeep
	}
	file, problems := hclsyntax.ParseConfig(source, "", hcl.InitialPos)
	for _, p := range problems {
		if p.Severity == hcl.DiagError {
			return nil, fmt.Errorf("line %d: %s", cmp.Or(p.Subject, &hcl.Range{}).Start.Line, p.Summary)
		}
	}
	root := &Node{Line: 1}
	if body, ok := file.Body.(*hclsyntax.Body); ok {
		addBody(root, body)
	}
	return []*Node{root}, nil
}

// maxOperators bounds, for a whole file, the tokens other than brackets on which the parser recurses.
const maxOperators = 20_000

// nestsTooDeep guards the parser, which has no limit of its own: Go cannot recover from a stack overflow.
func nestsTooDeep(source []byte) bool {
	tokens, _ := hclsyntax.LexConfig(source, "", hcl.InitialPos) // the parser reports what is malformed
	var open []hclsyntax.TokenType
	operators := 0
	for _, t := range tokens {
		if closer, ok := closers[t.Type]; ok {
			open = append(open, closer)
		} else if len(open) > 0 && t.Type == open[len(open)-1] {
			open = open[:len(open)-1]
		}
		switch t.Type {
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenStar, hclsyntax.TokenTemplateControl:
			operators++
		}
		if len(open) > maxDepth || operators > maxOperators {
			return true
		}
	}
	return false
}

var closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace: hclsyntax.TokenCBrace, hclsyntax.TokenOBrack: hclsyntax.TokenCBrack, hclsyntax.TokenOParen: hclsyntax.TokenCParen,
	hclsyntax.TokenTemplateInterp: hclsyntax.TokenTemplateSeqEnd, hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

func addBody(n *Node, body *hclsyntax.Body) {
	for _, name := range slices.Sorted(maps.Keys(body.Attributes)) {
		addExpression(n, name, body.Attributes[name].Expr)
	}
	for _, block := range body.Blocks {
		child := n.add(block.Type, "", block.TypeRange.Start.Line)
		for _, label := range block.Labels[:min(len(block.Labels), 2)] { // Terraform has no block with more
			child = child.add(label, "", child.Line)
		}
		addBody(child, block.Body)
	}
}

func addExpression(n *Node, key string, expr hclsyntax.Expression) {
	line := expr.StartRange().Start.Line
	switch e := expr.(type) {
	case *hclsyntax.TupleConsExpr:
		for _, item := range e.Exprs {
			addExpression(n, key, item)
		}
	case *hclsyntax.ObjectConsExpr:
		object := n.add(key, "", line)
		for _, item := range e.Items {
			addExpression(object, cmp.Or(hcl.ExprAsKeyword(item.KeyExpr), literal(item.KeyExpr)), item.ValueExpr)
		}
	case *hclsyntax.FunctionCallExpr:
		if len(e.Args) == 1 && slices.Contains([]string{"jsonencode", "toset", "tolist"}, e.Name) {
			addExpression(n, key, e.Args[0])
		} else {
			n.add(key, Unknown, line)
		}
	default:
		value := literal(expr)
		if !strings.HasPrefix(strings.TrimSpace(value), "{") || addJSON(n, key, value, line) != nil {
			n.add(key, value, line)
		}
	}
}

// literal gives the text of a constant, with Unknown for each part that is not one.
func literal(expr hclsyntax.Expression) string {
	switch e := expr.(type) {
	case *hclsyntax.ObjectConsKeyExpr:
		return literal(e.Wrapped)
	case *hclsyntax.LiteralValueExpr:
		if e.Val.Type() == cty.Number {
			number, _ := e.Val.AsBigFloat().Float64() // in full, 1e999999999 would take a gigabyte
			return fmt.Sprint(number)
		}
		if text, err := convert.Convert(e.Val, cty.String); err == nil && text.IsKnown() && !text.IsNull() {
			return text.AsString()
		}
	case *hclsyntax.TemplateExpr:
		var b strings.Builder
		for _, part := range e.Parts {
			b.WriteString(literal(part))
		}
		return b.String()
	}
	return Unknown
}
