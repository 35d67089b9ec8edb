package sweep

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/docload/docload/internal/frames"
	"github.com/docload/docload/loader/internal/spool"
)

const hashBytes = 8

// keySet holds the hashes of any number of keys in flat memory. For that it takes all its queries first, and then
// answers them a shelf at a time. The zero value is empty, and must be closed.
type keySet struct {
	members, queries spool.Shelves
	query, framed    []byte
	err              error // of the first add that failed
}

// add leaves its failure to be reported by answer.
func (s *keySet) add(hash uint64) {
	if s.err == nil {
		var member [hashBytes]byte
		binary.LittleEndian.PutUint64(member[:], hash)
		s.err = s.members.Add(hash, member[:])
	}
}

// ask notes a query for a hash. Its subject comes back with the answer.
func (s *keySet) ask(hash uint64, subject []byte) error {
	s.query = append(binary.LittleEndian.AppendUint64(s.query[:0], hash), subject...)
	s.framed = frames.Append(s.framed[:0], s.query)
	return s.queries.Add(hash, s.framed)
}

// answer follows the last add and the last ask. It calls visit for each query, in no useful order, and empties the set.
func (s *keySet) answer(ctx context.Context, visit func(hash uint64, subject []byte, isMember bool) error) error {
	if s.err != nil {
		return s.err
	}
	var buffer []byte
	isMember := map[uint64]bool{}
	for number := range spool.ShelfCount {
		members, err := s.members.Take(number, &buffer)
		if err != nil {
			return err
		}
		clear(isMember)
		for member := range slices.Chunk(members, hashBytes) {
			isMember[binary.LittleEndian.Uint64(member)] = true
		}
		queries, err := s.queries.Take(number, &buffer)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		for _, query := range frames.All(queries) {
			hash := binary.LittleEndian.Uint64(query)
			if err := visit(hash, query[hashBytes:], isMember[hash]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *keySet) close() {
	s.members.Close()
	s.queries.Close()
}
