package fields

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/document"
	"github.com/docload/docload/loader/internal/ledger"
)

// typedField is a field that has a value of some kind. Null is none.
type typedField struct{ path, kind string }

const (
	profileDepth   = 3
	mostProfiled   = 500
	longestPath    = 200
	nearlyEvery    = 0.95
	mostFiles      = 0.9    // or the source has files of several kinds
	mostByChance   = 0.005  // that records lack a field which is as common as it was
	mostRemembered = 50_000 // records; past that the counts are halved, so that recent ones weigh more
)

func eachTyped(object []byte, prefix string, depth int, visit func(typedField)) {
	for field := range document.Fields(object) {
		path := prefix + string(field.Name)
		if field.Value.Type == bsoncore.TypeNull || path == document.IDField || len(path) > longestPath {
			continue
		}
		visit(typedField{path: path, kind: document.Kind(field.Value)})
		if field.Value.Type == bsoncore.TypeEmbeddedDocument && depth+1 < profileDepth {
			eachTyped(field.Value.Data, path+".", depth+1, visit)
		}
	}
}

// Sample counts how many of some records have each field. One goroutine may use it.
type Sample struct {
	offered, records int64 // since the last that was taken; taken
	counts           map[typedField]*tally
	files            tally
}

// tally counts records by their weight, and the files that those were of.
type tally struct {
	weight, files int64
	lastFile      int
}

func (t *tally) add(weight int64, file int) {
	if t.files == 0 || file != t.lastFile {
		t.files++
		t.lastFile = file
	}
	t.weight += weight
}

// Add takes every one of the first records, and then ever fewer, so that a sorted file is seen to its end. It
// also takes one of each file. The weight is how many records this one stands for.
func (s *Sample) Add(doc []byte, weight int64, file int) {
	const perStride = 500
	s.offered += weight
	if s.offered < int64(1)<<min(s.records/perStride, 40) && file == s.files.lastFile {
		return
	}
	if s.counts == nil {
		s.counts = map[typedField]*tally{}
	}
	eachTyped(doc, "", 0, func(field typedField) {
		if s.counts[field] == nil && len(s.counts) < mostProfiled {
			s.counts[field] = &tally{}
		}
		if count := s.counts[field]; count != nil {
			count.add(s.offered, file)
		}
	})
	s.files.add(s.offered, file)
	s.offered = 0
	s.records++
}

// AddTo adds the sample to what a series has had.
func (s *Sample) AddTo(profile *ledger.Profile) {
	scale := float64(s.records) / float64(max(s.files.weight, 1))
	shares := map[typedField]ledger.ProfiledField{}
	for field, count := range s.counts {
		shares[field] = ledger.ProfiledField{Records: float64(count.weight) * scale, Files: float64(count.files)}
	}
	for _, earlier := range profile.Fields {
		field := typedField{path: earlier.Path, kind: earlier.Kind}
		shares[field] = ledger.ProfiledField{
			Records: shares[field].Records + earlier.Records,
			Files:   shares[field].Files + earlier.Files,
		}
	}
	profile.Records += float64(s.records)
	profile.Files += float64(s.files.files)
	fading := 1.0
	if profile.Records > mostRemembered {
		fading = 0.5
	}
	profile.Records *= fading
	profile.Files *= fading
	profile.Fields = nil
	for field, share := range shares {
		profile.Fields = append(profile.Fields, ledger.ProfiledField{
			Path:    field.path,
			Kind:    field.kind,
			Records: share.Records * fading,
			Files:   share.Files * fading,
		})
	}
	slices.SortFunc(profile.Fields, func(a, b ledger.ProfiledField) int {
		return cmp.Or(cmp.Compare(b.Records, a.Records), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind))
	})
	profile.Fields = profile.Fields[:min(len(profile.Fields), mostProfiled)]
}

// Search looks through a delivery for the fields that nearly every record of its series has had.
type Search struct {
	missing map[typedField]float64 // the chance that one record lacks it
	kinds   map[string]string      // of the values that were seen in place of those
	paths   map[string]bool
	records int
}

// newSearch returns a Search that has seen no record.
func newSearch(profile *ledger.Profile) *Search {
	s := &Search{missing: map[typedField]float64{}, kinds: map[string]string{}, paths: map[string]bool{}}
	for _, field := range profile.Fields {
		if field.Records >= nearlyEvery*profile.Records && field.Files >= mostFiles*profile.Files &&
			!slices.Contains(profile.Optional, field.Path) {
			s.missing[typedField{path: field.Path,
				kind: field.Kind}] = (profile.Records - field.Records + 1) / (profile.Records + 2)
			s.paths[field.Path] = true
		}
	}
	return s
}

// IsOver reports whether every field has been found.
func (s *Search) IsOver() bool { return len(s.missing) == 0 }

// Add looks at a record.
func (s *Search) Add(doc []byte) {
	s.records++
	eachTyped(doc, "", 0, func(field typedField) {
		delete(s.missing, field)
		if s.paths[field.path] {
			s.kinds[field.path] = field.kind
		}
	})
}

// Loss is a field that a delivery lacks throughout, or has only with another kind of value.
type Loss struct{ Path, Was, Is string }

// Losses returns those that chance would not explain in any of so many files, but for fields within a lost one.
func (s *Search) Losses(files int) (losses []Loss) {
	for field, chance := range s.missing {
		if s.records > 0 && math.Pow(chance, float64(s.records)) < mostByChance/float64(files) {
			losses = append(losses, Loss{Path: field.path, Was: field.kind, Is: s.kinds[field.path]})
		}
	}
	slices.SortFunc(losses, func(a, b Loss) int { return cmp.Compare(a.Path, b.Path) })
	all := slices.Clone(losses)
	return slices.DeleteFunc(losses, func(inner Loss) bool {
		return slices.ContainsFunc(all, func(outer Loss) bool { return strings.HasPrefix(inner.Path, outer.Path+".") })
	})
}

// askAboutLosses returns the question for a delivery with losses.
func askAboutLosses(file string, losses []Loss) error {
	const mostShown = 5
	var found []string
	for _, loss := range losses[:min(len(losses), mostShown)] {
		if loss.Is == "" {
			found = append(found, fmt.Sprintf("no record has %q, which nearly every earlier one had", loss.Path))
		} else {
			found = append(found, fmt.Sprintf("%q is of type %s throughout, and was of type %s", loss.Path, loss.Is, loss.Was))
		}
	}
	if len(losses) > mostShown {
		found = append(found, fmt.Sprintf("and %d more fields differ", len(losses)-mostShown))
	}
	return usage.Ask(file+": "+strings.Join(found, "; ")+
		". If that is a mistake, fetch the file again, or mend it with --rename or --type",
		usage.Choice{Flag: "--accept-fields", Effect: "the change is meant, so load it; later files may follow it"})
}

// accept has a series start afresh. A field that has once been lost is optional from then on.
func accept(profile *ledger.Profile, losses []Loss) {
	profile.Records = 0
	profile.Files = 0
	profile.Fields = nil
	for _, loss := range losses {
		if loss.Is == "" && len(profile.Optional) < mostProfiled && !slices.Contains(profile.Optional, loss.Path) {
			profile.Optional = append(profile.Optional, loss.Path)
		}
	}
}
