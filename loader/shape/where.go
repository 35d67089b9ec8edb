package shape

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/extjson"
)

// filter keeps the records for which an expression is true.
type filter struct {
	program *vm.Program
	names   map[string]bool // the fields that it mentions
}

type filterState struct {
	machine vm.VM
	fields  map[string]any
}

func compileFilter(source string) (_ *filter, err error) {
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, err
	}
	f := &filter{names: map[string]bool{}}
	ast.Walk(&tree.Node, f)
	options := []expr.Option{expr.AsBool(), expr.Timezone("UTC"), expr.Patch(absentIsFalse{})}
	for _, name := range builtin.Names {
		if f.names[name] { // a field may be called count, date or type
			options = append(options, expr.DisableBuiltin(name))
		}
	}
	f.program, err = expr.Compile(source, options...)
	return f, err
}

// Visit collects the names in the expression.
func (f *filter) Visit(node *ast.Node) {
	if identifier, ok := (*node).(*ast.IdentifierNode); ok {
		f.names[identifier.Value] = true
	}
}

// absentIsFalse makes a missing or null field false, and a comparison with it too, as it is in a database,
// where the library would stop with an error.
type absentIsFalse struct{}

func (absentIsFalse) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.MemberNode:
		if !n.Method {
			n.Optional = true
			ast.Patch(node, &ast.ChainNode{Node: n})
		}
	case *ast.ConditionalNode:
		n.Cond = orFalse(n.Cond)
	case *ast.UnaryNode:
		if n.Operator == "!" || n.Operator == "not" {
			n.Node = orFalse(n.Node)
		}
	case *ast.BinaryNode:
		switch n.Operator {
		case "&&", "and", "||", "or":
			n.Left, n.Right = orFalse(n.Left), orFalse(n.Right)
		case "<", "<=", ">", ">=":
			isPresent := func(operand ast.Node) ast.Node {
				return &ast.BinaryNode{Operator: "!=", Left: operand, Right: &ast.NilNode{}}
			}
			both := &ast.BinaryNode{Operator: "&&", Left: isPresent(n.Left), Right: isPresent(n.Right)}
			ast.Patch(node, &ast.BinaryNode{Operator: "&&", Left: both, Right: n})
		}
	}
}

func orFalse(operand ast.Node) ast.Node {
	return &ast.BinaryNode{Operator: "??", Left: operand, Right: &ast.BoolNode{}}
}

func (f *filter) step(s *Shaper, dst, doc []byte) ([]byte, error) {
	if s.filter.fields == nil {
		s.filter.fields = map[string]any{}
	}
	clear(s.filter.fields)
	for field := range document.Fields(doc) {
		if f.names[string(field.Name)] || f.names["$env"] {
			s.filter.fields[string(field.Name)] = plain(field.Value)
		}
	}
	result, err := s.filter.machine.Run(f.program, s.filter.fields)
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return nil, fmt.Errorf("--where cannot judge it: %s; give the field a type with --type, or a default with ??", cause)
	}
	if matches, _ := result.(bool); !matches {
		return nil, nil
	}
	return append(dst, doc...), nil
}

// plain returns a value as the expression library takes it.
func plain(v bsoncore.Value) any {
	if n, ok := document.AsInt(v); ok {
		return int(n)
	}
	if f, ok := document.AsFloat(v); ok {
		return f
	}
	if t, ok := document.AsTime(v); ok {
		return t
	}
	switch v.Type {
	case bsoncore.TypeNull:
		return nil
	case bsoncore.TypeBoolean:
		return v.Boolean()
	case bsoncore.TypeString:
		return v.StringValue()
	case bsoncore.TypeObjectID:
		return hex.EncodeToString(v.Data)
	case bsoncore.TypeArray:
		items := []any{}
		for item := range document.Fields(v.Data) {
			items = append(items, plain(item.Value))
		}
		return items
	case bsoncore.TypeEmbeddedDocument:
		fields := map[string]any{}
		for field := range document.Fields(v.Data) {
			fields[string(field.Name)] = plain(field.Value)
		}
		return fields
	}
	return extjson.Show(v)
}
