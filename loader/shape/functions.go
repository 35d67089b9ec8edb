package shape

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/cockroachdb/apd/v3"
	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/vm/runtime"
)

type function = func(arguments ...any) (any, error)

// replacements returns the operators and functions that a --compute has its own of, so that numbers stay exact
// and every run gives the same.
func replacements(nativeTypes bool) map[string]function {
	comparing := func(holds func(a, b any) bool) function {
		return func(v ...any) (any, error) { return holds(v[0], v[1]), nil }
	}
	all := map[string]function{
		"==": comparing(isEqual), "!=": comparing(func(a, b any) bool { return !isEqual(a, b) }),
		"<": comparing(isLess), ">": comparing(func(a, b any) bool { return isLess(b, a) }),
		"<=": comparing(isAtMost), ">=": comparing(func(a, b any) bool { return isAtMost(b, a) }),
		"in":  comparing(isIn),
		"sum": sum, "min": extreme(isLess), "max": extreme(func(a, b any) bool { return isLess(b, a) }),
		"mean": mean, "int": integer, "float": double, "string": text, "toJSON": toJSON,
		"fromJSON": func(v ...any) (any, error) { return fromJSON(v[0], nativeTypes) },
		groupName:  func(v ...any) (any, error) { return comparableOf(v[0]), nil },
		"abs":      ofDecimal("abs", (*apd.Context).Abs),
		"round":    ofDecimal("round", (*apd.Context).RoundToIntegralValue),
		"floor":    ofDecimal("floor", (*apd.Context).Floor),
		"ceil":     ofDecimal("ceil", (*apd.Context).Ceil),
		"keys":     ofPairs(func(p pair) any { return p.key }),
		"values":   ofPairs(func(p pair) any { return p.value }),
		"toPairs":  ofPairs(func(p pair) any { return []any{p.key, p.value} }),
	}
	for operator := range operations {
		all[operator] = func(v ...any) (any, error) { return calculate(operator, v[0], v[1]) }
	}
	return all
}

// replacementMark begins the name of each, so that it is no field's.
const replacementMark = "$:"

func exactOptions(nativeTypes bool) []expr.Option {
	own := replacements(nativeTypes)
	options := []expr.Option{expr.Patch(replacer(own))}
	for name, f := range own {
		options = append(options, expr.Function(replacementMark+name, f))
	}
	return options
}

// replacer puts the replacements into an expression.
type replacer map[string]function

func (r replacer) Visit(node *ast.Node) {
	var name string
	var arguments []ast.Node
	switch n := (*node).(type) {
	case *ast.BinaryNode:
		name = n.Operator
		arguments = []ast.Node{n.Left, n.Right}
	case *ast.UnaryNode:
		if n.Operator == "-" {
			name = "*"
			arguments = []ast.Node{&ast.IntegerNode{Value: -1}, n.Node}
		}
	case *ast.BuiltinNode:
		name, arguments = n.Name, n.Arguments
		if name == "sum" && len(arguments) == 2 {
			arguments = []ast.Node{&ast.BuiltinNode{Name: "map", Arguments: arguments}}
		}
		if name == "groupBy" && len(arguments) == 2 {
			if predicate, isPredicate := arguments[1].(*ast.PredicateNode); isPredicate {
				predicate.Node = replacement(groupName, predicate.Node)
			}
		}
		if len(arguments) != 1 && name != "min" && name != "max" {
			return // the library says what is wrong
		}
	}
	if r[name] != nil {
		ast.Patch(node, replacement(name, arguments...))
	}
}

func replacement(name string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: replacementMark + name}, Arguments: arguments}
}

// itemsOf returns those of any kind of array.
func itemsOf(v any) (items []any, isArray bool) {
	if items, isArray := v.([]any); isArray {
		return items, true
	}
	array := reflect.ValueOf(v)
	if array.Kind() != reflect.Slice {
		return nil, false
	}
	for _, item := range array.Seq2() {
		items = append(items, item.Interface())
	}
	return items, true
}

func isIn(needle, haystack any) bool {
	if items, isArray := itemsOf(haystack); isArray {
		return slices.ContainsFunc(items, func(item any) bool { return isEqual(needle, item) })
	}
	return runtime.In(needle, haystack)
}

func sum(v ...any) (total any, err error) {
	items, isArray := itemsOf(v[0])
	if !isArray {
		return nil, fmt.Errorf("sum takes an array, not %v", v[0])
	}
	total = 0
	for i := 0; i < len(items) && err == nil; i++ {
		total, err = calculate("+", total, items[i])
	}
	return total, err
}

func mean(v ...any) (any, error) {
	items, _ := itemsOf(v[0])
	total, err := sum(v...)
	if err != nil || len(items) == 0 {
		return nil, err
	}
	return calculate("/", total, len(items))
}

// extreme takes values or arrays of them. They may also be dates or text.
func extreme(precedes func(a, b any) bool) function {
	return func(arguments ...any) (best any, err error) {
		for _, argument := range arguments {
			items, isArray := itemsOf(argument)
			if !isArray {
				items = []any{argument}
			}
			for _, item := range items {
				if best == nil || precedes(item, best) {
					best = item
				}
			}
		}
		return best, nil
	}
}

// ofDecimal returns the library's function of a name, with one for decimals beside it.
func ofDecimal(name string, apply func(c *apd.Context, z, x *apd.Decimal) (apd.Condition, error)) function {
	return func(v ...any) (any, error) {
		number, isDecimal := v[0].(*apd.Decimal)
		switch n, isInt := asInt(v[0]); {
		case isInt && name == "abs" && n < 0:
			return calculate("*", -1, v[0])
		case isInt:
			return v[0], nil
		case !isDecimal:
			return builtin.Builtins[builtin.Index[name]].Fast(v[0]), nil
		}
		result := new(apd.Decimal)
		_, err := apply(decimals, result, number)
		return result, err
	}
}

func ofPairs(take func(pair) any) function {
	return func(v ...any) (any, error) {
		object := reflect.ValueOf(v[0])
		if object.Kind() != reflect.Map {
			return nil, fmt.Errorf("%v is no object", v[0])
		}
		taken := []any{}
		for _, p := range sortedPairs(object) {
			taken = append(taken, take(p))
		}
		return taken, nil
	}
}
