package format

import (
	"errors"
	"io"
	"slices"

	"github.com/docload/docload/internal/usage"
)

// The fields in which a backup keeps a document's collections.
const (
	collectionsField   = "__collections__" // node-firestore-import-export, which also has it around the database
	subCollectionField = "subCollection"   // firestore-backup-restore
)

// backupKind is how a backup is laid out.
type backupKind struct {
	field        string // that holds subcollections
	isWrapped    bool   // the collections at the top are in that field too
	isCollection bool   // the file is the documents of one
}

// BackupFormat is the --format that settles a doubt.
const BackupFormat = "backup"

var errMayBeBackup = usage.Ask("it is one JSON object of objects, which may be collections of documents, or documents with parts",
	usage.Choice{Flag: "--format " + BackupFormat, Effect: "each outer name is a collection"},
	usage.Choice{Flag: "--records '*'", Effect: "each outer name is a document's ID"},
	usage.Choice{Flag: "--records .", Effect: "the whole file is one document"})

// backupOf decides whether a JSON object is a backup. It returns the zero value if not.
//
//	the object                                             it is
//	has documents with __collections__                     one collection, with its subcollections
//	is read for one collection, or has the key             no backup
//	has only __collections__                               a database of node-firestore-import-export
//	has only collections, and subCollection in them        a database of firestore-backup-restore
//	has only collections, named like a page's parts        no backup
//	has only collections, with arrays or IDs in them       a database of firestore-backup-restore
//	has only collections, which are named like IDs         no backup
//	has only collections                                   asked about
func backupOf(root *outline, options setup) (backupKind, error) {
	switch {
	case root.hasKey(options.Key):
		return backupKind{}, nil
	case root.first().name != collectionsField && root.first().has(collectionsField):
		return backupKind{field: collectionsField, isCollection: true}, nil
	case !options.Part.All && options.Part.Name == "":
		return backupKind{}, nil
	case root.count == 1 && root.has(collectionsField):
		return backupKind{field: collectionsField, isWrapped: true}, nil
	}
	hasOne := func(is func(*outline) bool) bool { return slices.ContainsFunc(root.children, is) }
	switch database := (backupKind{field: subCollectionField}); {
	case !hasOne(func(c *outline) bool { return c.count > 0 }), hasOne(func(c *outline) bool { return !isCollection(c) }):
		return backupKind{}, nil
	case options.Format == BackupFormat, hasSubcollections(root.children, subCollectionField):
		return database, nil
	case hasOne(func(c *outline) bool { return pageName.MatchString(c.name) && c.kind == listKind }):
		return backupKind{}, nil
	case hasOne(func(c *outline) bool { return c.kind == listKind || slices.ContainsFunc(c.children, isNamedLikeID) }):
		return database, nil
	case isNamedLikeID(root.first()):
		return backupKind{}, nil
	}
	return backupKind{}, errMayBeBackup
}

func isNamedLikeID(o *outline) bool { return looksLikeID.MatchString(o.name) }

// isCollection takes a last member that is cut off before its value for a document.
func isCollection(o *outline) bool {
	isDocument := func(c *outline) bool { return c.isRecord() || c.size == 0 }
	return (o.kind != scalarKind || o.size == 0) &&
		!slices.ContainsFunc(o.children, func(c *outline) bool { return !isDocument(c) })
}

func hasSubcollections(collections []*outline, field string) bool {
	return slices.ContainsFunc(collections, func(collection *outline) bool {
		return slices.ContainsFunc(collection.children, func(doc *outline) bool {
			below := doc.child(field)
			return below.kind == objectKind && below.count > 0 && isCollection(below.first())
		})
	})
}

// SurveyBackup returns the collections of a file that is a backup of a database, and so checks all of it.
// It returns nil for any other file, even one that cannot be read.
func SurveyBackup(content io.Reader, name string, options Options, key []string) ([]Part, error) {
	reader, err := openFormat(content, name, options, Hints{Key: key, Part: Part{All: true}})
	if errors.Is(err, errMayBeBackup) {
		return nil, err
	}
	backup, isBackup := reader.(*backupReader)
	if !isBackup || backup.kind.isCollection {
		return nil, nil
	}
	for {
		if _, err := backup.Next(); err == io.EOF {
			return append([]Part{}, backup.parts...), nil
		} else if err != nil {
			return nil, err
		}
	}
}
