package fields

import (
	"context"
	"regexp"

	"github.com/docload/docload/loader/internal/ledger"
)

// Watch keeps the profiles of one run's series. One goroutine at a time may use it.
type Watch struct {
	ledger   *ledger.Ledger
	settings string
	accepts  bool
	series   map[string]*watched
}

type watched struct {
	profile    *ledger.Profile
	sample     Sample
	search     *Search // that the files so far have left open, or nil
	isAccepted bool
}

// NewWatch returns the Watch of a job with these settings. If accepts is set, it asks no question.
func NewWatch(history *ledger.Ledger, settings string, accepts bool) *Watch {
	return &Watch{ledger: history, settings: settings, accepts: accepts, series: map[string]*watched{}}
}

var digits = regexp.MustCompile(`[0-9]+`)

// Open must come first for each series. Sources that differ only in their numbers share a profile, as a
// script may put the day into the name itself.
func (w *Watch) Open(ctx context.Context, series string) error {
	if w.series[series] != nil {
		return nil
	}
	profile, err := w.ledger.Profile(ctx, digits.ReplaceAllString(series, "0"), w.settings)
	w.series[series] = &watched{profile: profile}
	return err
}

// Check returns a question if one of so many files has lost a field. read calls visit with its documents until
// that returns false. Files that are too small to tell are taken together.
func (w *Watch) Check(series, file string, files int, read func(visit func(doc []byte) bool)) error {
	s := w.series[series]
	if s.search == nil || s.search.IsOver() {
		s.search = newSearch(s.profile)
	}
	if !s.search.IsOver() {
		read(func(doc []byte) bool {
			s.search.Add(doc)
			return !s.search.IsOver()
		})
	}
	switch losses := s.search.Losses(files); {
	case len(losses) == 0:
	case !w.accepts:
		return askAboutLosses(file, losses)
	default:
		accept(s.profile, losses)
		s.isAccepted, s.search = true, nil
	}
	return nil
}

// SaveAccepted must come before a record is written, as a run that continues this one vets nothing.
func (w *Watch) SaveAccepted(ctx context.Context) error {
	return w.save(ctx, func(s *watched) bool { return s.isAccepted })
}

// SampleOf returns where the records of a series go, or nil if it is not watched.
func (w *Watch) SampleOf(series string) *Sample {
	if s := w.series[series]; s != nil {
		return &s.sample
	}
	return nil
}

// Finish follows a run that has loaded all its files.
func (w *Watch) Finish(ctx context.Context) error {
	return w.save(ctx, func(s *watched) bool {
		s.sample.AddTo(s.profile)
		return s.sample.records > 0
	})
}

func (w *Watch) save(ctx context.Context, hasChanged func(*watched) bool) error {
	for _, s := range w.series {
		if !hasChanged(s) {
			continue
		}
		if err := w.ledger.SaveProfile(ctx, s.profile); err != nil {
			return err
		}
	}
	return nil
}
