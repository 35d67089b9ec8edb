package loader

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/docload/docload/internal/usage"
	"github.com/docload/docload/loader/format"
	"github.com/docload/docload/loader/internal/input"
	"github.com/docload/docload/loader/internal/rejects"
	"github.com/docload/docload/loader/source"
	"github.com/docload/docload/loader/target"
)

// part is one collection's share of a job.
type part struct {
	collection string
	target     Target
	listing    *source.Listing
	held       format.Part // what to read of those files that hold several collections, and what a dump says of it

	found  *Collection // by its check, if it has had one
	scope  scope
	gaps   []string // that are no one collection's
	shared shared
	// within returns the share of another listing of the job's sources.
	within func(context.Context, *listed) (*source.Listing, error)
}

// splitting gathers the parts of one listing.
type splitting struct {
	*multiRun
	whole  *source.Listing
	parts  []*part // in the order of their first files
	byName map[string]*part
}

// split gives each file to its collection, or to each of those that it holds. It also returns what
// those files hold that is not loaded.
func (m *multiRun) split(ctx context.Context, listing *listed) (_ []*part, notLoaded format.Survey, err error) {
	splits, err := m.survey(ctx, listing.Files)
	if err != nil {
		return nil, notLoaded, err
	}
	s := &splitting{multiRun: m, whole: listing.Listing, byName: map[string]*part{}}
	for i, file := range listing.Files {
		if split := splits[i]; split != nil {
			err = s.addParts(file, split)
			notLoaded.LeftOut = append(notLoaded.LeftOut, split.LeftOut...)
			notLoaded.Missing = append(notLoaded.Missing, split.Missing...)
		} else if dumped, isDumped := listing.dumped[file]; isDumped && m.template.HasName() {
			err = s.addPart(file, dumped)
		} else {
			err = s.add(file)
		}
		if err != nil {
			return nil, notLoaded, usage.About(file.Name, err)
		}
	}
	err = s.addSeries()
	return s.parts, notLoaded, err
}

// survey returns nil for each file that is one collection.
func (m *multiRun) survey(ctx context.Context, files []*source.File) ([]*input.Split, error) {
	splits := make([]*input.Split, len(files))
	opener := m.job.opener(m.job.decoding(m.example), nil)
	var surveying errgroup.Group
	surveying.SetLimit(m.job.ParallelFiles)
	for i, file := range files {
		if !m.template.HasName() || file.IsRejects {
			continue
		}
		surveying.Go(func() (err error) {
			if splits[i], err = opener.Split(ctx, file); err != nil {
				return usage.About(file.Name, err)
			}
			return nil
		})
	}
	return splits, surveying.Wait()
}

func (s *splitting) add(file *source.File) error {
	p, err := s.partOf(file)
	if err == nil {
		p.listing.Files = append(p.listing.Files, file)
	}
	return err
}

func (s *splitting) addParts(file *source.File, split *input.Split) error {
	var names []string
	for _, held := range split.Parts {
		var err error
		if held.IsUnnamed && !isStream(file) {
			err = s.add(file)
		} else {
			err = s.addPart(split.FileOf(held), held)
			names = append(names, held.Name)
		}
		if err != nil {
			return err
		}
	}
	if names != nil {
		s.job.Log.Info(fmt.Sprintf("%s holds the collections %.300s", file.Name, strings.Join(names, ", ")))
	}
	return nil
}

func (s *splitting) addPart(file *source.File, held format.Part) error {
	p, err := s.partNamed(held.Name, held.Name, file)
	if err != nil {
		return Usagef("its part %q gives no name for a collection; "+
			"rename it, or load the parts one by one with --sheet or --records (%v)", held.Name, err)
	}
	p.held = held
	p.listing.Files = append(p.listing.Files, file)
	return nil
}

func (s *splitting) partOf(file *source.File) (*part, error) {
	switch {
	case file.IsRejects:
		collection := rejects.ReadProvenance(file.Name).Collection
		if collection == "" {
			return nil, Usagef("its list of reasons does not name the collection of these rejects; name that with --collection")
		}
		return s.part(collection)
	case isStream(file) && s.template.HasName():
		return nil, Usagef("a pipe has no name for {name}; load it from a file, or name the collection")
	}
	return s.partNamed(source.Stem(file), source.FullStem(file), file)
}

func (s *splitting) partNamed(name, fullName string, file *source.File) (*part, error) {
	day, err := s.dayOf(file)
	if err != nil {
		return nil, err
	}
	collection := s.template.Fill(name, fullName, day)
	isOtherPattern := s.example.Limits().Path != "" &&
		!slices.Equal(s.example.Limits().Path.Fields(), target.Pattern(collection).Fields())
	if name == "" && strings.Contains(s.job.Collection, source.NameToken) || isOtherPattern {
		return nil, Usagef("its name gives no collection for {name}; rename it, or name the collection")
	}
	return s.part(collection)
}

// dayOf gives a file that has no day of its own the job's.
func (s *splitting) dayOf(file *source.File) (time.Time, error) {
	days, _ := source.ParseDays(cmp.Or(file.Day, s.job.Date, "today"), source.Today(s.job.Timezone)) // Check has parsed it
	if s.template.HasDate() && !days.From.Equal(days.To) {
		return days.From, Usagef("its source has no {date}, so --date must be the one day that {date} in --collection stands for")
	}
	return days.From, nil
}

func (s *splitting) part(collection string) (*part, error) {
	if p := s.byName[collection]; p != nil {
		return p, nil
	}
	opened, err := s.example.Collection(collection)
	if err != nil {
		return nil, err
	}
	p := &part{collection: collection, target: opened, listing: s.emptyListing(), within: s.shareOf(collection)}
	s.parts = append(s.parts, p)
	s.byName[collection] = p
	return p, nil
}

// emptyListing has no gaps, as the calendar answers for those of the whole job.
func (s *splitting) emptyListing() *source.Listing {
	listing := s.whole.Part(nil)
	listing.AbsentDays = nil
	listing.Numbered = nil
	listing.Unmarked = nil
	return listing
}

// addSeries has each collection answer for the indexes of its numbered series.
func (s *splitting) addSeries() error {
	owners := map[*source.Series][]*part{}
	for _, p := range s.parts {
		for _, file := range p.listing.Files {
			earlier := owners[file.Numbered]
			if file.Numbered != nil && (earlier == nil || earlier[len(earlier)-1] != p) {
				owners[file.Numbered] = append(earlier, p)
			}
		}
	}
	for _, series := range s.whole.Numbered {
		parts := owners[series.Series]
		if parts == nil { // --index has left all its files out
			p, err := s.partOf(&source.File{
				Name:     series.Series.Name,
				Identity: series.Series.Key,
				Day:      series.Day,
				Numbered: series.Series,
			})
			if err != nil {
				return err
			}
			parts = []*part{p}
		}
		for _, p := range parts {
			p.listing.Numbered = append(p.listing.Numbered, series)
		}
	}
	return nil
}

func (m *multiRun) shareOf(collection string) func(context.Context, *listed) (*source.Listing, error) {
	return func(ctx context.Context, listing *listed) (*source.Listing, error) {
		parts, _, err := m.split(ctx, listing)
		if at := slices.IndexFunc(parts, func(p *part) bool { return p.collection == collection }); at >= 0 {
			return parts[at].listing, err
		}
		return &source.Listing{}, err
	}
}
