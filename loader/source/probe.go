package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// Where nothing can be listed, a series ends after this many absent files in a row.
const lookAhead = 5

// Once a series has this many files, the server must show that it can say no. A shorter series
// shows that by ending, and is spared the request.
const filesBeforeCatchAllCheck = 10

// probeIndexes finds a series by asking for each index in turn.
func (s *search) probeIndexes(ctx context.Context, pattern string) error {
	if wildcards.MatchString(strings.ReplaceAll(pattern, IndexToken, "")) {
		return fmt.Errorf("%w: %s cannot be listed, so only {index} and {date} work in its address", ErrNoFiles, s.name(""))
	}
	const mostFiles = 100_000
	ranges, width := s.options.Index, 0
	if len(ranges) == 0 {
		ranges = Selection{{From: 0, To: mostFiles}}
	}
	for _, r := range ranges {
		for index, misses := r.From, 0; index <= r.To && (misses < lookAhead || len(s.options.Index) > 0); index++ {
			info, err := s.probe(ctx, pattern, index, &width)
			misses++
			if err == nil {
				s.found = append(s.found, match{Info: info, index: new(index), series: pattern})
				misses = 0
			}
			if errors.Is(err, fs.ErrPermission) {
				return fmt.Errorf("%w; if the server answers so for absent files, name the files with --index", err)
			}
			if ignoreAbsent(err) != nil {
				return err
			}
			if err == nil && len(s.found) == filesBeforeCatchAllCheck &&
				len(s.options.Index) == 0 && s.answersForAbsent(ctx, pattern) {
				return fmt.Errorf("%w: %s: the server answers even for files that do not exist, "+
					"as a catch-all or login page does, so the series has no end; "+
					"check the address and the credentials, or name the files with --index, as in --index 1-20",
					ErrNoFiles, s.name(pattern))
			}
			if len(s.found) >= mostFiles {
				return fmt.Errorf("%s answers for %d indexes or more; name fewer files with --index", s.name(pattern), mostFiles)
			}
		}
	}
	return nil
}

// answersForAbsent asks for an index that no series reaches. Any refusal will do, as a server may
// take so large a number for a bad request.
func (s *search) answersForAbsent(ctx context.Context, pattern string) bool {
	_, err := s.stat(ctx, strings.ReplaceAll(pattern, IndexToken, "999999999"))
	return err == nil
}

// probe asks for one index. Until a file has shown the series' zero padding, it tries each width.
func (s *search) probe(ctx context.Context, pattern string, index int64, width *int) (Info, error) {
	const widest = 6
	from, to := *width, *width
	if *width == 0 {
		from = len(strconv.FormatInt(index, 10))
		to = max(from, widest)
	}
	for w := from; ; w++ {
		info, err := s.stat(ctx, strings.ReplaceAll(pattern, IndexToken, fmt.Sprintf("%0*d", w, index)))
		if err == nil && (w > from || w == 1) {
			*width = w
		}
		if w == to || !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return info, err
		}
	}
}
