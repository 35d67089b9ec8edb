package format

import (
	"context"
	"io"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// Binary is a format that is not text. Each has a package of its own.
type Binary struct {
	// Matches takes a file's first bytes, of which there are HeadBytes unless it is shorter or a line ends there.
	Matches func(head []byte, extension string) bool
	Open    func(content Content, options Options, hints Hints) (Reader, error)
	// Survey, unless it is nil, returns the collections that a file holds.
	Survey func(content Content, options Options) (Survey, error)
	// Separate, unless it is nil, does once the work that all the parts of a file would repeat. What it returns is
	// valid until ctx ends.
	Separate func(ctx context.Context, content *io.SectionReader, options Options) (PartOpener, error)
	// FewestToSeparate is how many parts make that worth the temporary files that it may keep.
	FewestToSeparate int
	// Extension, unless it is empty, is that of files which are not read from their start.
	Extension string
}

// HeadBytes is enough to tell the Binary formats.
const HeadBytes = 8

// Content is a file's decompressed bytes. A format either reads them in turn, or asks for random access.
type Content interface {
	io.Reader
	// Head returns the first bytes, as Binary.Matches took them.
	Head() []byte
	// RandomAccess copies them to a temporary file if their source has no other way.
	RandomAccess() (*io.SectionReader, error)
	// OnClose has a function called once no more records are read.
	OnClose(func())
}

// PartOpener returns the content of a file that holds only one part of another, and that the same Binary
// opens. It may be called at once.
type PartOpener func(name string) (io.Reader, error)

// Skipper is a Reader that can pass over records without reading them.
type Skipper interface {
	// Skip comes before the first Next.
	Skip(records int64) error
}

// Part is one of the collections that a file holds. In Hints, the zero value names none, so that a file with
// several is a question.
type Part struct {
	Name string
	All  bool // in place of a name, for a look at them all or at the first
	// Offset, unless it is 0, is where its name stands in the text of a backup.
	Offset int64
	// IsUnnamed says that its name tells nothing, so that the file's should be used.
	IsUnnamed  bool
	Definition Definition
}

// Definition is what a dump says of a MongoDB collection.
type Definition struct {
	Options bsoncore.Document // nil for none
	Indexes []bsoncore.Document
}

// Survey is what a file holds. It has nil Parts if the file is one collection.
type Survey struct {
	Parts []Part
	// LeftOut describes what holds no records, and Missing what does but cannot be loaded.
	LeftOut, Missing []string
}
