package numbers

import (
	"math/rand/v2"
	"slices"
	"testing"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

func TestSetsAgreeWithBits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	listOf := func(bits uint64) (l List) {
		for _, n := range random.Perm(64) {
			if bits>>n&1 == 1 {
				l = Append(l, int64(n))
			}
		}
		return l
	}
	for range 2000 {
		a, b := random.Uint64()|random.Uint64(), random.Uint64()&random.Uint64()
		x, y := Union(listOf(a)), Union(listOf(b))
		for bits, set := range map[uint64]List{a | b: Union(x, y), a &^ b: x.Without(y), a & b: x.Within(y)} {
			if n := random.IntN(64); !slices.Equal(set, Union(listOf(bits))) || set.Has(int64(n)) != (bits>>n&1 == 1) {
				t.Fatalf("%v and %v gave %v, want the bits %b", x, y, set, bits)
			}
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	f.Add([]byte{2, 4, 9, 0})
	f.Fuzz(func(t *testing.T, packed []byte) {
		var read, again List
		if read.UnmarshalBSONValue(byte(bsoncore.TypeBinary), bsoncore.AppendBinary(nil, 0, packed)) != nil {
			return
		}
		kind, data, _ := read.MarshalBSONValue()
		if err := again.UnmarshalBSONValue(kind, data); err != nil || !slices.Equal(read, again) {
			t.Fatalf("%v came back as %v, %v", read, again, err)
		}
	})
}
