// Package idbase makes the seeds of generated IDs. What it gives is a stored format.
package idbase

import (
	"crypto/rand"
	"encoding/binary"
	"time"
)

// Base is the start of a file's generated IDs: four bytes of time, then a 64-bit number.
type Base [12]byte

// New returns a base that no other run has.
func New() (base Base) {
	binary.BigEndian.PutUint32(base[:], uint32(time.Now().Unix()))
	_, _ = rand.Read(base[4:]) // it cannot fail
	return base
}

// Plus returns the seed of a record by its number.
func (b Base) Plus(record int64) Base {
	binary.BigEndian.PutUint64(b[4:], binary.BigEndian.Uint64(b[4:])+uint64(record))
	return b
}

// ForFile returns the base of a run's nth file, so that IDs rise through the run.
func (b Base) ForFile(n int) Base { return b.Plus(int64(n) << 36) }
