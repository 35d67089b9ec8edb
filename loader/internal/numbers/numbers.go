// Package numbers keeps many numbers, such as days, indexes or deliveries, as runs of consecutive ones.
package numbers

import (
	"cmp"
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"sort"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// Span is the numbers from one to another, both included.
type Span struct{ From, To int64 }

// List is numbers in any order. A List that is made by Union, SetOf, Between, Without or Within is a sorted set.
// No method changes its receiver, so copies may share memory.
type List []Span

// Append returns the list with a number at its end. Like the built-in, it may reuse the list's memory.
func Append(l List, n int64) List {
	if last := len(l) - 1; last >= 0 && l[last].To == n-1 {
		l[last].To = n
		return l
	}
	return append(l, Span{n, n})
}

// All yields the numbers.
func (l List) All() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for _, span := range l {
			for n := span.From; n <= span.To; n++ {
				if !yield(n) {
					return
				}
			}
		}
	}
}

// Len returns how many numbers there are.
func (l List) Len() (count int64) {
	for _, span := range l {
		count += span.To - span.From + 1
	}
	return count
}

// Last returns the last number, or 0 if there is none.
func (l List) Last() int64 {
	if len(l) == 0 {
		return 0
	}
	return l[len(l)-1].To
}

// Has reports whether a set has a number.
func (l List) Has(n int64) bool {
	i := sort.Search(len(l), func(i int) bool { return l[i].To >= n })
	return i < len(l) && l[i].From <= n
}

// Union returns the set of the numbers in any of the lists.
func Union(lists ...List) (set List) {
	spans := slices.Concat(lists...)
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.From, b.From) })
	for _, span := range spans {
		switch last := len(set) - 1; {
		case span.To < span.From:
		case last >= 0 && span.From <= set[last].To+1:
			set[last].To = max(set[last].To, span.To)
		default:
			set = append(set, span)
		}
	}
	return set
}

// SetOf returns the set of some numbers.
func SetOf(all []int64) (set List) {
	for _, n := range all {
		set = Append(set, n)
	}
	return Union(set)
}

// Between returns the set of the numbers from one to another, which is empty if they are the wrong way round.
func Between(from, to int64) List { return Union(List{{from, to}}) }

// Without returns a set less the numbers of another.
func (l List) Without(other List) (rest List) {
	for _, span := range l {
		for len(other) > 0 && other[0].To < span.From {
			other = other[1:]
		}
		for _, hole := range other {
			if hole.From > span.To {
				break
			}
			if hole.From > span.From {
				rest = append(rest, Span{span.From, hole.From - 1})
			}
			span.From = hole.To + 1
		}
		if span.From <= span.To {
			rest = append(rest, span)
		}
	}
	return rest
}

// Within returns the numbers that are in both sets.
func (l List) Within(other List) List { return l.Without(l.Without(other)) }

// MarshalBSONValue stores each span as two varints: its distance from the end of the one before, and
// its length less one.
func (l List) MarshalBSONValue() (byte, []byte, error) {
	var packed []byte
	var end int64
	for _, span := range l {
		packed = binary.AppendVarint(binary.AppendVarint(packed, span.From-end), span.To-span.From)
		end = span.To
	}
	return byte(bson.TypeBinary), bsoncore.AppendBinary(nil, 0, packed), nil
}

var errDamaged = errors.New("a list of numbers is damaged")

// UnmarshalBSONValue reads what MarshalBSONValue wrote.
func (l *List) UnmarshalBSONValue(kind byte, data []byte) error {
	_, packed, isBinary := bsoncore.Value{Type: bsoncore.Type(kind), Data: data}.BinaryOK()
	if !isBinary {
		return errDamaged
	}
	*l = nil
	for end := int64(0); len(packed) > 0; {
		distance, n := binary.Varint(packed)
		length, m := binary.Varint(packed[max(n, 0):])
		if n <= 0 || m <= 0 || length < 0 {
			return errDamaged
		}
		*l = append(*l, Span{end + distance, end + distance + length})
		packed = packed[n+m:]
		end = end + distance + length
	}
	return nil
}
