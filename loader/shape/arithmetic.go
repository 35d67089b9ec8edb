package shape

import (
	"errors"
	"fmt"
	"math/big"

	"github.com/cockroachdb/apd/v3"
	"github.com/expr-lang/expr/vm/runtime"
)

// The library's integers wrap around, and it has no decimals. These operations take the place of its own.

// decimals is the arithmetic of BSON's decimal type.
var decimals = apd.BaseContext.WithPrecision(34)

var (
	errOverflow = errors.New("the integer is beyond 64 bits, and only a decimal would hold it")
	errByZero   = errors.New("division by zero")
)

type operation struct {
	integers func(z, x, y *big.Int) *big.Int // nil if they give a double
	decimals func(c *apd.Context, z, x, y *apd.Decimal) (apd.Condition, error)
	others   func(a, b any) any
	divides  bool
}

var operations = map[string]operation{
	"+": {integers: (*big.Int).Add, decimals: (*apd.Context).Add, others: runtime.Add},
	"-": {integers: (*big.Int).Sub, decimals: (*apd.Context).Sub, others: runtime.Subtract},
	"*": {integers: (*big.Int).Mul, decimals: (*apd.Context).Mul, others: runtime.Multiply},
	"/": {decimals: (*apd.Context).Quo, others: func(a, b any) any { return runtime.Divide(a, b) }, divides: true},
	"%": {
		integers: (*big.Int).Rem,
		decimals: (*apd.Context).Rem,
		others:   func(a, b any) any { return runtime.Modulo(a, b) },
		divides:  true,
	},
	"**": power,
	"^":  power,
}

var power = operation{
	integers: func(z, x, y *big.Int) *big.Int {
		// At this power any base but 0, 1 and -1 overflows. The exponent stays odd or even, so that -1 keeps its sign.
		const surelyTooMany = 64
		return z.Exp(x, big.NewInt(min(y.Int64(), surelyTooMany+y.Int64()%2)), nil)
	},
	decimals: (*apd.Context).Pow, others: func(a, b any) any { return runtime.Exponent(a, b) },
}

func asInt(v any) (_ int64, isInt bool) {
	if n, isInt := v.(int); isInt {
		return int64(n), true
	}
	n, isInt := v.(int64)
	return n, isInt
}

func isDecimal(v any) bool {
	_, is := v.(*apd.Decimal)
	return is
}

// asDecimal takes a double for the shortest number that gives it. It returns nil for what is no number.
func asDecimal(v any) *apd.Decimal {
	if n, isInt := asInt(v); isInt {
		return apd.New(n, 0)
	}
	if f, isDouble := v.(float64); isDouble {
		number, _ := new(apd.Decimal).SetFloat64(f) // it takes any
		return number
	}
	number, _ := v.(*apd.Decimal)
	return number
}

func calculate(operator string, a, b any) (any, error) {
	op := operations[operator]
	x, isIntA := asInt(a)
	y, isIntB := asInt(b)
	isNegativePower := (operator == "**" || operator == "^") && y < 0
	switch {
	case op.divides && isEqual(b, 0):
		return nil, errByZero
	case isIntA && isIntB && op.integers != nil && !isNegativePower:
		return narrowest(op.integers(new(big.Int), big.NewInt(x), big.NewInt(y)), a, b)
	case isDecimal(a) || isDecimal(b):
		return op.ofDecimals(operator, a, b)
	}
	return op.others(a, b), nil
}

// narrowest returns an int64 if one of the operands was stored as one.
func narrowest(result *big.Int, operands ...any) (any, error) {
	if !result.IsInt64() {
		return nil, errOverflow
	}
	for _, operand := range operands {
		if _, isWide := operand.(int64); isWide {
			return result.Int64(), nil
		}
	}
	return int(result.Int64()), nil
}

func (op operation) ofDecimals(operator string, a, b any) (any, error) {
	x := asDecimal(a)
	y := asDecimal(b)
	result := new(apd.Decimal)
	if x == nil || y == nil {
		return nil, fmt.Errorf("invalid operation: %v %s %v", a, operator, b)
	}
	if _, err := op.decimals(decimals, result, x, y); err != nil {
		return nil, err
	}
	if operator == "/" { // which fills all the digits with zeros
		result, _ = result.Reduce(result)
	}
	if operator == "/" && result.Exponent > 0 && result.NumDigits()+int64(result.Exponent) <= int64(decimals.Precision) {
		_, _ = decimals.Quantize(result, result, 0) // so that 100 is not written 1E+2
	}
	return result, nil
}

// order compares two numbers of which one is a decimal.
func order(a, b any) (_ int, isOrdered bool) {
	if !isDecimal(a) && !isDecimal(b) {
		return 0, false
	}
	x, y := asDecimal(a), asDecimal(b)
	if x == nil || y == nil || x.Form == apd.NaN || y.Form == apd.NaN {
		return 0, false
	}
	return x.Cmp(y), true
}

// isEqual takes a value such as an ObjectID for equal to its text, as --where does.
func isEqual(a, b any) bool {
	if sign, isOrdered := order(a, b); isOrdered {
		return sign == 0
	}
	shown := func(v any) any {
		if o, isOpaque := v.(opaque); isOpaque {
			return o.String()
		}
		return v
	}
	return runtime.Equal(shown(a), shown(b))
}

// isLess is false for a missing value, as in --where.
func isLess(a, b any) bool {
	if sign, isOrdered := order(a, b); isOrdered {
		return sign < 0
	}
	return a != nil && b != nil && runtime.Less(a, b)
}

func isAtMost(a, b any) bool { return isLess(a, b) || a != nil && isEqual(a, b) }

// toInteger drops a fraction.
func toInteger(v any) (any, error) {
	whole := new(apd.Decimal)
	asDecimal(v).Modf(whole, nil)
	n, err := whole.Int64()
	if err != nil || asDecimal(v).Form != apd.Finite {
		return nil, errOverflow
	}
	return int(n), nil
}
