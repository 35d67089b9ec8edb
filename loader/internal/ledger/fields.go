package ledger

import (
	"cmp"
	"context"
	"errors"

	"github.com/docload/docload/loader/history"
	"github.com/docload/docload/loader/internal/itemstore"
)

// FieldNames is the fields that the collection's files have had in this epoch.
type FieldNames struct {
	itemstore.Header `bson:",inline"`
	Epoch            int64       `bson:"epoch"`
	Names            []FieldName `bson:"names"`
	// IsLearning says that files were loaded before names were kept, and that no run has finished since.
	IsLearning bool `bson:"learning,omitempty"`
}

// FieldName is the path of one field.
type FieldName struct {
	Path   []string `bson:"path"`
	IsOpen bool     `bson:"open,omitempty"` // any name may stand below it
}

// HadUnnamedRuns reports whether a run of this epoch was made by a program that kept no names.
func (l *Ledger) HadUnnamedRuns() bool {
	return cmp.Or(l.state.NamedFrom, l.state.Sequence+1) > max(l.state.Epoch, 1)
}

// FieldNames reads them.
func (l *Ledger) FieldNames(ctx context.Context) (*FieldNames, error) {
	names, err := itemstore.Get[FieldNames](ctx, l.items, "names")
	if err == nil && names.Epoch < l.epoch {
		names.Epoch = l.epoch
		names.Names = nil
		names.IsLearning = false
	}
	return names, err
}

// ChangeFieldNames stores a change, on top of those of other runs. It may be called beside other methods.
func (l *Ledger) ChangeFieldNames(ctx context.Context, change func(*FieldNames)) error {
	for {
		names, err := l.FieldNames(ctx)
		if err != nil {
			return err
		}
		change(names)
		if err := itemstore.Save(ctx, l.items, names); !errors.Is(err, history.ErrConflict) {
			return err
		}
	}
}

// Profile is how common each field is among the records of a series, as read with one job's settings.
type Profile struct {
	itemstore.Header `bson:",inline"`
	Epoch            int64           `bson:"epoch"`
	Records          float64         `bson:"records"` // that were sampled
	Files            float64         `bson:"files"`   // that those were of
	Fields           []ProfiledField `bson:"fields"`
	Optional         []string        `bson:"optional,omitempty"` // the fields whose loss the user has accepted
}

// ProfiledField is how many of those records and files had a field with a value of one kind.
type ProfiledField struct {
	Path    string  `bson:"path"`
	Kind    string  `bson:"kind"`
	Records float64 `bson:"records"`
	Files   float64 `bson:"files"`
}

// Profile reads that of a series.
func (l *Ledger) Profile(ctx context.Context, series, settings string) (*Profile, error) {
	profile, err := itemstore.Get[Profile](ctx, l.items, "profile."+itemstore.ShortHash(settings+"\n"+series))
	if err == nil && profile.Epoch < l.epoch {
		*profile = Profile{Header: profile.Header, Epoch: l.epoch}
	}
	return profile, err
}

// SaveProfile stores one, unless another worker has stored its own since, which will do as well.
func (l *Ledger) SaveProfile(ctx context.Context, profile *Profile) error {
	if err := itemstore.Save(ctx, l.items, profile); !errors.Is(err, history.ErrConflict) {
		return err
	}
	return nil
}
