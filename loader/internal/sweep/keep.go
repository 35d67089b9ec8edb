package sweep

import (
	"context"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/idbase"
	"github.com/docload/docload/loader/internal/record"
	"github.com/docload/docload/loader/target"
)

// GeneratedID returns the ID of a file's record by its number.
func GeneratedID(model target.Model, base idbase.Base, number int64) bsoncore.Value {
	id, kind := model.GeneratedID(nil, base.Plus(number))
	return bsoncore.Value{Type: kind, Data: id}
}

// HowToDelete tells the user how to take a range of generated IDs out of a time series.
func HowToDelete(first, last bsoncore.Value) string {
	return fmt.Sprintf(`delete them in mongosh, on MongoDB 7.0 or later, with deleteMany({_id: `+
		`{$gte: ObjectId("%x"), $lte: ObjectId("%x")}})`, first.Data, last.Data)
}

// Keeper is the Sweeper of a time series, from which nothing is deleted. A file with surplus documents fails.
// Where a File is Replacing, its Reserved must be the last record that really has a document.
type Keeper struct{ model target.Model }

// NewKeeper returns a Keeper.
func NewKeeper(model target.Model) Keeper { return Keeper{model: model} }

// ForFile implements Sweeper.
func (k Keeper) ForFile(file File) FileSweeper { return keptFile{model: k.model, file: file} }

type keptFile struct {
	model target.Model
	file  File
}

func (keptFile) AfterRecords(context.Context, []record.Record) error { return nil }

func (f keptFile) AfterFile(_ context.Context, records int64, finish func()) error {
	if f.file.Replacing && f.file.Reserved > records {
		first := GeneratedID(f.model, f.file.IDBase, records+1)
		last := GeneratedID(f.model, f.file.IDBase, f.file.Reserved)
		return fmt.Errorf("it has become shorter since an unfinished run, "+
			"whose documents beyond its end are in the time series; %s, and run this again",
			HowToDelete(first, last))
	}
	finish()
	return nil
}
