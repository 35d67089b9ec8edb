package shape

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// wholeRecord is the library's name for all the fields.
const wholeRecord = "$env"

// expression is a compiled --where or --compute.
type expression struct {
	program   *vm.Program
	names     map[string]bool // the fields and variables that it mentions
	declared  []string        // those of them that it sets itself
	wholeUses int             // how often it takes the whole record

	functions, unknownFunctions []string // methods too
}

func compileExpression(source string, options ...expr.Option) (_ *expression, err error) {
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, err
	}
	e := &expression{names: map[string]bool{}}
	ast.Walk(&tree.Node, e)
	options = append(options, expr.Timezone("UTC"), expr.Patch(absentIsFalse{}))
	for _, name := range builtin.Names {
		if e.names[name] && !slices.Contains(e.functions, name) { // a field may be called count, date or type
			options = append(options, expr.DisableBuiltin(name))
		}
	}
	e.program, err = expr.Compile(source, options...)
	return e, err
}

// Visit collects what the expression uses.
func (e *expression) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if n.Value == wholeRecord {
			e.wholeUses++
		} else {
			e.names[n.Value] = true
		}
	case *ast.MemberNode:
		of, _ := n.Node.(*ast.IdentifierNode)
		switch name, isNamed := n.Property.(*ast.StringNode); {
		case isNamed && n.Method:
			e.functions = append(e.functions, name.Value)
		case isNamed && of != nil && of.Value == wholeRecord:
			e.names[name.Value] = true
			e.wholeUses--
		}
	case *ast.VariableDeclaratorNode:
		e.declared = append(e.declared, n.Name)
	case *ast.BuiltinNode:
		e.functions = append(e.functions, n.Name)
		if (n.Name == "date" || n.Name == "timezone") && slices.ContainsFunc(n.Arguments, isLocalZone) {
			e.functions = append(e.functions, "Local")
		}
	case *ast.CallNode:
		if callee, isName := n.Callee.(*ast.IdentifierNode); isName {
			e.unknownFunctions = append(e.unknownFunctions, callee.Value)
		}
	}
}

func isLocalZone(argument ast.Node) bool {
	literal, isText := argument.(*ast.StringNode)
	return isText && literal.Value == "Local"
}

// mentions reports whether it may read the top-level field with a name.
func (e *expression) mentions(name string) bool { return e.names[name] || e.wholeUses > 0 }

// evaluator runs expressions with memory that it reuses.
type evaluator struct {
	machine vm.VM
	fields  map[string]any
}

// take gives the next expression a document's fields, each as convert makes it.
func (v *evaluator) take(e *expression, doc []byte, convert func(bsoncore.Value) any) {
	if v.fields == nil {
		v.fields = map[string]any{}
	}
	clear(v.fields)
	for field := range document.Fields(doc) {
		if e.names[string(field.Name)] || e.wholeUses > 0 {
			v.fields[string(field.Name)] = convert(field.Value)
		}
	}
}

// firstLine leaves out the library's drawing of where in the expression it failed.
func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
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
			n.Left = orFalse(n.Left)
			n.Right = orFalse(n.Right)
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
