package input

import "math/bits"

// Mark is a place in a file, with a digest of the items before it. It does not depend on the file's
// compression, or on what stands between its items. It is a stored format.
type Mark struct {
	Records int64 `bson:"records"`
	Digest  int64 `bson:"digest"`
}

// Next returns the mark after one more item, which has this digest.
func (m Mark) Next(digest uint64) Mark {
	const odd = 0x9e3779b97f4a7c15
	return Mark{Records: m.Records + 1, Digest: int64((bits.RotateLeft64(uint64(m.Digest), 27) ^ digest) * odd)}
}
